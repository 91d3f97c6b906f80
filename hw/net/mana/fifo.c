/*
 * MANA: a queue of frames or entries that wait inside the device
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "fifo.h"

static size_t footprint(const ManaItem *item)
{
    return sizeof(*item) + item->length;
}

void mana_fifo_init(ManaFifo *fifo)
{
    QTAILQ_INIT(&fifo->items);
    fifo->bytes = 0;
}

ManaItem *mana_fifo_push(ManaFifo *fifo, const void *data, size_t length)
{
    ManaItem *item = g_new(ManaItem, 1);

    *item = (ManaItem) { .length = length, .data = g_memdup2(data, length) };
    QTAILQ_INSERT_TAIL(&fifo->items, item, link);
    fifo->bytes += footprint(item);
    return item;
}

void mana_fifo_pop(ManaFifo *fifo)
{
    ManaItem *item = mana_fifo_peek(fifo);

    QTAILQ_REMOVE(&fifo->items, item, link);
    fifo->bytes -= footprint(item);
    g_free(item->data);
    g_free(item);
}

void mana_fifo_clear(ManaFifo *fifo)
{
    while (mana_fifo_peek(fifo)) {
        mana_fifo_pop(fifo);
    }
    fifo->bytes = 0;
}

static bool item_length_is_valid(void *opaque, int version)
{
    const ManaItem *item = opaque;

    return item->length && item->length <= MANA_ITEM_MAX;
}

static const VMStateDescription vmstate_mana_item = {
    .name = "mana/item",
    .version_id = 1,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(due, ManaItem),
        VMSTATE_UINT64(tag, ManaItem),
        VMSTATE_UINT32(length, ManaItem),
        VMSTATE_VALIDATE("length", item_length_is_valid),
        VMSTATE_VBUFFER_ALLOC_UINT32(data, ManaItem, 0, NULL, length),
        VMSTATE_END_OF_LIST()
    },
};

static int fifo_post_load(void *opaque, int version)
{
    ManaFifo *fifo = opaque;
    ManaItem *item;

    fifo->bytes = 0;
    QTAILQ_FOREACH(item, &fifo->items, link) {
        fifo->bytes += footprint(item);
    }
    return 0;
}

const VMStateDescription vmstate_mana_fifo = {
    .name = "mana/fifo",
    .version_id = 1,
    .post_load = fifo_post_load,
    .fields = (const VMStateField[]) {
        VMSTATE_QTAILQ_V(items, ManaFifo, 1, vmstate_mana_item, ManaItem, link),
        VMSTATE_END_OF_LIST()
    },
};
