/*
 * MANA: the hardware channel (HWC), which carries commands
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_NET_MANA_HWC_CHANNEL_H
#define HW_NET_MANA_HWC_CHANNEL_H

#include "hw/net/mana/hwc.h"
#include "hw/net/mana/queue/notify.h"
#include "hw/net/mana/queue/wq.h"

/* It is in use while its event is pending. */
typedef struct ManaResponse {
    uint32_t size;
    uint8_t message[MANA_HWC_MESSAGE_SIZE];
    ManaEvent send;
    bool is_doubled;        /* by a fault, and not yet sent once */
    bool is_repeat;         /* it has been, so the driver owes it nothing */
} ManaResponse;

typedef struct ManaChannel {
    /*
     * Whether its rings' ids all differ, and no vPort has offset 0. They did
     * not in the first release, whose streams have drivers that go on so.
     */
    bool has_distinct_ids;
    bool driver_known;
    uint64_t driver_flags;
    bool registered[MANA_FUNCTIONS];

    /* One for each request that may be outstanding */
    ManaResponse first_response;
    uint32_t more_count;
    ManaResponse *more_responses;

    ManaEq *eq;
    ManaCq *cq;
    ManaWq *sq;
    ManaWq *rq;
} ManaChannel;

extern const VMStateDescription vmstate_mana_channel;

void mana_channel_init(ManaCore *core);
/* Its rings and events have gone already. */
void mana_channel_clear(ManaCore *core);
void mana_channel_finalize(ManaCore *core);

/* The device holds no object. @addresses are in MANA_HWC_* order. */
bool mana_channel_establish(ManaCore *core, const uint64_t *addresses,
                            uint32_t vector);
bool mana_channel_restore(ManaCore *core);

#endif
