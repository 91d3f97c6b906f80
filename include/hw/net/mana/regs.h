/*
 * MANA wire format: PCI identity, BAR0 registers and doorbells
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_NET_MANA_REGS_H
#define HW_NET_MANA_REGS_H

#include "hw/core/registerfields.h"

#define MANA_PCI_VENDOR         0x1414
#define MANA_PCI_DEVICE_PF      0x00b9
#define MANA_PCI_DEVICE_VF      0x00ba
#define MANA_PCI_DEVICE_PF2     0x00c1

/* The map of a VF, which PF2 shares */
#define MANA_REG_VERSION                0x00
#define MANA_REG_DOORBELL_OFFSET        0x08
#define MANA_REG_DOORBELL_PAGE_SIZE     0x10
#define MANA_REG_SMC_OFFSET             0x18
#define MANA_REG_SMC_SIZE               0x20

/* The map of a PF */
#define MANA_PF_REG_DOORBELL_OFFSET     0xc8
#define MANA_PF_REG_DOORBELL_PAGE_SIZE  0xd0
#define MANA_PF_REG_SRIOV_OFFSET        0x108
/* Both the register and its value are relative to the SR-IOV block. */
#define MANA_SRIOV_REG_SMC_OFFSET       0x70

/* The device counts in these pages, whatever the guest's page size is. */
#define MANA_PAGE_SHIFT 12
#define MANA_PAGE_SIZE  (1 << MANA_PAGE_SHIFT)

/* Offsets in a doorbell page */
#define MANA_DOORBELL_SQ            0x000
#define MANA_DOORBELL_SQ_SHORT      0x010
#define MANA_DOORBELL_RQ            0x400
#define MANA_DOORBELL_PSN_ARM       0x408
#define MANA_DOORBELL_RQ_SHORT      0x410
#define MANA_DOORBELL_CQ            0x800
#define MANA_DOORBELL_CQ_SHORT      0x810
#define MANA_DOORBELL_MODERATION    0x820
#define MANA_DOORBELL_EQ_SHORT      0xff0
#define MANA_DOORBELL_EQ            0xff8

FIELD(MANA_DOORBELL, ID, 0, 24)
FIELD(MANA_DOORBELL, EQ_ID, 0, 16)
FIELD(MANA_DOORBELL, POSITION, 32, 32)      /* SQ and RQ, in bytes */
FIELD(MANA_DOORBELL, PSN, 32, 24)
FIELD(MANA_DOORBELL, INDEX, 32, 31)         /* CQ and EQ, in entries */
FIELD(MANA_DOORBELL, ARM, 63, 1)
FIELD(MANA_DOORBELL, USEC, 32, 10)
FIELD(MANA_DOORBELL, USEC_VALID, 47, 1)
FIELD(MANA_DOORBELL, COUNT, 48, 8)
FIELD(MANA_DOORBELL, COUNT_VALID, 63, 1)

FIELD(MANA_SHORT_DOORBELL, INCREMENT, 0, 16)
FIELD(MANA_SHORT_DOORBELL, ID, 16, 12)
FIELD(MANA_SHORT_DOORBELL, ARM, 31, 1)

#endif
