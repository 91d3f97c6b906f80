/*
 * MANA: the fields of the messages that all functions share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/units.h"
#include "hw/net/mana/gdma.h"
#include "hw/net/mana/hwc.h"
#include "hw/net/mana/regs.h"
#include "hw/net/mana/layout/tables.h"

/* The most that fit one message */
#define PAGES_MAX(type) \
    ((MANA_HWC_MESSAGE_SIZE - sizeof(ManaRequestHeader) - sizeof(type)) / 8)
#define VECTORS_MAX 2048

static const ManaLayoutField bootstrap[] = {
    PLAIN("frames", 0, MANA_SMC_FRAME_BYTES, DRIVER, .count = MANA_HWC_RINGS,
          .stride = 8 * MANA_SMC_FRAME_BYTES),
    PLAIN("frame-nibbles", MANA_SMC_FRAME_NIBBLES, 2, DRIVER),
    PLAIN("vector", MANA_SMC_VECTOR, 2, DRIVER),
    BITS("type", MANA_SMC_HEADER, SMC_TYPE, DRIVER),
    BITS("version", MANA_SMC_HEADER, SMC_VERSION, DRIVER),
    BITS("response", MANA_SMC_HEADER, SMC_RESPONSE, DEVICE),
    BITS("status", MANA_SMC_HEADER, SMC_STATUS, DEVICE),
    { NULL }
};

static const ManaLayoutField request_header[] = {
    NUMBER("code", ManaRequestHeader, request.code, DRIVER),
    NUMBER("version", ManaRequestHeader, request.version, DRIVER),
    NUMBER("id", ManaRequestHeader, request.id, DRIVER),
    NUMBER("size", ManaRequestHeader, request.size, DRIVER),
    NUMBER("reply-code", ManaRequestHeader, expected.code, DRIVER),
    NUMBER("reply-version", ManaRequestHeader, expected.version, DRIVER),
    NUMBER("reply-size", ManaRequestHeader, expected.size,
           RANGE(sizeof(ManaResponseHeader), MANA_HWC_MESSAGE_SIZE)),
    NUMBER("function", ManaRequestHeader, function, DEVICE),
    NUMBER("instance", ManaRequestHeader, instance, DEVICE),
    NUMBER("activity", ManaRequestHeader, activity, DRIVER),
    { NULL }
};

static const ManaLayoutField reply_header[] = {
    NUMBER("code", ManaResponseHeader, response.code, DRIVER),
    NUMBER("version", ManaResponseHeader, response.version, DEVICE),
    NUMBER("id", ManaResponseHeader, response.id, DRIVER),
    NUMBER("size", ManaResponseHeader, response.size,
           RANGE(sizeof(ManaResponseHeader), MANA_HWC_MESSAGE_SIZE)),
    NUMBER("function", ManaResponseHeader, function, DEVICE),
    NUMBER("instance", ManaResponseHeader, instance, DEVICE),
    NUMBER("activity", ManaResponseHeader, activity, DRIVER),
    NUMBER("status", ManaResponseHeader, status, DEVICE),
    { NULL }
};

static const ManaLayoutField eqe_trailer[] = {
    BITS("type", MANA_EQE_SIZE - 4, TRAILER_EQE_TYPE, DEVICE),
    BITS("owner", MANA_EQE_SIZE - 4, TRAILER_OWNER, DEVICE),
    { NULL }
};

static const ManaLayoutField cqe_trailer[] = {
    BITS("wq", MANA_CQE_PAYLOAD, TRAILER_WQ_ID, DEVICE),
    BITS("is-sq", MANA_CQE_PAYLOAD, TRAILER_IS_SQ, DEVICE),
    BITS("owner", MANA_CQE_PAYLOAD, TRAILER_OWNER, DEVICE),
    { NULL }
};

static const ManaLayoutField wqe_header[] = {
    BITS("padding-sges", 0, WQE_PADDING_SGES, DRIVER),
    BITS("extended", 0, WQE_EXTENDED, DRIVER),
    BITS("last-bytes", 0, WQE_LAST_BYTES, DRIVER),
    BITS("sges", 0, WQE_SGES, RANGE(1, 31)),
    BITS("oob-code", 0, WQE_OOB_CODE, RANGE(MANA_OOB_CODE_8, MANA_OOB_CODE_32)),
    BITS("oob-in-sgl", 0, WQE_OOB_IN_SGL, DRIVER),
    BITS("check-rsn", 0, WQE_CHECK_RSN, DRIVER),
    BITS("fence", 0, WQE_FENCE, DRIVER),
    BITS("both-fences", 0, WQE_BOTH_FENCES, DRIVER),
    BITS("data-unit", 0, WQE_DATA_UNIT, DRIVER),
    { NULL }
};

static const ManaLayoutField sge[] = {
    NUMBER("address", ManaWireSge, address, DRIVER),
    NUMBER("key", ManaWireSge, key, DEVICE),
    NUMBER("length", ManaWireSge, length, DRIVER),
    { NULL }
};

static const ManaLayoutField verify_request[] = {
    NUMBER("protocol-min", ManaVerifyVersionReq, protocol_min, RANGE(0, 1)),
    NUMBER("protocol-max", ManaVerifyVersionReq, protocol_max,
           RANGE(1, UINT64_MAX)),
    ARRAY("flags", ManaVerifyVersionReq, flags, DRIVER),
    { NULL }
};

static const ManaLayoutField verify_reply[] = {
    NUMBER("protocol", ManaVerifyVersionResp, protocol, RANGE(0, 1)),
    ARRAY("flags", ManaVerifyVersionResp, flags, DEVICE),
    { NULL }
};

static const ManaLayoutField resources_reply[] = {
    NUMBER("status", ManaMaxResourcesResp, status, RANGE(0, 0)),
    NUMBER("sqs", ManaMaxResourcesResp, sqs, RANGE(1, UINT32_MAX)),
    NUMBER("rqs", ManaMaxResourcesResp, rqs, RANGE(1, UINT32_MAX)),
    NUMBER("cqs", ManaMaxResourcesResp, cqs, RANGE(1, UINT32_MAX)),
    NUMBER("eqs", ManaMaxResourcesResp, eqs, RANGE(1, UINT32_MAX)),
    NUMBER("doorbell-pages", ManaMaxResourcesResp, doorbell_pages,
           RANGE(1, UINT32_MAX)),
    NUMBER("mrs", ManaMaxResourcesResp, mrs, DEVICE),
    NUMBER("moderation-contexts", ManaMaxResourcesResp, moderation_contexts,
           DEVICE),
    NUMBER("moderated-cqs", ManaMaxResourcesResp, moderated_cqs, DEVICE),
    NUMBER("vectors", ManaMaxResourcesResp, vectors, RANGE(2, VECTORS_MAX)),
    { NULL }
};

static const ManaLayoutField devices_reply[] = {
    NUMBER("count", ManaListDevicesResp, count, RANGE(1, 64)),
    NUMBER("functions", ManaListDevicesResp, slots[0].function, DEVICE,
           EACH(ManaListDevicesResp, slots)),
    NUMBER("instances", ManaListDevicesResp, slots[0].instance, DEVICE,
           EACH(ManaListDevicesResp, slots)),
    { NULL }
};

static const ManaLayoutField register_reply[] = {
    NUMBER("pd", ManaRegisterDeviceResp, pd_id, DEVICE),
    NUMBER("bus-key", ManaRegisterDeviceResp, bus_key, DEVICE),
    NUMBER("doorbell-page", ManaRegisterDeviceResp, doorbell_page, DEVICE),
    { NULL }
};

static const ManaLayoutField reset_request[] = {
    NUMBER("eq", ManaResetEqeReq, eq_id, DEVICE),
    NUMBER("payload", ManaResetEqeReq, payload, DRIVER),
    { NULL }
};

static const ManaLayoutField create_queue_request[] = {
    NUMBER("type", ManaCreateQueueReq, type,
           RANGE(MANA_QUEUE_TYPE_EQ, MANA_QUEUE_TYPE_EQ)),
    NUMBER("pd", ManaCreateQueueReq, pd_id, DEVICE),
    NUMBER("doorbell-page", ManaCreateQueueReq, doorbell_page, DEVICE),
    NUMBER("region", ManaCreateQueueReq, region, DEVICE),
    NUMBER("size", ManaCreateQueueReq, size, RANGE(MANA_PAGE_SIZE, GiB)),
    NUMBER("log2-throttle", ManaCreateQueueReq, log2_throttle, DRIVER),
    NUMBER("vector", ManaCreateQueueReq, vector, RANGE(0, VECTORS_MAX - 1)),
    { NULL }
};

static const ManaLayoutField disable_queue_request[] = {
    NUMBER("type", ManaDisableQueueReq, type,
           RANGE(MANA_QUEUE_TYPE_EQ, MANA_QUEUE_TYPE_EQ)),
    NUMBER("id", ManaDisableQueueReq, id, DEVICE),
    { NULL }
};

static const ManaLayoutField change_vector_request[] = {
    NUMBER("eq", ManaChangeVectorReq, id, DEVICE),
    NUMBER("vector", ManaChangeVectorReq, vector, RANGE(0, VECTORS_MAX - 1)),
    { NULL }
};

static const ManaLayoutField allocate_range_request[] = {
    NUMBER("type", ManaAllocateRangeReq, type,
           RANGE(MANA_RESOURCE_DOORBELL_PAGE, MANA_RESOURCE_DOORBELL_PAGE)),
    NUMBER("count", ManaAllocateRangeReq, count, RANGE(1, 1)),
    NUMBER("alignment", ManaAllocateRangeReq, alignment, RANGE(1, UINT32_MAX)),
    { NULL }
};

static const ManaLayoutField destroy_range_request[] = {
    NUMBER("type", ManaDestroyRangeReq, type,
           RANGE(MANA_RESOURCE_DOORBELL_PAGE, MANA_RESOURCE_DOORBELL_PAGE)),
    NUMBER("count", ManaDestroyRangeReq, count, RANGE(1, 1)),
    NUMBER("first", ManaDestroyRangeReq, first, DEVICE),
    { NULL }
};

static const ManaLayoutField create_region_request[] = {
    NUMBER("length", ManaCreateRegionReq, length, RANGE(1, UINT64_MAX)),
    NUMBER("offset", ManaCreateRegionReq, offset, DRIVER),
    NUMBER("page-type", ManaCreateRegionReq, page_type,
           RANGE(0, MANA_PAGE_TYPE_MAX)),
    NUMBER("page-count", ManaCreateRegionReq, page_count, RANGE(1, UINT32_MAX)),
    NUMBER("listed", ManaCreateRegionReq, list_length,
           RANGE(1, PAGES_MAX(ManaCreateRegionReq))),
    NUMBER("pages", ManaCreateRegionReq, pages[0], DRIVER,
           COUNTED_BY("listed")),
    { NULL }
};

static const ManaLayoutField add_pages_request[] = {
    NUMBER("region", ManaAddPagesReq, region, DEVICE),
    NUMBER("listed", ManaAddPagesReq, list_length,
           RANGE(1, PAGES_MAX(ManaAddPagesReq))),
    NUMBER("pages", ManaAddPagesReq, pages[0], DRIVER, COUNTED_BY("listed")),
    { NULL }
};

static const ManaLayoutField create_pd_reply[] = {
    NUMBER("handle", ManaCreatePdResp, handle, DEVICE),
    NUMBER("id", ManaCreatePdResp, id, DEVICE),
    { NULL }
};

static const ManaLayoutField create_mr_request[] = {
    NUMBER("pd", ManaCreateMrReq, pd, DEVICE),
    NUMBER("type", ManaCreateMrReq, type, RANGE(MANA_MR_BUS, MANA_MR_WINDOW_2)),
    NUMBER("backing", ManaCreateMrReq, backing, DEVICE),
    NUMBER("address", ManaCreateMrReq, address, DRIVER),
    NUMBER("rights", ManaCreateMrReq, rights, DRIVER),
    NUMBER("device-length", ManaCreateMrReq, device_length, DRIVER, SINCE(2)),
    { NULL }
};

static const ManaLayoutField create_mr_reply[] = {
    NUMBER("handle", ManaCreateMrResp, handle, DEVICE),
    NUMBER("lkey", ManaCreateMrResp, lkey, DEVICE),
    NUMBER("rkey", ManaCreateMrResp, rkey, DEVICE),
    { NULL }
};

static const ManaLayoutField alloc_dm_request[] = {
    NUMBER("length", ManaAllocDmReq, length, RANGE(1, UINT64_MAX)),
    NUMBER("alignment", ManaAllocDmReq, alignment, DRIVER),
    NUMBER("flags", ManaAllocDmReq, flags, DRIVER),
    { NULL }
};

static const ManaLayoutField eq_id_event[] = {
    BITS("eq", 0, HWC_EQ_ID_ID, DEVICE),
    BITS("doorbell-page", 0, HWC_EQ_ID_PAGE, DEVICE),
    { NULL }
};

static const ManaLayoutField init_data_event[] = {
    BITS("value", 0, HWC_DATA_VALUE, DEVICE),
    BITS("key", 0, HWC_DATA_KEY,
         RANGE(MANA_HWC_INIT_CQ_ID, MANA_HWC_INIT_PF_CQ_ID)),
    { NULL }
};

static const ManaLayoutField reconfig_event[] = {
    BITS("value", 0, HWC_DATA_VALUE, DEVICE),
    BITS("key", 0, HWC_DATA_KEY,
         RANGE(MANA_HWC_RECONFIG_TIMEOUT, MANA_HWC_RECONFIG_LINK_DOWN)),
    { NULL }
};

static const ManaLayoutField service_event[] = {
    BITS("kind", 0, HWC_SERVICE_KIND,
         RANGE(MANA_HWC_SERVICE_RDMA_SUSPEND, MANA_HWC_SERVICE_RDMA_RESUME)),
    { NULL }
};

#define HWC_ID(label, member) \
    BITS(label, OOB(offsetof(ManaHwcOob, member)), HWC_OOB_ID, DEVICE)

static const ManaLayoutField hwc_wqe[] = {
    HWC_ID("target-rq", target_rq),
    HWC_ID("target-cq", target_cq),
    HWC_ID("cq", cq),
    HWC_ID("sq", sq),
    { NULL }
};

static const ManaLayoutField hwc_cqe[] = {
    NUMBER("wqe-offset", ManaHwcCompletion, wqe_offset,
           RANGE(0, MANA_HWC_RING_SIZE - 1)),
    NUMBER("length", ManaHwcCompletion, length,
           RANGE(0, MANA_HWC_MESSAGE_SIZE)),
    { NULL }
};

const ManaLayout mana_gdma_layouts[] = {
    COMMON(BOOTSTRAP, bootstrap),
    COMMON(REQUEST_HEADER, request_header),
    COMMON(REPLY_HEADER, reply_header),
    COMMON(EQE_TRAILER, eqe_trailer),
    COMMON(CQE_TRAILER, cqe_trailer),
    COMMON(WQE_HEADER, wqe_header),
    COMMON(SGE, sge),

    REQUEST(VERIFY_VF_DRIVER_VERSION, verify_request),
    REPLY(VERIFY_VF_DRIVER_VERSION, verify_reply),
    REQUEST(QUERY_MAX_RESOURCES, NO_FIELDS),
    REPLY(QUERY_MAX_RESOURCES, resources_reply),
    REQUEST(LIST_DEVICES, NO_FIELDS),
    REPLY(LIST_DEVICES, devices_reply),
    REQUEST(REGISTER_DEVICE, NO_FIELDS),
    REPLY(REGISTER_DEVICE, register_reply),
    REQUEST(DEREGISTER_DEVICE, NO_FIELDS),
    REPLY(DEREGISTER_DEVICE, NO_FIELDS),
    REQUEST(GENERATE_TEST_EQE, WORD("eq", DEVICE)),
    REPLY(GENERATE_TEST_EQE, NO_FIELDS),
    REQUEST(GENERATE_RESET_EQE, reset_request),
    REPLY(GENERATE_RESET_EQE, NO_FIELDS),
    REQUEST(CREATE_QUEUE, create_queue_request),
    REPLY(CREATE_QUEUE, WORD("id", DEVICE)),
    REQUEST(DISABLE_QUEUE, disable_queue_request),
    REPLY(DISABLE_QUEUE, NO_FIELDS),
    REQUEST(ALLOCATE_RESOURCE_RANGE, allocate_range_request),
    REPLY(ALLOCATE_RESOURCE_RANGE, WORD("first", DEVICE)),
    REQUEST(DESTROY_RESOURCE_RANGE, destroy_range_request),
    REPLY(DESTROY_RESOURCE_RANGE, NO_FIELDS),
    REQUEST(CREATE_DMA_REGION, create_region_request),
    REPLY(CREATE_DMA_REGION, HANDLE("handle")),
    REQUEST(DMA_REGION_ADD_PAGES, add_pages_request),
    REPLY(DMA_REGION_ADD_PAGES, NO_FIELDS),
    REQUEST(DESTROY_DMA_REGION, HANDLE("handle")),
    REPLY(DESTROY_DMA_REGION, NO_FIELDS),
    REQUEST(CREATE_PD, WORD("flags", DRIVER)),
    REPLY(CREATE_PD, create_pd_reply),
    REQUEST(DESTROY_PD, HANDLE("handle")),
    REPLY(DESTROY_PD, NO_FIELDS),
    REQUEST(CREATE_MR, create_mr_request),
    REPLY(CREATE_MR, create_mr_reply),
    REQUEST(DESTROY_MR, HANDLE("handle")),
    REPLY(DESTROY_MR, NO_FIELDS),
    REQUEST(CHANGE_EQ_VECTOR, change_vector_request),
    REPLY(CHANGE_EQ_VECTOR, NO_FIELDS),
    REQUEST(QUERY_HWC_TIMEOUT, NO_FIELDS),
    REPLY(QUERY_HWC_TIMEOUT, WORD("ms", RANGE(1, UINT32_MAX))),
    REQUEST(ALLOC_DM, alloc_dm_request),
    REPLY(ALLOC_DM, HANDLE("handle")),
    REQUEST(DESTROY_DM, HANDLE("handle")),
    REPLY(DESTROY_DM, NO_FIELDS),

    EVENT(COMPLETION, WORD("cq", CQ_INDEX)),
    EVENT(THROTTLE, NO_FIELDS),
    EVENT(TEST, NO_FIELDS),
    EVENT(HWC_EQ_ID, eq_id_event),
    EVENT(HWC_INIT_DATA, init_data_event),
    EVENT(HWC_INIT_DONE, NO_FIELDS),
    EVENT(FPGA_RECONFIG, NO_FIELDS),
    EVENT(RECONFIG_DATA, reconfig_event),
    EVENT(SERVICE, service_event),
    EVENT(RESET_REQUEST, WORD("payload", DEVICE)),
    EVENT(QP_FATAL, WORD("qpn", DEVICE)),

    WQE(HWC, 0, hwc_wqe),
    CQE(HWC, 0, hwc_cqe),
    { 0 }
};
