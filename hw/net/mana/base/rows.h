/*
 * MANA: building the dictionaries that users query
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_NET_MANA_BASE_ROWS_H
#define HW_NET_MANA_BASE_ROWS_H

#include "qobject/qdict.h"
#include "qobject/qlist.h"
#include "qobject/qnum.h"

/* A list with a row for each object, up to a limit */
typedef struct ManaRows {
    QList *list;
    unsigned room;
} ManaRows;

/* A guest can make millions of objects, and a row takes several KiB. */
#define MANA_ROWS_SHOWN 4096

#define MANA_FOREACH_ROW(Type, name, core, kind, rows) \
    for (Type *name = mana_table_from(&(core)->tables[kind], 0); \
         name && (rows).room; \
         name = mana_table_from(&(core)->tables[kind], \
                                ((ManaObject *)name)->id + 1))

static inline void mana_state_put(QDict *dict, const char *key, uint64_t value)
{
    qdict_put(dict, key, qnum_from_uint(value));
}

static inline QDict *mana_state_dict(QDict *parent, const char *key)
{
    QDict *dict = qdict_new();

    qdict_put(parent, key, dict);
    return dict;
}

static inline QList *mana_state_list(QDict *parent, const char *key)
{
    QList *list = qlist_new();

    qdict_put(parent, key, list);
    return list;
}

static inline QDict *mana_state_element(QList *list)
{
    QDict *dict = qdict_new();

    qlist_append(list, dict);
    return dict;
}

/* The state says under "omitted" how many of @total will not fit. */
static inline ManaRows mana_state_rows(QDict *state, const char *key,
                                       uint64_t total)
{
    if (total > MANA_ROWS_SHOWN) {
        mana_state_put(qdict_get_qdict(state, "omitted"), key,
                       total - MANA_ROWS_SHOWN);
    }
    return (ManaRows) { mana_state_list(state, key), MANA_ROWS_SHOWN };
}

static inline QDict *mana_state_row(ManaRows *rows)
{
    rows->room--;
    return mana_state_element(rows->list);
}

#endif
