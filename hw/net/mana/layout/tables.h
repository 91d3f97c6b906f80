/*
 * MANA: the notation of the tables of fields
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_NET_MANA_LAYOUT_TABLES_H
#define HW_NET_MANA_LAYOUT_TABLES_H

#include "hw/net/mana/layout/layout.h"

/* Each ends with an empty row. */
extern const ManaLayout mana_gdma_layouts[];
extern const ManaLayout mana_eth_layouts[];
extern const ManaLayout mana_rdma_layouts[];

/* Offsets and widths come from the wire format, so they cannot drift. */
#define MEMBER(type, member) \
    .offset = 8 * offsetof(type, member), \
    .width = 8 * sizeof_field(type, member)

#define NUMBER(label, type, member, ...) \
    { label, MEMBER(type, member), __VA_ARGS__ }
#define BYTES(label, type, member, ...) \
    NUMBER(label, type, member, .is_bytes = true, __VA_ARGS__)
#define ARRAY(label, type, member, ...) \
    NUMBER(label, type, member[0], EACH(type, member), __VA_ARGS__)
/* A FIELD() of the word that starts at @byte */
#define BITS(label, byte, field, ...)                       \
    { label, .offset = 8 * (byte) + R_MANA_##field##_SHIFT, \
      .width = R_MANA_##field##_LENGTH, __VA_ARGS__ }
/* What has no structure of its own */
#define PLAIN(label, byte, bytes, ...) \
    { label, .offset = 8 * (byte), .width = 8 * (bytes), __VA_ARGS__ }

/* The field recurs in each element of @array. */
#define EACH(type, array)                           \
    .stride = 8 * sizeof_field(type, array[0]),     \
    .count = sizeof_field(type, array) / sizeof_field(type, array[0])
#define COUNTED_BY(label)   .stride = 64, .counted_by = (label)
#define SINCE(version)      .since = (version)
#define RANGE(low, high)    .min = (low), .max = (high)
#define DRIVER              .owner = MANA_OWNER_DRIVER
#define DEVICE              .owner = MANA_OWNER_DEVICE
#define CQ_INDEX            DEVICE, .below = MANA_CQ_TABLE_SIZE

#define FIELDS(...)     ((const ManaLayoutField[]) { __VA_ARGS__, { NULL } })
#define NO_FIELDS       ((const ManaLayoutField[]) { { NULL } })
/* A body that is one handle, or one word */
#define HANDLE(label)   FIELDS(NUMBER(label, ManaHandleBody, handle, DEVICE))
#define WORD(label, ...) \
    FIELDS(NUMBER(label, ManaWordBody, value, __VA_ARGS__))

#define REQUEST(name, fields) \
    { MANA_LAYOUT_REQUEST, MANA_CMD_##name, #name, fields }
#define REPLY(name, fields) \
    { MANA_LAYOUT_REPLY, MANA_CMD_##name, #name, fields }
#define COMMON(name, fields) \
    { MANA_LAYOUT_COMMON, MANA_COMMON_##name, #name, fields }
#define EVENT(name, fields) \
    { MANA_LAYOUT_EVENT, MANA_EQE_##name, #name, fields }
#define WQE(name, type, fields) { MANA_LAYOUT_WQE, type, #name, fields }
#define CQE(name, type, fields) { MANA_LAYOUT_CQE, type, #name, fields }

/* The OOB data follows the header of a WQE. */
#define OOB(byte) (MANA_WQE_HEADER + (byte))

#endif
