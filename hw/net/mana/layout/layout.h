/*
 * MANA: the fields of every message, as data
 *
 * Whatever shows, documents or checks a message takes its fields from here.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_NET_MANA_LAYOUT_LAYOUT_H
#define HW_NET_MANA_LAYOUT_LAYOUT_H

#include "qobject/json-writer.h"
#include "qobject/qlist.h"

typedef enum ManaLayoutKind {
    MANA_LAYOUT_COMMON,     /* a part that many messages share */
    MANA_LAYOUT_REQUEST,    /* the body, after the header */
    MANA_LAYOUT_REPLY,      /* likewise */
    MANA_LAYOUT_EVENT,
    MANA_LAYOUT_WQE,
    MANA_LAYOUT_CQE,
    MANA_LAYOUT_KINDS,
} ManaLayoutKind;

/* The codes of MANA_LAYOUT_COMMON, which are not on the wire */
enum {
    MANA_COMMON_BOOTSTRAP,
    MANA_COMMON_REQUEST_HEADER,
    MANA_COMMON_REPLY_HEADER,
    MANA_COMMON_EQE_TRAILER,
    MANA_COMMON_CQE_TRAILER,
    MANA_COMMON_WQE_HEADER,
    MANA_COMMON_SGE,
    MANA_COMMON_ADDRESS_VECTOR,
    MANA_COMMON_REGISTRATION,
};

/* Whose choice a field's value is. The other side only passes it back. */
typedef enum ManaOwner {
    MANA_OWNER_NONE,        /* it has a range instead */
    MANA_OWNER_DRIVER,
    MANA_OWNER_DEVICE,
} ManaOwner;

typedef struct ManaLayoutField {
    const char *name;
    uint16_t offset;        /* in bits, like the next two */
    uint16_t width;
    uint16_t stride;        /* from one element of an array to the next */
    uint16_t count;         /* of an array that has a fixed length */
    const char *counted_by; /* or the field that gives its length */
    const char *placed_by;  /* a field with its offset in the whole request */
    bool is_bytes;          /* rather than a little-endian number */
    uint8_t since;          /* the first version with it; 0 for all */
    ManaOwner owner;
    uint64_t min;
    uint64_t max;
    uint32_t below;         /* the size of the table that an id indexes */
} ManaLayoutField;

typedef struct ManaLayout {
    ManaLayoutKind kind;
    uint32_t code;          /* of the command, or the type of the entry */
    const char *name;
    const ManaLayoutField *fields;  /* ends with an empty row */
} ManaLayout;

extern const char *const mana_layout_kind_names[MANA_LAYOUT_KINDS];

/* NULL past the last one */
const ManaLayout *mana_layout_at(unsigned index);
/* Not for WQEs and CQEs, where each function counts its own types */
const ManaLayout *mana_layout_find(ManaLayoutKind kind, uint32_t code);

/* In bits. No number spans more than eight bytes. */
uint64_t mana_layout_read(const void *data, uint64_t offset, unsigned width);
void mana_layout_write(void *data, uint64_t offset, unsigned width,
                       uint64_t value);

/* Zero the fields that came after @version. */
void mana_layout_clear_newer(const ManaLayout *layout, unsigned version,
                             void *data);

/*
 * Write an object with the fields that @version has and that lie within the
 * @size bytes of @data. It is empty if @layout is NULL.
 */
void mana_layout_decode(const ManaLayout *layout, unsigned version,
                        const void *data, size_t size, JSONWriter *writer,
                        const char *name);
/* All layouts, for the "layouts" property */
QList *mana_layout_describe(void);

#endif
