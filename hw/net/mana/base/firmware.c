/*
 * MANA: what each level of firmware offers
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "net/eth.h"
#include "hw/net/mana/eth.h"
#include "hw/net/mana/rdma.h"
#include "hw/net/mana/base/firmware.h"

#define ANY MANA_ANY_VERSION
#define STANDARD_FRAME (ETH_HLEN + ETH_MTU)

#define OLDEST_CAPS (MANA_DEVICE_FLAG_EQ_SHARING | MANA_DEVICE_FLAG_BUSY_POLL)
#define OLDER_CAPS  (OLDEST_CAPS | MANA_DEVICE_FLAG_HWC_TIMEOUT)
#define USUAL_CAPS  (OLDER_CAPS | MANA_DEVICE_FLAG_LARGE_PAGES)
#define RDMA_CAPS   (MANA_RDMA_FEATURE_ERROR_CQES |         \
                     MANA_RDMA_FEATURE_DEVICE_COUNTERS |    \
                     MANA_RDMA_FEATURE_MULTI_PORT)
#define POSTED_RDMA_CAPS (MANA_RDMA_FEATURE_MSN_IN_WQE |    \
                          MANA_RDMA_FEATURE_EXTENDED_WQES | \
                          MANA_RDMA_FEATURE_PLAIN_SQ |      \
                          MANA_RDMA_FEATURE_GSI_PER_PORT |  \
                          MANA_RDMA_FEATURE_ECE)

/* Drivers send these versions to any host, so every host has to take them. */
static const ManaVersions oldest_versions[] = {
    { MANA_CMD_CREATE_MR, 2, ANY },
    { MANA_CMD_QUERY_DEV_CONFIG, 1, 2 },
    { MANA_CMD_CREATE_WQ_OBJ, 3, 1 },
    { MANA_CMD_CONFIG_VPORT_RX, 5, 1 },
    { MANA_CMD_MOVE_FILTER, 2, ANY },
    { MANA_CMD_GET_ADAPTER_CAP, 1, 3 },
    { MANA_CMD_CREATE_ADAPTER, 2, ANY },
    { MANA_CMD_SET_QP_STATE, 3, ANY },
    { MANA_CMD_QUERY_HWC_TIMEOUT },
    { MANA_CMD_QUERY_LINK_CONFIG },
    { MANA_CMD_SET_BW_CLAMP },
    { MANA_CMD_QUERY_PHY_STAT },
    { MANA_CMD_QUERY_DEVICE_COUNTERS },
    { 0, 1, ANY }
};

static const ManaVersions older_versions[] = {
    { MANA_CMD_QUERY_DEV_CONFIG, ANY, 2 },
    { MANA_CMD_CREATE_WQ_OBJ, ANY, 1 },
    { MANA_CMD_CONFIG_VPORT_RX, ANY, 1 },
    { MANA_CMD_QUERY_LINK_CONFIG },
    { MANA_CMD_SET_BW_CLAMP },
    { MANA_CMD_QUERY_PHY_STAT },
    { MANA_CMD_QUERY_DEVICE_COUNTERS },
    { 0, ANY, ANY }
};

static const ManaVersions all_versions[] = { { 0, ANY, ANY } };

static const ManaFirmware levels[MANA_FIRMWARE_LEVELS] = {
    [MANA_FIRMWARE_OLDEST] = {
        .caps = { OLDEST_CAPS },
        .versions = oldest_versions,
        .reports_no_frame_size = true,
    },
    [MANA_FIRMWARE_OLDER] = {
        .caps = { OLDER_CAPS, 0, MANA_RDMA_FEATURE_ERROR_CQES },
        .versions = older_versions,
    },
    [MANA_FIRMWARE_DEFAULT] = {
        .caps = { USUAL_CAPS, MANA_NIC_FLAG_COALESCE_8, RDMA_CAPS },
        .versions = all_versions,
    },
    [MANA_FIRMWARE_NEWEST] = {
        .caps = { USUAL_CAPS | MANA_DEVICE_FLAG_MODERATION,
                  MANA_NIC_FLAG_COALESCE_8, RDMA_CAPS | POSTED_RDMA_CAPS },
        .versions = all_versions,
        .tells_vfs_of_targets = true,
        .first_sq_id = MANA_SQ_IDS_PER_FRAME,
    },
};

const ManaFirmware *mana_firmware(const ManaConfig *config)
{
    return &levels[config->firmware];
}

const ManaVersions *mana_firmware_versions(const ManaConfig *config,
                                           uint32_t code)
{
    const ManaVersions *row = mana_firmware(config)->versions;

    while (row->code && row->code != code) {
        row++;
    }
    return row;
}

uint64_t mana_firmware_caps(const ManaConfig *config, ManaCapWord word)
{
    uint64_t caps = mana_firmware(config)->caps[word];

    if (word == MANA_CAPS_GDMA) {
        caps |= config->moderation ? MANA_DEVICE_FLAG_MODERATION : 0;
        caps &= config->large_pages ? caps : ~MANA_DEVICE_FLAG_LARGE_PAGES;
    }
    return (caps | config->caps_set[word]) & ~config->caps_clear[word];
}

uint32_t mana_firmware_max_frame(const ManaConfig *config)
{
    return mana_firmware(config)->reports_no_frame_size ? STANDARD_FRAME :
                                                          config->max_frame;
}

bool mana_firmware_check(const ManaConfig *config, Error **errp)
{
    static const char *const words[MANA_CAP_WORDS] = { "gdma", "eth", "rdma" };
    const char *level = mana_firmware_names[config->firmware];

    for (ManaCapWord word = 0; word < MANA_CAP_WORDS; word++) {
        if (config->caps_set[word] & config->caps_clear[word]) {
            error_setg(errp, "'%s-caps-set' and '%s-caps-clear' both have "
                       "0x%" PRIx64 "; give each bit to one", words[word],
                       words[word],
                       config->caps_set[word] & config->caps_clear[word]);
            return false;
        }
    }
    if (config->max_frame != mana_firmware_max_frame(config) &&
        config->max_frame != mana_config_defaults().max_frame) {
        error_setg(errp, "firmware=%s has no jumbo frames; leave out "
                   "'max-frame'", level);
        return false;
    }
    if (config->caps_set[MANA_CAPS_RDMA] &&
        mana_firmware_versions(config, MANA_CMD_GET_ADAPTER_CAP)->response <
        4) {
        error_setg(errp, "firmware=%s cannot tell a driver of 'rdma-caps-set'; "
                   "choose a newer level", level);
        return false;
    }
    if (config->host_mode &&
        mana_firmware_versions(config, MANA_CMD_QUERY_DEV_CONFIG)->response <
        3) {
        error_setg(errp, "firmware=%s cannot tell a driver of host mode; "
                   "choose a newer level", level);
        return false;
    }
    return true;
}
