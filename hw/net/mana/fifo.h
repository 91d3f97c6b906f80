/*
 * MANA: a queue of frames or entries that wait inside the device
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_NET_MANA_FIFO_H
#define HW_NET_MANA_FIFO_H

#include "qemu/queue.h"
#include "migration/vmstate.h"

typedef struct ManaItem {
    uint64_t due;           /* the cycle at which it may leave */
    uint64_t tag;           /* the user's own */
    uint32_t length;
    uint8_t *data;
    QTAILQ_ENTRY(ManaItem) link;
} ManaItem;

typedef struct ManaFifo {
    QTAILQ_HEAD(, ManaItem) items;
    size_t bytes;           /* with the overhead of each item */
} ManaFifo;

#define MANA_ITEM_MAX (68 * 1024)

extern const VMStateDescription vmstate_mana_fifo;

#define VMSTATE_MANA_FIFO(field, state) \
    VMSTATE_STRUCT(field, state, 1, vmstate_mana_fifo, ManaFifo)

static inline ManaItem *mana_fifo_peek(const ManaFifo *fifo)
{
    return QTAILQ_FIRST(&fifo->items);
}

void mana_fifo_init(ManaFifo *fifo);
ManaItem *mana_fifo_push(ManaFifo *fifo, const void *data, size_t length);
void mana_fifo_pop(ManaFifo *fifo);
void mana_fifo_clear(ManaFifo *fifo);

#endif
