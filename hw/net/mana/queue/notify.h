/*
 * MANA: event and completion queues, which the device writes
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_NET_MANA_QUEUE_NOTIFY_H
#define HW_NET_MANA_QUEUE_NOTIFY_H

#include "hw/net/mana/base/event.h"
#include "hw/net/mana/base/fault.h"
#include "hw/net/mana/queue/ring.h"

typedef struct ManaNotifier {
    ManaRing ring;
    bool armed;
    uint64_t arms;
    uint64_t acknowledged;  /* entries before the last doorbell's index */
    uint32_t lead;          /* of that index, if it was ahead of the device */
    uint64_t rung_at;       /* entries written when that doorbell came */
} ManaNotifier;

typedef struct ManaEq {
    ManaNotifier notifier;
    uint32_t vector;
} ManaEq;

typedef struct ManaCq {
    ManaNotifier notifier;
    uint32_t eq_id;
    uint32_t moderation_usec;
    uint32_t moderation_count;
    uint32_t batch_usec;    /* for batch.h */
    uint32_t unannounced;   /* completions that wait for their event */
    uint64_t withheld_until;
    ManaEvent announce;
    ManaEq *eq;
} ManaCq;

extern const VMStateDescription vmstate_mana_eq;
extern const VMStateDescription vmstate_mana_cq;

static inline uint32_t mana_eq_id(const ManaEq *eq)
{
    return eq->notifier.ring.object.id;
}

static inline uint32_t mana_cq_id(const ManaCq *cq)
{
    return cq->notifier.ring.object.id;
}

/* The index that a driver sends once it has read @entries */
uint32_t mana_notifier_index(const ManaNotifier *notifier, uint64_t entries);

ManaEq *mana_eq_create(ManaCore *core, uint32_t id, const ManaRingSpec *spec,
                       uint32_t vector);
void mana_eq_destroy(ManaCore *core, ManaEq *eq);
bool mana_eq_restore(ManaCore *core, ManaObject *object);
void mana_eq_post(ManaCore *core, ManaEq *eq, uint8_t type, uint32_t value);

/* If not, @retry will run a little later. */
bool mana_eq_has_room(ManaCore *core, const ManaEq *eq, ManaEvent *retry);
void mana_eq_interrupt_delayed(ManaCore *core, ManaEvent *event);
void mana_eq_doorbell(ManaCore *core, ManaEq *eq, uint32_t index, bool arm);

/* @eq_id is a live EQ, or MANA_NO_EQ. */
ManaCq *mana_cq_create(ManaCore *core, uint32_t id, const ManaRingSpec *spec,
                       uint32_t eq_id);
void mana_cq_destroy(ManaCore *core, ManaCq *cq);
bool mana_cq_restore(ManaCore *core, ManaObject *object);
void mana_cq_doorbell(ManaCore *core, ManaCq *cq, uint32_t index, bool arm);

void mana_cq_set_moderation(ManaCore *core, ManaCq *cq, uint32_t usec,
                            uint32_t count);

/* Hold the CQ's events back for @ms, or with 0 until they are released. */
void mana_cq_withhold(ManaCore *core, ManaCq *cq, uint32_t ms);
void mana_cq_release(ManaCore *core, ManaCq *cq);

/*
 * @payload is padded with zeroes to MANA_CQE_PAYLOAD bytes. @fault, if there
 * is one, may set a field of the entry.
 */
void mana_cq_post(ManaCore *core, ManaCq *cq, const ManaRing *wq,
                  const void *payload, size_t length, const ManaFault *fault);
void mana_cq_write_delayed(ManaCore *core, ManaEvent *event);

#endif
