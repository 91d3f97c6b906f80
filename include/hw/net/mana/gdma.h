/*
 * MANA wire format: rings, and the commands common to all functions
 *
 * Everything is little-endian. Request and response structures are the bodies
 * that follow the headers of hwc.h.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_NET_MANA_GDMA_H
#define HW_NET_MANA_GDMA_H

#include "qemu/bitops.h"
#include "hw/core/registerfields.h"

/* What LIST_DEVICES enumerates; memory objects belong to none of them. */
typedef enum ManaFunction {
    MANA_FUNCTION_NONE,
    MANA_FUNCTION_HWC,
    MANA_FUNCTION_ETHERNET,
    MANA_FUNCTION_RDMA,
    MANA_FUNCTIONS,
} ManaFunction;

enum {
    MANA_QUEUE_TYPE_SQ = 1,
    MANA_QUEUE_TYPE_RQ,
    MANA_QUEUE_TYPE_CQ,
    MANA_QUEUE_TYPE_EQ,
};

#define MANA_NO_EQ 0xffff

/* What a driver is told, so that it can index its CQs by their ids */
#define MANA_CQ_TABLE_SIZE 36864

/* An EQE or a CQE is a payload, then a trailer that publishes it. */
#define MANA_EQE_SIZE       16
#define MANA_CQE_SIZE       64
#define MANA_CQE_PAYLOAD    60
#define MANA_OWNER_LAPS     8

FIELD(MANA_TRAILER, EQE_TYPE, 0, 8)
FIELD(MANA_TRAILER, WQ_ID, 0, 24)
FIELD(MANA_TRAILER, IS_SQ, 24, 1)
FIELD(MANA_TRAILER, OWNER, 29, 3)

enum {
    MANA_EQE_COMPLETION = 3,
    MANA_EQE_THROTTLE = 4,
    MANA_EQE_TEST = 64,
    MANA_EQE_HWC_EQ_ID = 129,
    MANA_EQE_HWC_INIT_DATA = 130,
    MANA_EQE_HWC_INIT_DONE = 131,
    MANA_EQE_FPGA_RECONFIG = 132,
    MANA_EQE_RECONFIG_DATA = 133,
    MANA_EQE_SERVICE = 134,
    MANA_EQE_RESET_REQUEST = 135,
    MANA_EQE_QP_FATAL = 176,
};

/* A WQE is a header, out-of-band data (OOB) and SGEs, in whole units. */
#define MANA_WQE_UNIT       32
#define MANA_WQE_HEADER     8
#define MANA_SQ_WQE_MAX     512
#define MANA_RQ_WQE_MAX     256

FIELD(MANA_WQE, PADDING_SGES, 0, 5)
FIELD(MANA_WQE, EXTENDED, 5, 1)
FIELD(MANA_WQE, LAST_BYTES, 24, 8)
FIELD(MANA_WQE, SGES, 32, 8)
FIELD(MANA_WQE, OOB_CODE, 40, 3)
FIELD(MANA_WQE, OOB_IN_SGL, 43, 1)
FIELD(MANA_WQE, CHECK_RSN, 44, 1)       /* these three only if EXTENDED */
FIELD(MANA_WQE, FENCE, 45, 1)
FIELD(MANA_WQE, BOTH_FENCES, 46, 1)
FIELD(MANA_WQE, DATA_UNIT, 48, 14)

enum {
    MANA_OOB_CODE_8 = 2,
    MANA_OOB_CODE_24 = 6,
    MANA_OOB_CODE_32 = 7,
};

typedef struct QEMU_PACKED ManaWireSge {
    uint64_t address;
    uint32_t key;
    uint32_t length;
} ManaWireSge;

enum {
    MANA_CMD_VERIFY_VF_DRIVER_VERSION = 1,
    MANA_CMD_QUERY_MAX_RESOURCES = 2,
    MANA_CMD_LIST_DEVICES = 3,
    MANA_CMD_REGISTER_DEVICE = 4,
    MANA_CMD_DEREGISTER_DEVICE = 5,
    MANA_CMD_GENERATE_TEST_EQE = 10,
    MANA_CMD_GENERATE_RESET_EQE = 11,
    MANA_CMD_CREATE_QUEUE = 12,
    MANA_CMD_DISABLE_QUEUE = 13,
    MANA_CMD_ALLOCATE_RESOURCE_RANGE = 22,
    MANA_CMD_DESTROY_RESOURCE_RANGE = 24,
    MANA_CMD_CREATE_DMA_REGION = 25,
    MANA_CMD_DMA_REGION_ADD_PAGES = 26,
    MANA_CMD_DESTROY_DMA_REGION = 27,
    MANA_CMD_CREATE_PD = 29,
    MANA_CMD_DESTROY_PD = 30,
    MANA_CMD_CREATE_MR = 31,
    MANA_CMD_DESTROY_MR = 32,
    MANA_CMD_CHANGE_EQ_VECTOR = 81,
    MANA_CMD_QUERY_HWC_TIMEOUT = 84,
    MANA_CMD_ALLOC_DM = 96,
    MANA_CMD_DESTROY_DM = 97,
};

/* The whole body of many requests and responses */
typedef struct QEMU_PACKED ManaHandleBody {
    uint64_t handle;
} ManaHandleBody;

typedef struct QEMU_PACKED ManaWordBody {
    uint32_t value;
} ManaWordBody;

#define MANA_DRIVER_FLAG_HWC_TIMEOUT    BIT_ULL(3)
#define MANA_DRIVER_FLAG_LINK_EVENTS    BIT_ULL(6)
#define MANA_DRIVER_FLAG_SELF_RESET     BIT_ULL(14)
#define MANA_DRIVER_FLAG_RECONFIG       BIT_ULL(17)
#define MANA_DRIVER_FLAG_THROTTLE       BIT_ULL(32)

typedef struct QEMU_PACKED ManaVerifyVersionReq {
    uint64_t protocol_min;
    uint64_t protocol_max;
    uint64_t flags[4];
} ManaVerifyVersionReq;

#define MANA_DEVICE_FLAG_EQ_SHARING     BIT_ULL(0)
#define MANA_DEVICE_FLAG_BUSY_POLL      BIT_ULL(2)
#define MANA_DEVICE_FLAG_HWC_TIMEOUT    BIT_ULL(3)
#define MANA_DEVICE_FLAG_LARGE_PAGES    BIT_ULL(4)
#define MANA_DEVICE_FLAG_MODERATION     BIT_ULL(15)

typedef struct QEMU_PACKED ManaVerifyVersionResp {
    uint64_t protocol;
    uint64_t flags[4];
} ManaVerifyVersionResp;

typedef struct QEMU_PACKED ManaMaxResourcesResp {
    uint32_t status;
    uint32_t sqs;
    uint32_t rqs;
    uint32_t cqs;
    uint32_t eqs;
    uint32_t doorbell_pages;
    uint32_t mrs;
    uint32_t moderation_contexts;
    uint32_t moderated_cqs;
    uint32_t vectors;
} ManaMaxResourcesResp;

typedef struct QEMU_PACKED ManaListDevicesResp {
    uint32_t count;
    uint32_t reserved;
    struct {
        uint16_t function;
        uint16_t instance;
    } slots[64];
} ManaListDevicesResp;

typedef struct QEMU_PACKED ManaRegisterDeviceResp {
    uint32_t pd_id;
    uint32_t bus_key;
    uint32_t doorbell_page;
} ManaRegisterDeviceResp;

typedef struct QEMU_PACKED ManaCreateQueueReq {
    uint32_t type;
    uint32_t reserved1;
    uint32_t pd_id;
    uint32_t doorbell_page;
    uint64_t region;
    uint32_t reserved2;
    uint32_t size;
    uint32_t log2_throttle;
    uint32_t vector;
} ManaCreateQueueReq;

typedef struct QEMU_PACKED ManaResetEqeReq {
    uint32_t eq_id;
    uint32_t payload;
} ManaResetEqeReq;

typedef struct QEMU_PACKED ManaDisableQueueReq {
    uint32_t type;
    uint32_t id;
} ManaDisableQueueReq;

typedef struct QEMU_PACKED ManaChangeVectorReq {
    uint32_t id;
    uint32_t vector;
} ManaChangeVectorReq;

#define MANA_RESOURCE_DOORBELL_PAGE 27

typedef struct QEMU_PACKED ManaAllocateRangeReq {
    uint32_t type;
    uint32_t count;
    uint32_t alignment;
} ManaAllocateRangeReq;

typedef struct QEMU_PACKED ManaDestroyRangeReq {
    uint32_t type;
    uint32_t count;
    uint32_t first;
} ManaDestroyRangeReq;

/* A page of type t holds MANA_PAGE_SIZE << t bytes; bit t is set here. */
#define MANA_PAGE_TYPES_BASIC   0x3ff
#define MANA_PAGE_TYPES_LARGE   (BIT(10) | BIT(18) | BIT(19))
#define MANA_PAGE_TYPE_MAX      19

typedef struct QEMU_PACKED ManaCreateRegionReq {
    uint64_t length;
    uint32_t offset;
    uint32_t page_type;
    uint32_t page_count;
    uint32_t list_length;
    uint64_t pages[];
} ManaCreateRegionReq;

typedef struct QEMU_PACKED ManaAddPagesReq {
    uint64_t region;
    uint32_t list_length;
    uint32_t reserved;
    uint64_t pages[];
} ManaAddPagesReq;

#define MANA_PD_FLAG_BUS_MRS    BIT(0)
#define MANA_PD_FLAG_FAST_MRS   BIT(1)

typedef struct QEMU_PACKED ManaCreatePdResp {
    uint64_t handle;
    uint32_t id;
} ManaCreatePdResp;

typedef enum ManaMrType {
    MANA_MR_BUS = 1,
    MANA_MR_VIRTUAL = 2,
    MANA_MR_FAST = 3,
    MANA_MR_ZERO_BASED = 4,
    MANA_MR_DEVICE = 5,
    MANA_MR_WINDOW_1 = 6,
    MANA_MR_WINDOW_2 = 7,
} ManaMrType;

#define MANA_ACCESS_LOCAL_READ      BIT(0)
#define MANA_ACCESS_LOCAL_WRITE     BIT(1)
#define MANA_ACCESS_REMOTE_READ     BIT(2)
#define MANA_ACCESS_REMOTE_WRITE    BIT(3)
#define MANA_ACCESS_INVALIDATE      BIT(6)

/* What a fast MR has in place of a backing */
FIELD(MANA_FAST_MR, RESERVED, 0, 32)
FIELD(MANA_FAST_MR, MAX_PAGES, 32, 32)

#define MANA_FAST_MR_PAGES 504

typedef struct QEMU_PACKED ManaCreateMrReq {
    uint64_t pd;
    uint32_t type;
    uint32_t reserved1;
    uint64_t backing;               /* a region, or device memory */
    union {
        uint64_t address;           /* or the offset in device memory */
        uint32_t zero_based_rights;
    };
    uint32_t rights;
    uint32_t reserved2;
    uint64_t device_length;         /* version 2 */
} ManaCreateMrReq;
QEMU_BUILD_BUG_ON(sizeof(ManaCreateMrReq) != 48);

typedef struct QEMU_PACKED ManaCreateMrResp {
    uint64_t handle;
    uint32_t lkey;
    uint32_t rkey;
} ManaCreateMrResp;

typedef struct QEMU_PACKED ManaAllocDmReq {
    uint64_t length;
    uint32_t alignment;
    uint32_t flags;
} ManaAllocDmReq;

#endif
