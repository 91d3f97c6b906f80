/*
 * MANA: the names of the fields that a fault can set
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_NET_MANA_NIC_FAULT_FIELD_H
#define HW_NET_MANA_NIC_FAULT_FIELD_H

#include "qapi/error.h"
#include "hw/net/mana/base/fault.h"

/* Fill in the place of @fault's field. It must have its point and subject. */
bool mana_fault_field_parse(ManaFault *fault, const char *name, Error **errp);

/* A new string, or NULL if a migrated fault has no such field */
char *mana_fault_field_name(const ManaFault *fault);

#endif
