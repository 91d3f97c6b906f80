/*
 * MANA: decoding and describing messages by their tables
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bitops.h"
#include "qemu/bswap.h"
#include "qobject/qdict.h"
#include "qobject/qnum.h"
#include "hw/net/mana/hwc.h"
#include "hw/net/mana/layout/tables.h"

const char *const mana_layout_kind_names[MANA_LAYOUT_KINDS] = {
    [MANA_LAYOUT_COMMON] = "common",
    [MANA_LAYOUT_REQUEST] = "request",
    [MANA_LAYOUT_REPLY] = "reply",
    [MANA_LAYOUT_EVENT] = "event",
    [MANA_LAYOUT_WQE] = "wqe",
    [MANA_LAYOUT_CQE] = "cqe",
};

static const ManaLayout *const tables[] = {
    mana_gdma_layouts, mana_eth_layouts, mana_rdma_layouts, NULL
};

const ManaLayout *mana_layout_at(unsigned index)
{
    for (const ManaLayout *const *table = tables; *table; table++) {
        for (const ManaLayout *layout = *table; layout->name; layout++) {
            if (!index--) {
                return layout;
            }
        }
    }
    return NULL;
}

const ManaLayout *mana_layout_find(ManaLayoutKind kind, uint32_t code)
{
    const ManaLayout *layout;

    for (unsigned i = 0; (layout = mana_layout_at(i)); i++) {
        if (layout->kind == kind && layout->code == code) {
            break;
        }
    }
    return layout;
}

uint64_t mana_layout_read(const void *data, uint64_t offset, unsigned width)
{
    uint8_t bytes[8] = { 0 };

    memcpy(bytes, (const uint8_t *)data + offset / 8,
           DIV_ROUND_UP(offset % 8 + width, 8));
    return extract64(ldq_le_p(bytes), offset % 8, width);
}

void mana_layout_write(void *data, uint64_t offset, unsigned width,
                       uint64_t value)
{
    size_t size = DIV_ROUND_UP(offset % 8 + width, 8);
    uint8_t *place = (uint8_t *)data + offset / 8;
    uint8_t bytes[8] = { 0 };

    memcpy(bytes, place, size);
    stq_le_p(bytes, deposit64(ldq_le_p(bytes), offset % 8, width, value));
    memcpy(place, bytes, size);
}

void mana_layout_clear_newer(const ManaLayout *layout, unsigned version,
                             void *data)
{
    for (const ManaLayoutField *field = layout->fields; field->name; field++) {
        if (field->since > version) {
            memset((uint8_t *)data + field->offset / 8, 0, field->width / 8);
        }
    }
}

typedef struct Message {
    const ManaLayout *layout;
    const uint8_t *data;
    uint64_t bits;
} Message;

/* 0 if the message is too short to have it */
static uint64_t read_named(const Message *message, const char *name)
{
    const ManaLayoutField *field = message->layout->fields;

    while (strcmp(field->name, name)) {
        field++;
    }
    return field->offset + field->width > message->bits ? 0 :
           mana_layout_read(message->data, field->offset, field->width);
}

static void write_value(const Message *message, const ManaLayoutField *field,
                        uint64_t offset, JSONWriter *writer, const char *name)
{
    g_autoptr(GString) hex = NULL;

    if (!field->is_bytes) {
        json_writer_uint64(writer, name, mana_layout_read(message->data, offset,
                                                          field->width));
        return;
    }
    hex = g_string_new(NULL);
    for (unsigned i = 0; i < field->width / 8; i++) {
        g_string_append_printf(hex, "%02x", message->data[offset / 8 + i]);
    }
    json_writer_str(writer, name, hex->str);
}

/* The guest gives the length and the place, so the message's end bounds it. */
static void write_array(const Message *message, const ManaLayoutField *field,
                        JSONWriter *writer)
{
    uint64_t count = field->count, offset = field->offset;

    if (field->counted_by) {
        count = read_named(message, field->counted_by);
    }
    if (field->placed_by) {
        uint64_t place = read_named(message, field->placed_by);

        offset = place < sizeof(ManaRequestHeader) ? message->bits :
                 8 * (place - sizeof(ManaRequestHeader));
    }
    json_writer_start_array(writer, field->name);
    for (; count && offset + field->width <= message->bits; count--) {
        write_value(message, field, offset, writer, NULL);
        offset += field->stride;
    }
    json_writer_end_array(writer);
}

void mana_layout_decode(const ManaLayout *layout, unsigned version,
                        const void *data, size_t size, JSONWriter *writer,
                        const char *name)
{
    const Message message = { layout, data, 8 * (uint64_t)size };

    json_writer_start_object(writer, name);
    for (const ManaLayoutField *field = layout ? layout->fields : NULL;
         field && field->name; field++) {
        if (field->since > version ||
            field->offset + field->width > message.bits) {
            continue;
        }
        if (field->stride) {
            write_array(&message, field, writer);
        } else {
            write_value(&message, field, field->offset, writer, field->name);
        }
    }
    json_writer_end_object(writer);
}

static QDict *describe_field(const ManaLayoutField *field)
{
    QDict *row = qdict_new();

    qdict_put_str(row, "name", field->name);
    qdict_put_str(row, "type", field->is_bytes ? "bytes" : "number");
    qdict_put_int(row, "offset", field->offset);
    qdict_put_int(row, "width", field->width);
    qdict_put_int(row, "since", MAX(field->since, 1));
    if (field->stride) {
        qdict_put_int(row, "stride", field->stride);
    }
    if (field->count) {
        qdict_put_int(row, "count", field->count);
    }
    if (field->counted_by) {
        qdict_put_str(row, "counted-by", field->counted_by);
    }
    if (field->placed_by) {
        qdict_put_str(row, "placed-by", field->placed_by);
    }
    if (field->owner == MANA_OWNER_NONE) {
        qdict_put(row, "min", qnum_from_uint(field->min));
        qdict_put(row, "max", qnum_from_uint(field->max));
    } else {
        qdict_put_str(row, "owner",
                      field->owner == MANA_OWNER_DRIVER ? "driver" : "device");
    }
    if (field->below) {
        qdict_put_int(row, "below", field->below);
    }
    return row;
}

QList *mana_layout_describe(void)
{
    QList *list = qlist_new();
    const ManaLayout *layout;

    for (unsigned i = 0; (layout = mana_layout_at(i)); i++) {
        QList *fields = qlist_new();
        QDict *row = qdict_new();

        for (const ManaLayoutField *f = layout->fields; f->name; f++) {
            qlist_append(fields, describe_field(f));
        }
        qdict_put_str(row, "kind", mana_layout_kind_names[layout->kind]);
        qdict_put_str(row, "name", layout->name);
        if (layout->kind != MANA_LAYOUT_COMMON) {
            qdict_put_int(row, "code", layout->code);
        }
        qdict_put(row, "fields", fields);
        qlist_append(list, row);
    }
    return list;
}
