/*
 * MANA: the settings, fixed layout and limits of the device
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_NET_MANA_CONFIG_H
#define HW_NET_MANA_CONFIG_H

#include "qemu/units.h"
#include "hw/net/mana/gdma.h"
#include "hw/net/mana/regs.h"

/* BAR0. The doorbell zone is aligned for the largest guest page. */
#define MANA_BAR_SIZE           (32 * MiB)
#define MANA_BAR_SRIOV          0x800
#define MANA_BAR_SMC            0x1000
#define MANA_BAR_DOORBELLS      (64 * KiB)
#define MANA_DOORBELL_PAGES     ((int)((MANA_BAR_SIZE - MANA_BAR_DOORBELLS) \
                                       / MANA_PAGE_SIZE))

#define MANA_MAX_PORTS          8
#define MANA_MAX_QUEUES         64
#define MANA_MAX_VECTORS        (MANA_MAX_QUEUES + 1)
#define MANA_MAX_EQS            1024
#define MANA_MAX_RDMA_CQS       32768
#define MANA_MAX_QPS            16384
#define MANA_MAX_PDS            32768
#define MANA_MAX_MRS            (256 * 1024)
#define MANA_MAX_REGIONS        (512 * 1024)
#define MANA_MAX_DMS            1024
#define MANA_MAX_DM_BYTES       (16 * MiB)
#define MANA_MAX_RING_SIZE      (1 * GiB)
/* In all regions together: 128 GiB of 4 KiB pages */
#define MANA_MAX_LISTED_PAGES   (32 * 1024 * 1024)

/* Short doorbells reach only the ids below this, so RDMA starts here. */
#define MANA_FIRST_RDMA_QUEUE   4096

typedef enum ManaMode {
    MANA_MODE_VF,
    MANA_MODE_PF,
    MANA_MODE_PF2,
    MANA_MODES,
} ManaMode;

extern const char *const mana_mode_names[MANA_MODES];

typedef struct ManaConfig {
    int mode;
    uint32_t ports;
    uint32_t queues;
    uint32_t max_frame;
    uint32_t link_mbps;
    uint32_t hwc_timeout_ms;
    uint32_t clock_mhz;
    bool rdma;
    bool large_pages;
    bool moderation;
    bool strict_lso;
    bool device_list_holes;
} ManaConfig;

#define MANA_DEFAULT_QUEUES         32
#define MANA_DEFAULT_MAX_FRAME      9216
#define MANA_DEFAULT_LINK_MBPS      200000
#define MANA_DEFAULT_HWC_TIMEOUT_MS 60000
#define MANA_DEFAULT_CLOCK_MHZ      1000

/* One for each queue, and one for the HWC */
static inline unsigned mana_config_vectors(const ManaConfig *config)
{
    return config->queues + 1;
}

#endif
