/*
 * MANA: what each level of firmware offers
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_NET_MANA_BASE_FIRMWARE_H
#define HW_NET_MANA_BASE_FIRMWARE_H

#include "hw/net/mana/base/config.h"

#define MANA_ANY_VERSION UINT16_MAX

/* The newest versions of one command. With a request of 0, it is unknown. */
typedef struct ManaVersions {
    uint32_t code;
    uint16_t request;
    uint16_t response;
} ManaVersions;

typedef struct ManaFirmware {
    uint64_t caps[MANA_CAP_WORDS];
    const ManaVersions *versions;   /* ends with code 0, which is for others */
    bool reports_no_frame_size;
    bool tells_vfs_of_targets;      /* the queues that take their requests */
    uint32_t first_sq_id;           /* for Ethernet, or 0 for the lowest */
} ManaFirmware;

const ManaFirmware *mana_firmware(const ManaConfig *config);
const ManaVersions *mana_firmware_versions(const ManaConfig *config,
                                           uint32_t code);

/* The level's, as the other settings leave them */
uint64_t mana_firmware_caps(const ManaConfig *config, ManaCapWord word);

/* Whether any of these MANA_RDMA_FEATURE_* bits is offered */
static inline bool mana_firmware_has_rdma(const ManaConfig *config,
                                          uint64_t features)
{
    return mana_firmware_caps(config, MANA_CAPS_RDMA) & features;
}

/* With its Ethernet header, and without a VLAN tag */
uint32_t mana_firmware_max_frame(const ManaConfig *config);

bool mana_firmware_check(const ManaConfig *config, Error **errp);

#endif
