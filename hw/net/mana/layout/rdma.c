/*
 * MANA: the fields of the RDMA function's messages
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/net/mana/gdma.h"
#include "hw/net/mana/rdma.h"
#include "hw/net/mana/regs.h"
#include "hw/net/mana/layout/tables.h"

static const ManaLayoutField capabilities_reply[] = {
    NUMBER("max-sq-id", ManaAdapterCapResp, max_sq_id, DEVICE),
    NUMBER("max-rq-id", ManaAdapterCapResp, max_rq_id, DEVICE),
    NUMBER("max-cq-id", ManaAdapterCapResp, max_cq_id, DEVICE),
    NUMBER("qps", ManaAdapterCapResp, qps, RANGE(1, UINT32_MAX)),
    NUMBER("cqs", ManaAdapterCapResp, cqs, RANGE(1, UINT32_MAX)),
    NUMBER("mrs", ManaAdapterCapResp, mrs, RANGE(1, UINT32_MAX)),
    NUMBER("pds", ManaAdapterCapResp, pds, RANGE(1, UINT32_MAX)),
    NUMBER("inbound-reads", ManaAdapterCapResp, inbound_reads, DEVICE),
    NUMBER("outbound-reads", ManaAdapterCapResp, outbound_reads, DEVICE),
    NUMBER("windows", ManaAdapterCapResp, windows, DEVICE),
    NUMBER("srqs", ManaAdapterCapResp, srqs, DEVICE),
    NUMBER("requester-sq-size", ManaAdapterCapResp, requester_sq_size,
           RANGE(MANA_PAGE_SIZE, UINT32_MAX)),
    NUMBER("responder-sq-size", ManaAdapterCapResp, responder_sq_size,
           RANGE(MANA_PAGE_SIZE, UINT32_MAX)),
    NUMBER("requester-rq-size", ManaAdapterCapResp, requester_rq_size,
           RANGE(MANA_PAGE_SIZE, UINT32_MAX)),
    NUMBER("responder-rq-size", ManaAdapterCapResp, responder_rq_size,
           RANGE(MANA_PAGE_SIZE, UINT32_MAX)),
    NUMBER("send-sges", ManaAdapterCapResp, send_sges, RANGE(1, 31)),
    NUMBER("receive-sges", ManaAdapterCapResp, receive_sges, RANGE(1, 15)),
    NUMBER("inline-size", ManaAdapterCapResp, inline_size, DEVICE),
    NUMBER("features", ManaAdapterCapResp, features, DEVICE, SINCE(4)),
    { NULL }
};

static const ManaLayoutField create_adapter_request[] = {
    NUMBER("eq", ManaCreateAdapterReq, eq_id, DEVICE),
    NUMBER("flags", ManaCreateAdapterReq, flags, DRIVER),
    { NULL }
};

static const ManaLayoutField ip_request[] = {
    NUMBER("adapter", ManaConfigIpReq, adapter, DEVICE),
    NUMBER("operation", ManaConfigIpReq, operation,
           RANGE(MANA_ADDRESS_ADD, MANA_ADDRESS_REMOVE)),
    NUMBER("family", ManaConfigIpReq, family,
           RANGE(MANA_ADDRESS_IPV4, MANA_ADDRESS_IPV6)),
    BYTES("address", ManaConfigIpReq, address, DRIVER),
    { NULL }
};

static const ManaLayoutField mac_request[] = {
    NUMBER("adapter", ManaConfigMacReq, adapter, DEVICE),
    NUMBER("operation", ManaConfigMacReq, operation,
           RANGE(MANA_ADDRESS_ADD, MANA_ADDRESS_REMOVE)),
    BYTES("mac", ManaConfigMacReq, mac, DRIVER),
    { NULL }
};

static const ManaLayoutField create_cq_request[] = {
    NUMBER("adapter", ManaCreateCqReq, adapter, DEVICE),
    NUMBER("region", ManaCreateCqReq, region, DEVICE),
    NUMBER("eq", ManaCreateCqReq, eq_id, DEVICE),
    NUMBER("doorbell-page", ManaCreateCqReq, doorbell_page, DEVICE),
    { NULL }
};

static const ManaLayoutField create_cq_reply[] = {
    NUMBER("handle", ManaCreateCqResp, handle, DEVICE),
    NUMBER("id", ManaCreateCqResp, id, CQ_INDEX),
    { NULL }
};

static const ManaLayoutField object_request[] = {
    NUMBER("adapter", ManaAdapterObjectReq, adapter, DEVICE),
    NUMBER("handle", ManaAdapterObjectReq, handle, DEVICE),
    { NULL }
};

#define CREATE_QP_TABLE(type, label, word, ...) {           \
    NUMBER("adapter", type, common.adapter, DEVICE),        \
    NUMBER("pd", type, common.pd, DEVICE),                  \
    NUMBER("send-cq", type, common.send_cq, DEVICE),        \
    NUMBER("receive-cq", type, common.receive_cq, DEVICE),  \
    ARRAY("regions", type, regions, DEVICE),                \
    NUMBER(label, type, word, DRIVER),                      \
    NUMBER("doorbell-page", type, doorbell_page, DEVICE),   \
    __VA_ARGS__                                             \
}

static const ManaLayoutField create_rc_request[] = CREATE_QP_TABLE(
    ManaCreateRcQpReq, "flags", flags,
    NUMBER("wqe-units", ManaCreateRcQpReq, wqe_units, DRIVER),
    { NULL });

static const ManaLayoutField create_uc_request[] = CREATE_QP_TABLE(
    ManaCreateUcQpReq, "flags", flags,
    { NULL });

static const ManaLayoutField create_ud_request[] = CREATE_QP_TABLE(
    ManaCreateUdQpReq, "type", type,
    BYTES("mac", ManaCreateUdQpReq, mac, DRIVER, SINCE(2)),
    NUMBER("flags", ManaCreateUdQpReq, flags, DRIVER, SINCE(2)),
    { NULL });

static const ManaLayoutField create_ud_reply[] = {
    NUMBER("handle", ManaCreateQpResp, handle, DEVICE),
    ARRAY("ids", ManaCreateQpResp, ids, DEVICE),
    { NULL }
};

static const ManaLayoutField create_rc_reply[] = {
    NUMBER("handle", ManaCreateQpResp, handle, DEVICE),
    ARRAY("ids", ManaCreateQpResp, ids, DEVICE),
    NUMBER("ece", ManaCreateQpResp, ece, DEVICE),
    { NULL }
};

static const ManaLayoutField create_uc_reply[] = {
    NUMBER("handle", ManaCreateUcQpResp, handle, DEVICE),
    ARRAY("ids", ManaCreateUcQpResp, ids, DEVICE),
    NUMBER("ece", ManaCreateUcQpResp, ece, DEVICE),
    { NULL }
};

/* Fields outside the mask hold anything, so none has a range. */
static const ManaLayoutField qp_state_request[] = {
    NUMBER("adapter", ManaSetQpStateReq, adapter, DEVICE),
    NUMBER("handle", ManaSetQpStateReq, qp, DEVICE),
    NUMBER("mask", ManaSetQpStateReq, mask, DRIVER),
    NUMBER("state", ManaSetQpStateReq, state, DRIVER),
    NUMBER("mtu", ManaSetQpStateReq, mtu, DRIVER),
    NUMBER("rq-psn", ManaSetQpStateReq, rq_psn, DRIVER),
    NUMBER("sq-psn", ManaSetQpStateReq, sq_psn, DRIVER),
    NUMBER("peer-qpn", ManaSetQpStateReq, peer_qpn, DRIVER),
    NUMBER("inbound-reads", ManaSetQpStateReq, inbound_reads, DRIVER),
    NUMBER("retries", ManaSetQpStateReq, retries, DRIVER),
    NUMBER("rnr-retries", ManaSetQpStateReq, rnr_retries, DRIVER),
    NUMBER("rnr-timer", ManaSetQpStateReq, rnr_timer, DRIVER),
    NUMBER("rate-limit", ManaSetQpStateReq, rate_limit, DRIVER),
    BYTES("source", ManaSetQpStateReq, path.source, DRIVER),
    BYTES("destination", ManaSetQpStateReq, path.destination, DRIVER),
    BYTES("source-mac", ManaSetQpStateReq, path.source_mac, DRIVER),
    BYTES("destination-mac", ManaSetQpStateReq, path.destination_mac, DRIVER),
    NUMBER("source-family", ManaSetQpStateReq, path.source_family, DRIVER),
    NUMBER("destination-family", ManaSetQpStateReq, path.destination_family,
           DRIVER),
    NUMBER("hop-limit", ManaSetQpStateReq, path.hop_limit, DRIVER),
    NUMBER("dscp", ManaSetQpStateReq, path.dscp, DRIVER),
    NUMBER("source-port", ManaSetQpStateReq, path.source_port, DRIVER),
    NUMBER("destination-port", ManaSetQpStateReq, path.destination_port,
           DRIVER),
    NUMBER("flow-label", ManaSetQpStateReq, path.flow_label, DRIVER),
    NUMBER("qkey", ManaSetQpStateReq, qkey, DRIVER, SINCE(3)),
    NUMBER("access", ManaSetQpStateReq, access, DRIVER, SINCE(3)),
    NUMBER("timeout", ManaSetQpStateReq, timeout, DRIVER, SINCE(3)),
    NUMBER("outbound-reads", ManaSetQpStateReq, outbound_reads, DRIVER,
           SINCE(3)),
    NUMBER("ece", ManaSetQpStateReq, ece, DRIVER, SINCE(4)),
    { NULL }
};

static const ManaLayoutField counters_reply[] = {
    ARRAY("counters", ManaVfCountersResp, counters, DEVICE),
    { NULL }
};

static const ManaLayoutField address_vector[] = {
    BYTES("destination", ManaAddressVector, destination, DRIVER),
    BYTES("destination-mac", ManaAddressVector, destination_mac, DRIVER),
    NUMBER("source-port", ManaAddressVector, source_port, DRIVER),
    BYTES("source", ManaAddressVector, source, DRIVER),
    BITS("hop-limit", offsetof(ManaAddressVector, flags), VECTOR_HOP_LIMIT,
         DRIVER),
    BITS("dscp", offsetof(ManaAddressVector, flags), VECTOR_DSCP, DRIVER),
    BITS("ipv6", offsetof(ManaAddressVector, flags), VECTOR_IPV6, DRIVER),
    { NULL }
};

static const ManaLayoutField registration[] = {
    BITS("page-type", offsetof(ManaRegistration, flags), REGISTRATION_PAGE_TYPE,
         RANGE(0, MANA_PAGE_TYPE_MAX)),
    BITS("rights", offsetof(ManaRegistration, flags), REGISTRATION_RIGHTS,
         DRIVER),
    BITS("type", offsetof(ManaRegistration, flags), REGISTRATION_TYPE,
         RANGE(MANA_MR_VIRTUAL, MANA_MR_VIRTUAL)),
    NUMBER("address", ManaRegistration, address, DRIVER),
    NUMBER("length", ManaRegistration, length, RANGE(1, UINT64_MAX)),
    { NULL }
};

#define SEND_WORD(label, member)                            \
    PLAIN(label, OOB(offsetof(ManaSendOob, member)),        \
          sizeof_field(ManaSendOob, member), DRIVER)
#define SEND_WQE(type, ...) WQE(type, MANA_WQE_##type, FIELDS(  \
    BITS("type", OOB(0), SEND_TYPE,                             \
         RANGE(MANA_WQE_##type, MANA_WQE_##type)),              \
    BITS("fence", OOB(0), SEND_FENCE, DRIVER),                  \
    BITS("signaled", OOB(0), SEND_SIGNALED, DRIVER),            \
    BITS("solicited", OOB(0), SEND_SOLICITED, DRIVER),          \
    BITS("psn", OOB(0), SEND_PSN, DRIVER), ##__VA_ARGS__))
#define CONNECTED_WQE(type, ...)                                \
    SEND_WQE(type, SEND_WORD("ssn", ssn), ##__VA_ARGS__,        \
             SEND_WORD("other-queue", other_queue))
#define REMOTE_WQE(type, ...) CONNECTED_WQE(type,               \
    SEND_WORD("address-high", address_high),                    \
    SEND_WORD("address-low", address_low),                      \
    SEND_WORD("rkey", rkey), SEND_WORD("length", length), ##__VA_ARGS__)

#define RDMA_CQE(name, type, ...)                                   \
    CQE(name, MANA_CQE_##type,                                      \
        FIELDS(BITS("type", 0, RDMA_CQE_TYPE,                       \
                    RANGE(MANA_CQE_##type, MANA_CQE_##type)),       \
               BITS("error", 0, RDMA_CQE_ERROR, DEVICE), __VA_ARGS__))
#define CQE_WORD(label, member) \
    NUMBER(label, ManaRdmaCompletion, member, DEVICE)
#define RECEIVE_CQE(name, type) RDMA_CQE(name, type,        \
    CQE_WORD("length", length), CQE_WORD("psn", psn),       \
    CQE_WORD("immediate", immediate),                       \
    CQE_WORD("receive-offset", receive_offset))

const ManaLayout mana_rdma_layouts[] = {
    COMMON(ADDRESS_VECTOR, address_vector),
    COMMON(REGISTRATION, registration),

    REQUEST(GET_ADAPTER_CAP, NO_FIELDS),
    REPLY(GET_ADAPTER_CAP, capabilities_reply),
    REQUEST(CREATE_ADAPTER, create_adapter_request),
    REPLY(CREATE_ADAPTER, HANDLE("handle")),
    REQUEST(DESTROY_ADAPTER, HANDLE("handle")),
    REPLY(DESTROY_ADAPTER, NO_FIELDS),
    REQUEST(CONFIG_IP_ADDR, ip_request),
    REPLY(CONFIG_IP_ADDR, NO_FIELDS),
    REQUEST(CONFIG_MAC_ADDR, mac_request),
    REPLY(CONFIG_MAC_ADDR, NO_FIELDS),
    REQUEST(CREATE_UD_QP, create_ud_request),
    REPLY(CREATE_UD_QP, create_ud_reply),
    REQUEST(DESTROY_UD_QP, object_request),
    REPLY(DESTROY_UD_QP, NO_FIELDS),
    REQUEST(CREATE_CQ, create_cq_request),
    REPLY(CREATE_CQ, create_cq_reply),
    REQUEST(DESTROY_CQ, object_request),
    REPLY(DESTROY_CQ, NO_FIELDS),
    REQUEST(CREATE_RC_QP, create_rc_request),
    REPLY(CREATE_RC_QP, create_rc_reply),
    REQUEST(DESTROY_RC_QP, object_request),
    REPLY(DESTROY_RC_QP, NO_FIELDS),
    REQUEST(SET_QP_STATE, qp_state_request),
    REPLY(SET_QP_STATE, WORD("ece", DEVICE, SINCE(2))),
    REQUEST(CREATE_UC_QP, create_uc_request),
    REPLY(CREATE_UC_QP, create_uc_reply),
    REQUEST(QUERY_VF_COUNTERS, HANDLE("adapter")),
    REPLY(QUERY_VF_COUNTERS, counters_reply),
    REQUEST(QUERY_DEVICE_COUNTERS, HANDLE("adapter")),
    REPLY(QUERY_DEVICE_COUNTERS, NO_FIELDS),

    SEND_WQE(UD_SEND, SEND_WORD("peer-qpn", peer_qpn), SEND_WORD("qkey", qkey)),
    CONNECTED_WQE(SEND),
    CONNECTED_WQE(SEND_IMM, SEND_WORD("immediate", send_immediate)),
    CONNECTED_WQE(SEND_INVALIDATE, SEND_WORD("key", key)),
    REMOTE_WQE(WRITE),
    REMOTE_WQE(WRITE_IMM, SEND_WORD("immediate", write_immediate)),
    REMOTE_WQE(READ, SEND_WORD("rsn", rsn)),
    CONNECTED_WQE(REGISTER, SEND_WORD("key", key)),
    CONNECTED_WQE(INVALIDATE, SEND_WORD("key", key)),
    WQE(READ_BUFFER, 0, FIELDS(BITS("psn", OOB(0), READ_BUFFER_PSN, DRIVER),
                               BITS("msn", OOB(0), READ_BUFFER_MSN, DRIVER))),

    RDMA_CQE(DATAGRAM_SENT, DATAGRAM, CQE_WORD("send-offset", send_offset)),
    RDMA_CQE(DATAGRAM_RECEIVED, DATAGRAM, CQE_WORD("length", length),
             CQE_WORD("peer-qpn", peer_qpn),
             CQE_WORD("receive-offset", receive_offset)),
    RECEIVE_CQE(SEND, SEND),
    RECEIVE_CQE(SEND_IMM, SEND_IMM),
    RECEIVE_CQE(SEND_INVALIDATE, SEND_INVALIDATE),
    RECEIVE_CQE(WRITE_IMM, WRITE_IMM),
    RDMA_CQE(PSN_REPORT, PSN_REPORT, CQE_WORD("psn", psn)),
    RDMA_CQE(MEMORY, MEMORY, CQE_WORD("fsn", fsn)),
    RDMA_CQE(ERROR, ERROR, CQE_WORD("psn", psn)),
    { 0 }
};
