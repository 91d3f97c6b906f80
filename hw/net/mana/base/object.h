/*
 * MANA: objects, their handles, and the ledger
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_NET_MANA_BASE_OBJECT_H
#define HW_NET_MANA_BASE_OBJECT_H

#include "hw/net/mana/gdma.h"
#include "hw/net/mana/base/host.h"
#include "hw/net/mana/base/table.h"

/*
 * Objects are restored in this order. Saved handles hold these numbers, so a
 * new kind goes at the end.
 */
typedef enum ManaKind {
    MANA_REGION,
    MANA_DOORBELL_PAGE,
    MANA_PD,
    MANA_DM,
    MANA_MR,
    MANA_EQ,
    MANA_CQ,
    MANA_SQ,
    MANA_RQ,
    MANA_WQ_OBJECT,
    MANA_ADAPTER,
    MANA_QP,
    MANA_KINDS,
} ManaKind;

/*
 * Ids come round again, but the serial number keeps a stale handle from
 * naming a new object. Handles fit the 53 bits that any JSON reader keeps.
 */
FIELD(MANA_HANDLE, ID, 0, MANA_ID_BITS)
FIELD(MANA_HANDLE, KIND, 20, 4)
FIELD(MANA_HANDLE, SERIAL, 24, 28)
QEMU_BUILD_BUG_ON(MANA_KINDS > 1 << R_MANA_HANDLE_KIND_LENGTH);

extern const char *const mana_kind_names[MANA_KINDS];
extern const char *const mana_function_names[MANA_FUNCTIONS];

/* In the order of ids. The body may destroy the current object. */
#define MANA_FOREACH(Type, name, core, kind) \
    for (Type *name, *next_ = mana_table_from(&(core)->tables[kind], 0); \
         (name = next_) && \
         (next_ = mana_table_from(&(core)->tables[kind], \
                                  ((ManaObject *)name)->id + 1), true);)

static inline ManaKind mana_object_kind(const ManaObject *object)
{
    return FIELD_EX64(object->handle, MANA_HANDLE, KIND);
}

static inline const char *mana_object_name(const ManaObject *object)
{
    return mana_kind_names[mana_object_kind(object)];
}

/* Pick an id from @first up, among @count; report if all are taken. */
bool mana_object_pick_id(ManaCore *core, ManaKind kind, uint32_t first,
                         uint32_t count, uint32_t *id);

/* @id must be free. The object is zeroed. */
void *mana_object_new(ManaCore *core, ManaKind kind, uint32_t id, size_t size,
                      ManaFunction function);
void mana_object_delete(ManaCore *core, ManaObject *object);

/* Quiet lookups */
void *mana_object_find(const ManaCore *core, ManaKind kind, uint32_t id);
void *mana_object_find_handle(const ManaCore *core, ManaKind kind,
                              uint64_t handle);

/* Look up and count a new user, who ends with "users--". */
void *mana_object_use(ManaCore *core, ManaKind kind, uint32_t id);

/* Lookups for commands, which report a miss or an object of the wrong owner */
void *mana_object_get(ManaCore *core, ManaKind kind, uint64_t handle);
void *mana_object_get_id(ManaCore *core, ManaKind kind, uint32_t id);

/* These report when they return false. */
bool mana_object_check_unused(ManaCore *core, const ManaObject *object);
bool mana_object_check_function(ManaCore *core, const ManaObject *object,
                                ManaFunction function);

/* Report what @function still owns, or with MANA_FUNCTION_NONE, anyone. */
void mana_object_report_leaks(ManaCore *core, ManaFunction function);

#endif
