/*
 * MANA: every object and counter, as a dictionary
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_NET_MANA_STATE_H
#define HW_NET_MANA_STATE_H

#include "qobject/qdict.h"
#include "qobject/qlist.h"
#include "qobject/qnum.h"
#include "host.h"

/* Changes nothing. */
QDict *mana_state(const ManaCore *core);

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

#endif
