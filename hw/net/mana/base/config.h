/*
 * MANA: the settings, fixed layout and limits of the device
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_NET_MANA_BASE_CONFIG_H
#define HW_NET_MANA_BASE_CONFIG_H

#include "qapi/error.h"
#include "qemu/units.h"
#include "hw/net/mana/gdma.h"
#include "hw/net/mana/regs.h"
#include "hw/net/mana/base/canned.h"

/* BAR0. The doorbell zone is aligned for the largest guest page. */
#define MANA_BAR_SIZE           (32 * MiB)
#define MANA_BAR_SRIOV          0x800
#define MANA_BAR_SMC            0x1000
#define MANA_BAR_DOORBELLS      (64 * KiB)
#define MANA_DOORBELL_PAGES     ((int)((MANA_BAR_SIZE - MANA_BAR_DOORBELLS) \
                                       / MANA_PAGE_SIZE))

#define MANA_MAX_PORTS          8
#define MANA_NO_PORT            MANA_MAX_PORTS
#define MANA_MAX_VFS            7   /* they share a slot with their PF */
#define MANA_MAX_QUEUES         64
#define MANA_MAX_VECTORS        (MANA_MAX_QUEUES + 1)
#define MANA_MAX_HWC_DEPTH      128
#define MANA_MAX_EQS            1024
#define MANA_MAX_RDMA_CQS       (MANA_CQ_TABLE_SIZE - MANA_FIRST_RDMA_QUEUE)
#define MANA_MAX_QPS            16384
#define MANA_MAX_PDS            32768
#define MANA_MAX_MRS            (256 * 1024)
#define MANA_MAX_REGIONS        (512 * 1024)
#define MANA_MAX_DMS            1024
#define MANA_MAX_DM_BYTES       (16 * MiB)
#define MANA_TLB_WAYS           4
#define MANA_MAX_CYCLES         10000000
#define MANA_MAX_MBPS           10000000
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

typedef enum ManaFirmwareLevel {
    MANA_FIRMWARE_OLDEST,
    MANA_FIRMWARE_OLDER,
    MANA_FIRMWARE_DEFAULT,
    MANA_FIRMWARE_NEWEST,
    MANA_FIRMWARE_LEVELS,
} ManaFirmwareLevel;

extern const char *const mana_firmware_names[MANA_FIRMWARE_LEVELS];

/* The words of capability bits that the device offers */
typedef enum ManaCapWord {
    MANA_CAPS_GDMA,
    MANA_CAPS_ETHERNET,
    MANA_CAPS_RDMA,
    MANA_CAP_WORDS,
} ManaCapWord;

typedef enum ManaStage {
    /* These two have backlogs of their own, which hold up no other job. */
    MANA_STAGE_DOORBELL,
    MANA_STAGE_COMMAND,
    MANA_STAGE_FETCH,
    MANA_STAGE_KEY,
    MANA_STAGE_WALK,
    MANA_STAGE_SEGMENT,
    MANA_STAGE_RECEIVE,
    MANA_STAGE_COMPLETION,
    MANA_STAGE_INTERRUPT,
    /* The cost of the rest follows from a length. */
    MANA_STAGE_READ_TAGS,
    MANA_STAGE_PCIE_READ,
    MANA_STAGE_PCIE_WRITE,
    MANA_STAGE_WIRE_TX,
    MANA_STAGE_WIRE_RX,
    MANA_STAGES,
} ManaStage;

typedef struct ManaCosts {
    uint32_t cycles[MANA_STAGE_READ_TAGS];
    uint32_t pcie_latency_ns;
    uint32_t pcie_mbps;
    uint32_t pcie_payload;
    uint32_t pcie_reads;
    uint32_t tlb_entries;
    uint32_t backlog_cycles;
    uint32_t jitter_cycles;
    uint32_t jitter_seed;
} ManaCosts;

typedef struct ManaConfig {
    int mode;
    int firmware;
    uint64_t caps_set[MANA_CAP_WORDS];
    uint64_t caps_clear[MANA_CAP_WORDS];
    const ManaCannedList *canned;   /* or NULL */
    uint32_t ports;
    uint32_t queues;
    uint32_t msix_table;
    uint32_t vfs;
    uint32_t max_frame;
    uint32_t link_mbps;
    uint32_t hwc_timeout_ms;
    uint32_t hwc_depth;
    uint32_t tx_batch_us;
    uint32_t clock_mhz;
    bool host_mode;
    bool rdma;
    bool large_pages;
    bool moderation;
    bool strict_lso;
    bool device_list_holes;
    bool timing;
    bool timeline;          /* these two: whether a chardev takes it */
    bool command_log;
    ManaCosts costs;
} ManaConfig;

/* A setting that is a number */
typedef struct ManaSetting {
    const char *name;
    size_t offset;          /* in ManaConfig */
    uint32_t initial;
    uint32_t min;
    uint32_t max;
    const char *description;
} ManaSetting;

/* A setting that is on or off */
typedef struct ManaSwitch {
    const char *name;
    size_t offset;
    bool initial;
    const char *description;
} ManaSwitch;

/* A setting that is a set of bits, with none by default */
typedef struct ManaMask {
    const char *name;
    size_t offset;
    const char *description;
} ManaMask;

/* Each ends with an empty row. */
extern const ManaSetting mana_settings[];
extern const ManaSwitch mana_switches[];
extern const ManaMask mana_masks[];

static inline uint32_t *mana_setting_field(ManaConfig *config,
                                           const ManaSetting *setting)
{
    return (uint32_t *)((uint8_t *)config + setting->offset);
}

static inline bool *mana_switch_field(ManaConfig *config, const ManaSwitch *row)
{
    return (bool *)((uint8_t *)config + row->offset);
}

ManaConfig mana_config_defaults(void);

/* "name=value" for all that a guest can tell apart; free with g_strfreev(). */
char **mana_config_describe(ManaConfig *config);

bool mana_config_check(ManaConfig *config, Error **errp);

/* One for each queue, and one for the HWC */
static inline unsigned mana_config_vectors_offered(const ManaConfig *config)
{
    return config->queues + 1;
}

/* Those that the MSI-X table has */
static inline unsigned mana_config_vectors(const ManaConfig *config)
{
    return config->msix_table ?: mana_config_vectors_offered(config);
}

#endif
