/*
 * MANA: the names of the fields that a fault can set
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/net/mana/layout/layout.h"
#include "hw/net/mana/layout/tables.h"
#include "hw/net/mana/nic/fault_field.h"
#include "hw/net/mana/nic/input.h"

#define REPLY_OFFSET (8 * sizeof(ManaResponseHeader))

/* Those of one message. The two arrays have the same order. */
typedef struct Fields {
    GPtrArray *names;
    GArray *places;         /* of ManaFaultField */
} Fields;

static void fields_clear(Fields *fields)
{
    g_ptr_array_unref(fields->names);
    g_array_unref(fields->places);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fields, fields_clear)

/*
 * An array stands for its first element. Owner bits are no data: with others,
 * the entry would not be there.
 */
static void add_layout(Fields *fields, const ManaLayout *layout,
                       const char *prefix, unsigned offset)
{
    for (const ManaLayoutField *f = layout ? layout->fields : NULL;
         f && f->name; f++) {
        const ManaFaultField place = { offset + f->offset, f->width };

        if (!f->is_bytes && !g_str_equal(f->name, "owner")) {
            g_ptr_array_add(fields->names, g_strconcat(prefix, f->name, NULL));
            g_array_append_val(fields->places, place);
        }
    }
}

static void add_common(Fields *fields, uint32_t code, const char *prefix)
{
    add_layout(fields, mana_layout_find(MANA_LAYOUT_COMMON, code), prefix, 0);
}

/* Of those in @table that have this @name, or of them all */
static void add_completions(Fields *fields, const ManaLayout *table,
                            const char *name)
{
    for (const ManaLayout *layout = table; layout->name; layout++) {
        if (layout->kind == MANA_LAYOUT_CQE &&
            (!name || g_str_equal(layout->name, name))) {
            add_layout(fields, layout, "", 0);
        }
    }
    add_common(fields, MANA_COMMON_CQE_TRAILER, "trailer.");
}

static Fields fields_of(const ManaFault *fault)
{
    Fields fields = {
        g_ptr_array_new_with_free_func(g_free),
        g_array_new(false, false, sizeof(ManaFaultField)),
    };

    switch (fault->point) {
    case MANA_POINT_COMMAND:
        add_layout(&fields, mana_layout_find(MANA_LAYOUT_REPLY, fault->subject),
                   "", REPLY_OFFSET);
        add_common(&fields, MANA_COMMON_REPLY_HEADER, "header.");
        break;
    case MANA_POINT_EVENT:
        add_layout(&fields, mana_layout_find(MANA_LAYOUT_EVENT, fault->subject),
                   "", 0);
        add_common(&fields, MANA_COMMON_EQE_TRAILER, "trailer.");
        break;
    case MANA_POINT_TX_COMPLETION:
        add_completions(&fields, mana_eth_layouts, "TX");
        break;
    case MANA_POINT_RX_COMPLETION:
        add_completions(&fields, mana_eth_layouts, "RX");
        break;
    case MANA_POINT_HWC_COMPLETION:
        add_completions(&fields, mana_gdma_layouts, "HWC");
        break;
    case MANA_POINT_RDMA_COMPLETION:
        add_completions(&fields, mana_rdma_layouts, NULL);
        break;
    default:
        break;
    }
    return fields;
}

bool mana_fault_field_parse(ManaFault *fault, const char *name, Error **errp)
{
    g_auto(Fields) fields = fields_of(fault);
    int index = mana_input_match(name, "number field",
                                 (const char **)fields.names->pdata,
                                 (int)fields.names->len, errp);

    if (index >= 0) {
        fault->field = g_array_index(fields.places, ManaFaultField, index);
    }
    return index >= 0;
}

char *mana_fault_field_name(const ManaFault *fault)
{
    g_auto(Fields) fields = fields_of(fault);

    for (unsigned i = 0; i < fields.places->len; i++) {
        const ManaFaultField *place =
            &g_array_index(fields.places, ManaFaultField, i);

        if (place->offset == fault->field.offset &&
            place->width == fault->field.width) {
            return g_strdup(g_ptr_array_index(fields.names, i));
        }
    }
    return NULL;
}
