/*
 * MANA: the fields of the Ethernet function's messages
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/units.h"
#include "hw/net/mana/eth.h"
#include "hw/net/mana/gdma.h"
#include "hw/net/mana/regs.h"
#include "hw/net/mana/layout/tables.h"

/* The most that Linux takes */
#define PORTS_MAX           256
#define TABLE_ENTRIES_MAX   512

static const ManaLayoutField device_reply[] = {
    ARRAY("flags", ManaDevConfigResp, flags, DEVICE),
    NUMBER("ports", ManaDevConfigResp, ports, RANGE(1, PORTS_MAX)),
    NUMBER("host-mode", ManaDevConfigResp, host_mode, RANGE(0, 1), SINCE(3)),
    NUMBER("eqs", ManaDevConfigResp, eqs, RANGE(1, UINT32_MAX)),
    NUMBER("max-frame", ManaDevConfigResp, max_frame, RANGE(0, UINT16_MAX),
           SINCE(2)),
    NUMBER("link-mbps", ManaDevConfigResp, link_mbps, RANGE(1, UINT32_MAX),
           SINCE(4)),
    { NULL }
};

static const ManaLayoutField gf_stat_reply[] = {
    NUMBER("reported", ManaGfStatResp, reported, DEVICE),
    ARRAY("counters", ManaGfStatResp, counters, DEVICE),
    { NULL }
};

static const ManaLayoutField vport_tx_request[] = {
    NUMBER("vport", ManaVportTxReq, vport, DEVICE),
    NUMBER("pd", ManaVportTxReq, pd_id, DEVICE),
    NUMBER("doorbell-page", ManaVportTxReq, doorbell_page, DEVICE),
    { NULL }
};

static const ManaLayoutField vport_tx_reply[] = {
    NUMBER("vport-offset", ManaVportTxResp, vport_offset, DEVICE),
    NUMBER("short-oob-allowed", ManaVportTxResp, short_oob_allowed,
           RANGE(0, 1)),
    { NULL }
};

static const ManaLayoutField create_wq_request[] = {
    NUMBER("vport", ManaCreateWqObjReq, vport, DEVICE),
    NUMBER("type", ManaCreateWqObjReq, type,
           RANGE(MANA_QUEUE_TYPE_SQ, MANA_QUEUE_TYPE_RQ)),
    NUMBER("wq-region", ManaCreateWqObjReq, wq_region, DEVICE),
    NUMBER("cq-region", ManaCreateWqObjReq, cq_region, DEVICE),
    NUMBER("wq-size", ManaCreateWqObjReq, wq_size, RANGE(MANA_PAGE_SIZE, GiB)),
    NUMBER("cq-size", ManaCreateWqObjReq, cq_size, RANGE(MANA_PAGE_SIZE, GiB)),
    NUMBER("moderation-context", ManaCreateWqObjReq, moderation_context,
           DRIVER),
    NUMBER("eq", ManaCreateWqObjReq, eq_id, DEVICE),
    NUMBER("chain-wqes", ManaCreateWqObjReq, chain_wqes, DRIVER, SINCE(2)),
    NUMBER("moderate", ManaCreateWqObjReq, moderate, DRIVER, SINCE(3)),
    NUMBER("moderation-count", ManaCreateWqObjReq, moderation_count, DRIVER,
           SINCE(3)),
    NUMBER("moderation-usec", ManaCreateWqObjReq, moderation_usec, DRIVER,
           SINCE(3)),
    { NULL }
};

static const ManaLayoutField create_wq_reply[] = {
    NUMBER("wq", ManaCreateWqObjResp, wq_id, DEVICE),
    NUMBER("cq", ManaCreateWqObjResp, cq_id, CQ_INDEX),
    NUMBER("handle", ManaCreateWqObjResp, handle, DEVICE),
    NUMBER("moderation-count", ManaCreateWqObjResp, moderation_count, DEVICE,
           SINCE(2)),
    NUMBER("moderation-usec", ManaCreateWqObjResp, moderation_usec, DEVICE,
           SINCE(2)),
    NUMBER("moderated", ManaCreateWqObjResp, moderated, RANGE(0, 1), SINCE(2)),
    { NULL }
};

static const ManaLayoutField destroy_wq_request[] = {
    NUMBER("type", ManaDestroyWqObjReq, type,
           RANGE(MANA_QUEUE_TYPE_SQ, MANA_QUEUE_TYPE_RQ)),
    NUMBER("handle", ManaDestroyWqObjReq, handle, DEVICE),
    { NULL }
};

static const ManaLayoutField vport_rx_request[] = {
    NUMBER("vport", ManaVportRxReq, vport, DEVICE),
    NUMBER("table-entries", ManaVportRxReq, table_entries, DRIVER),
    NUMBER("table-offset", ManaVportRxReq, table_offset, DRIVER),
    NUMBER("rx-enable", ManaVportRxReq, rx_enable, DRIVER),
    NUMBER("rss-enable", ManaVportRxReq, rss_enable, DRIVER),
    NUMBER("update-default", ManaVportRxReq, update_default, DRIVER),
    NUMBER("update-key", ManaVportRxReq, update_key, DRIVER),
    NUMBER("update-table", ManaVportRxReq, update_table, DRIVER),
    NUMBER("default-rq", ManaVportRxReq, default_rq, DEVICE),
    BYTES("key", ManaVportRxReq, key, DRIVER),
    NUMBER("coalesce-4", ManaVportRxReq, coalesce_4, DRIVER, SINCE(2)),
    NUMBER("hash-types", ManaVportRxReq, hash_types, DRIVER, SINCE(5)),
    NUMBER("coalesce-8", ManaVportRxReq, coalesce_8, DRIVER, SINCE(5)),
    PLAIN("table", 0, 8, DEVICE, COUNTED_BY("table-entries"),
          .placed_by = "table-offset"),
    { NULL }
};

static const ManaLayoutField vport_reply[] = {
    NUMBER("sqs", ManaVportConfigResp, sqs, RANGE(1, UINT32_MAX)),
    NUMBER("rqs", ManaVportConfigResp, rqs, RANGE(1, UINT32_MAX)),
    NUMBER("table-entries", ManaVportConfigResp, table_entries,
           RANGE(1, TABLE_ENTRIES_MAX)),
    BYTES("mac", ManaVportConfigResp, mac, DEVICE),
    NUMBER("vport", ManaVportConfigResp, vport, DEVICE),
    { NULL }
};

static const ManaLayoutField link_reply[] = {
    NUMBER("max-mbps", ManaLinkConfigResp, max_mbps, RANGE(1, UINT32_MAX)),
    NUMBER("unconfigured", ManaLinkConfigResp, unconfigured, RANGE(0, 1)),
    NUMBER("clamp-mbps", ManaLinkConfigResp, clamp_mbps, RANGE(1, UINT32_MAX)),
    { NULL }
};

static const ManaLayoutField clamp_request[] = {
    NUMBER("vport", ManaBwClampReq, vport, DEVICE),
    NUMBER("enable", ManaBwClampReq, enable, DRIVER),
    NUMBER("mbps", ManaBwClampReq, mbps, DRIVER),
    { NULL }
};

static const ManaLayoutField phy_stat_reply[] = {
    NUMBER("reported", ManaPhyStatResp, reported, DEVICE),
    NUMBER("rx-drops", ManaPhyStatResp, drops.rx, DEVICE),
    NUMBER("tx-drops", ManaPhyStatResp, drops.tx, DEVICE),
    NUMBER("rx-frames", ManaPhyStatResp, frames[0].rx, DEVICE,
           EACH(ManaPhyStatResp, frames)),
    NUMBER("tx-frames", ManaPhyStatResp, frames[0].tx, DEVICE,
           EACH(ManaPhyStatResp, frames)),
    NUMBER("rx-bytes", ManaPhyStatResp, bytes[0].rx, DEVICE,
           EACH(ManaPhyStatResp, bytes)),
    NUMBER("tx-bytes", ManaPhyStatResp, bytes[0].tx, DEVICE,
           EACH(ManaPhyStatResp, bytes)),
    NUMBER("rx-pauses", ManaPhyStatResp, pauses[0].rx, DEVICE,
           EACH(ManaPhyStatResp, pauses)),
    NUMBER("tx-pauses", ManaPhyStatResp, pauses[0].tx, DEVICE,
           EACH(ManaPhyStatResp, pauses)),
    { NULL }
};

static const ManaLayoutField filter_request[] = {
    NUMBER("vport", ManaRegisterFilterReq, vport, DEVICE),
    BYTES("mac", ManaRegisterFilterReq, mac, DRIVER),
    { NULL }
};

static const ManaLayoutField serial_request[] = {
    NUMBER("vport", ManaSerialNumberReq, vport, DEVICE),
    NUMBER("serial-number", ManaSerialNumberReq, serial_number, DRIVER),
    { NULL }
};

static const ManaLayoutField move_filter_request[] = {
    NUMBER("vport", ManaMoveFilterReq, vport, DEVICE),
    NUMBER("to-guest", ManaMoveFilterReq, to_guest, RANGE(0, 1)),
    { NULL }
};

/* The last five exist only in the long format. */
static const ManaLayoutField tx_wqe[] = {
    BITS("format", OOB(0), TX_FORMAT, RANGE(0, MANA_TX_FORMAT_LONG)),
    BITS("ipv4", OOB(0), TX_IPV4, DRIVER),
    BITS("ipv6", OOB(0), TX_IPV6, DRIVER),
    BITS("ip-csum", OOB(0), TX_IP_CSUM, DRIVER),
    BITS("tcp-csum", OOB(0), TX_TCP_CSUM, DRIVER),
    BITS("udp-csum", OOB(0), TX_UDP_CSUM, DRIVER),
    BITS("no-cqe", OOB(0), TX_NO_CQE, DRIVER),
    BITS("cq", OOB(0), TX_CQ_ID, DEVICE),
    BITS("l4-offset", OOB(0), TX_L4_OFFSET, DRIVER),
    BITS("sq-frame", OOB(0), TX_SQ_FRAME, DEVICE),
    BITS("vport-offset", OOB(0), TX_VPORT_OFFSET, DEVICE),
    BITS("insert-vlan", OOB(8), TX_LONG_INSERT_VLAN, DRIVER),
    BITS("pcp", OOB(8), TX_LONG_PCP, DRIVER),
    BITS("dei", OOB(8), TX_LONG_DEI, DRIVER),
    BITS("vlan-id", OOB(8), TX_LONG_VLAN_ID, DRIVER),
    BITS("long-vport-offset", OOB(8), TX_LONG_VPORT_OFFSET, DEVICE),
    { NULL }
};

/* A table that starts with what every CQE has */
#define CQE_TABLE(first, last, ...) {                           \
    BITS("type", 0, ETH_CQE_TYPE, RANGE(first, last)),          \
    BITS("client", 0, ETH_CQE_CLIENT,                           \
         RANGE(MANA_ETH_CQE_CLIENT, MANA_ETH_CQE_CLIENT)),      \
    __VA_ARGS__,                                                \
    { NULL }                                                    \
}

#define RX_FLAG(label, field) \
    BITS(label, offsetof(ManaRxCompletion, flags), RX_##field, DEVICE)
#define RX_EACH(label, array, member)                           \
    NUMBER(label, ManaRxCompletion, array[0].member, DEVICE,    \
           EACH(ManaRxCompletion, array))
#define RX_CQE_TABLE(first, last, ...) CQE_TABLE(first, last,   \
    RX_FLAG("vlan-id", VLAN_ID), RX_FLAG("vlan", VLAN),         \
    RX_FLAG("hash-type", HASH_TYPE),                            \
    RX_FLAG("ip-good", IP_GOOD), RX_FLAG("ip-bad", IP_BAD),     \
    RX_FLAG("tcp-good", TCP_GOOD), RX_FLAG("tcp-bad", TCP_BAD), \
    RX_FLAG("udp-good", UDP_GOOD), RX_FLAG("udp-bad", UDP_BAD), \
    __VA_ARGS__,                                                \
    NUMBER("wqe-offset", ManaRxCompletion, wqe_offset, DEVICE))

static const ManaLayoutField tx_cqe[] = CQE_TABLE(
    MANA_CQE_TX_OK, MANA_CQE_TX_BAD_WQE,
    NUMBER("data-offset", ManaTxCompletion, data_offset, DEVICE),
    BITS("wqe-units", offsetof(ManaTxCompletion, wqe_offset), TX_CQE_WQE_UNITS,
         DEVICE));

static const ManaLayoutField rx_cqe[] = RX_CQE_TABLE(
    MANA_CQE_RX_OK, MANA_CQE_RX_TRUNCATED,
    RX_EACH("lengths", single, length),
    RX_EACH("hashes", single, hash));

static const ManaLayoutField rx_8_cqe[] = RX_CQE_TABLE(
    MANA_CQE_RX_COALESCED_8, MANA_CQE_RX_COALESCED_8,
    RX_EACH("first-hashes", pair, first_hash),
    RX_EACH("first-lengths", pair, length[0]),
    RX_EACH("second-lengths", pair, length[1]),
    RX_EACH("second-hashes", pair, second_hash));

const ManaLayout mana_eth_layouts[] = {
    REQUEST(QUERY_DEV_CONFIG, NO_FIELDS),
    REPLY(QUERY_DEV_CONFIG, device_reply),
    REQUEST(QUERY_GF_STAT, FIELDS(PLAIN("counters", 0, 8, DRIVER))),
    REPLY(QUERY_GF_STAT, gf_stat_reply),
    REQUEST(CONFIG_VPORT_TX, vport_tx_request),
    REPLY(CONFIG_VPORT_TX, vport_tx_reply),
    REQUEST(CREATE_WQ_OBJ, create_wq_request),
    REPLY(CREATE_WQ_OBJ, create_wq_reply),
    REQUEST(DESTROY_WQ_OBJ, destroy_wq_request),
    REPLY(DESTROY_WQ_OBJ, NO_FIELDS),
    REQUEST(FENCE_RQ, HANDLE("handle")),
    REPLY(FENCE_RQ, NO_FIELDS),
    REQUEST(CONFIG_VPORT_RX, vport_rx_request),
    REPLY(CONFIG_VPORT_RX, WORD("coalesce-ns", DEVICE, SINCE(2))),
    REQUEST(QUERY_VPORT_CONFIG, WORD("port", RANGE(0, PORTS_MAX - 1))),
    REPLY(QUERY_VPORT_CONFIG, vport_reply),
    REQUEST(QUERY_LINK_CONFIG, HANDLE("vport")),
    REPLY(QUERY_LINK_CONFIG, link_reply),
    REQUEST(SET_BW_CLAMP, clamp_request),
    REPLY(SET_BW_CLAMP, NO_FIELDS),
    REQUEST(QUERY_PHY_STAT, NO_FIELDS),
    REPLY(QUERY_PHY_STAT, phy_stat_reply),
    REQUEST(ASSIGN_SERIAL_NUMBER, serial_request),
    REPLY(ASSIGN_SERIAL_NUMBER, NO_FIELDS),
    REQUEST(MOVE_FILTER, move_filter_request),
    REPLY(MOVE_FILTER, NO_FIELDS),
    REQUEST(QUERY_FILTER_STATE, HANDLE("vport")),
    REPLY(QUERY_FILTER_STATE, FIELDS(PLAIN("to-guest", 0, 1, RANGE(0, 1)))),
    REQUEST(REGISTER_FILTER, filter_request),
    REPLY(REGISTER_FILTER, HANDLE("handle")),
    REQUEST(DEREGISTER_FILTER, HANDLE("handle")),
    REPLY(DEREGISTER_FILTER, NO_FIELDS),
    REQUEST(REGISTER_HW_PORT, NO_FIELDS),
    REPLY(REGISTER_HW_PORT, HANDLE("handle")),
    REQUEST(DEREGISTER_HW_PORT, HANDLE("handle")),
    REPLY(DEREGISTER_HW_PORT, NO_FIELDS),

    WQE(TX, 0, tx_wqe),

    CQE(TX, MANA_CQE_TX_OK, tx_cqe),
    CQE(RX, MANA_CQE_RX_OK, rx_cqe),
    CQE(RX_COALESCED_8, MANA_CQE_RX_COALESCED_8, rx_8_cqe),
    { 0 }
};
