/*
 * MANA: sending Ethernet frames
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "net/eth.h"
#include "hw/net/mana/base/core.h"
#include "hw/net/mana/queue/batch.h"
#include "hw/net/mana/port/packet.h"
#include "hw/net/mana/hwc/channel.h"
#include "hw/net/mana/eth/ethernet.h"
#include "hw/net/mana/eth/wq_object.h"

/* A queue then lets the others have a turn; timed, it does after each one. */
#define WQES_PER_TURN 64

/* Linux never asks for more, and the loop over them cannot pause. */
#define LSO_SEGMENTS_MAX 65535

/* Unlike any index or id, so that none of them will do in its place */
#define FIRST_VPORT_OFFSET 0xa0

typedef struct Send {
    ManaWqObject *queue;
    ManaWqe wqe;
    uint64_t oob;
    uint64_t long_oob;      /* 0 in the short format */
    bool is_lso;
    ManaPacket packet;
} Send;

void mana_eth_init(ManaCore *core)
{
    core->ethernet->tx_buffer = g_malloc(MANA_VLAN_TAG_SIZE + MANA_LSO_MAX);
}

void mana_eth_finalize(ManaCore *core)
{
    g_free(core->ethernet->tx_buffer);
}

uint16_t mana_eth_vport_offset(const ManaCore *core, const ManaPort *port)
{
    return port->index +
           (core->channel->has_distinct_ids ? FIRST_VPORT_OFFSET : 0);
}

static void tx_transmit(ManaCore *core, ManaPort *port,
                        const ManaPacket *packet, bool needs_checksum,
                        size_t mss)
{
    struct virtio_net_hdr offload = { 0 };
    size_t payload = packet->length - packet->payload;

    if (mss && payload > mss) {
        bool cwr = packet->data[packet->l4 + 13] & TH_CWR;

        offload.gso_type = (packet->ip_version == 4 ? VIRTIO_NET_HDR_GSO_TCPV4 :
                                                      VIRTIO_NET_HDR_GSO_TCPV6)
                           | (cwr ? VIRTIO_NET_HDR_GSO_ECN : 0);
        offload.gso_size = mss;
        offload.hdr_len = packet->payload;
    }
    /* A backend would take padding into the sum. */
    if (needs_checksum && port->backend_offloads &&
        packet->end == packet->length) {
        mana_packet_defer_l4_checksum(packet, &offload);
    } else if (needs_checksum) {
        mana_packet_set_l4_checksum(packet);
    }
    mana_job_use(core, MANA_STAGE_SEGMENT);
    mana_port_count(port, MANA_STAT_TX_BYTES, &offload, packet->data,
                    packet->length);
    mana_port_send(core, port, &offload, packet->data, packet->length);
}

static uint32_t refuse_oob(ManaCore *core, const Send *send, const char *asked,
                           const char *found)
{
    mana_report(core, MANA_RULE_TX_OOB,
                MANA_FIELDS({ "id", send->queue->wq_id },
                            { "position", send->wqe.position },
                            { "oob-low", (uint32_t)send->oob },
                            { "oob-high", send->oob >> 32 }),
                "a send on sq %u asks for %s, but %s", send->queue->wq_id,
                asked, found);
    return MANA_CQE_TX_BAD_OOB;
}

static bool check_queue_field(ManaCore *core, const Send *send,
                              const char *field, uint64_t value, uint64_t due,
                              ManaStat counter)
{
    if (value != due) {
        send->queue->port->stats[counter]++;
        mana_report(core, MANA_RULE_TX_QUEUE,
                    MANA_FIELDS({ "id", send->queue->wq_id },
                                { "position", send->wqe.position },
                                { field, value }),
                    "a send on sq %u has %s %" PRIu64 ", where %" PRIu64
                    " was due", send->queue->wq_id, field, value, due);
    }
    return value == due;
}

static uint32_t check_queue(ManaCore *core, const Send *send)
{
    const ManaWqObject *queue = send->queue;
    uint64_t due = mana_eth_vport_offset(core, queue->port);
    unsigned format = FIELD_EX64(send->oob, MANA_TX, FORMAT);

    if (format > MANA_TX_FORMAT_LONG ||
        (format == MANA_TX_FORMAT_LONG && send->wqe.oob_size == 8)) {
        return refuse_oob(core, send, "a format", "its OOB has no such size");
    }
    if (!check_queue_field(core, send, "cq",
                           FIELD_EX64(send->oob, MANA_TX, CQ_ID), queue->cq_id,
                           MANA_STAT_TX_BAD_CQ) ||
        !check_queue_field(core, send, "sq-frame",
                           FIELD_EX64(send->oob, MANA_TX, SQ_FRAME),
                           queue->wq_id / MANA_SQ_IDS_PER_FRAME,
                           MANA_STAT_TX_BAD_SQ)) {
        return MANA_CQE_TX_BAD_OOB;
    }
    /* In the long format, some drivers use one field and some the other. */
    if ((format != MANA_TX_FORMAT_LONG ||
         FIELD_EX64(send->long_oob, MANA_TX_LONG, VPORT_OFFSET) != due) &&
        !check_queue_field(core, send, "vport-offset",
                           FIELD_EX64(send->oob, MANA_TX, VPORT_OFFSET), due,
                           MANA_STAT_TX_BAD_VPORT)) {
        return MANA_CQE_TX_BAD_VPORT;
    }
    return MANA_CQE_TX_OK;
}

/* Only what the offloads rely on: DPDK leaves the other fields unset. */
static uint32_t check_offloads(ManaCore *core, const Send *send)
{
    const ManaPacket *packet = &send->packet;
    bool tcp = send->is_lso || FIELD_EX64(send->oob, MANA_TX, TCP_CSUM);
    bool udp = FIELD_EX64(send->oob, MANA_TX, UDP_CSUM);
    bool ip = FIELD_EX64(send->oob, MANA_TX, IP_CSUM);

    if (tcp && packet->protocol != IP_PROTO_TCP) {
        return refuse_oob(core, send, "a TCP offload", "the frame is not TCP");
    }
    if (udp && packet->protocol != IP_PROTO_UDP) {
        return refuse_oob(core, send, "a UDP checksum", "the frame is not UDP");
    }
    if (tcp && FIELD_EX64(send->oob, MANA_TX, L4_OFFSET) != packet->l4) {
        return refuse_oob(core, send, "a TCP offload",
                          "the TCP header is not at the offset given");
    }
    if ((tcp || udp) && !send->is_lso && !packet->end) {
        return refuse_oob(core, send, "a checksum",
                          "the IP length does not fit the frame");
    }
    if (ip && !packet->ip_version) {
        return refuse_oob(core, send, "an IP checksum", "the frame is not IP");
    }
    if ((tcp || udp || ip) &&
        (send->oob & (R_MANA_TX_IPV4_MASK | R_MANA_TX_IPV6_MASK)) !=
        (packet->ip_version == 4 ? R_MANA_TX_IPV4_MASK : R_MANA_TX_IPV6_MASK)) {
        return refuse_oob(core, send, "an offload",
                          "its flags do not give the frame's IP version");
    }
    return MANA_CQE_TX_OK;
}

static uint32_t longest_frame(const ManaCore *core)
{
    return mana_firmware_max_frame(&core->config) + MANA_VLAN_TAG_SIZE;
}

static uint32_t check_length(ManaCore *core, const Send *send, uint64_t length,
                             uint64_t limit)
{
    if (length >= ETH_HLEN && length <= limit) {
        return MANA_CQE_TX_OK;
    }
    mana_report(core, MANA_RULE_TX_LENGTH,
                MANA_FIELDS({ "id", send->queue->wq_id }, { "length", length },
                            { "limit", limit }),
                "a frame on sq %u has %" PRIu64 " bytes, where %d to %" PRIu64
                " were due", send->queue->wq_id, length, ETH_HLEN, limit);
    return length > limit ? MANA_CQE_TX_TOO_LONG : MANA_CQE_TX_BAD_OOB;
}

static uint32_t check_lso(ManaCore *core, const Send *send, size_t mss)
{
    const ManaPacket *packet = &send->packet;
    size_t payload = packet->length - packet->payload;
    uint32_t first = send->wqe.sges[0].length;

    if (!mss || payload / mss > LSO_SEGMENTS_MAX) {
        return refuse_oob(core, send, "segmentation", "the MSS is too small");
    }
    if (FIELD_EX64(send->wqe.header, MANA_WQE, LAST_BYTES) != (uint8_t)first) {
        return refuse_oob(core, send, "segmentation",
                          "its last bytes are not the first SGE's length");
    }
    if (first != packet->payload || send->wqe.sge_count < 2 ||
        packet->payload > MANA_LSO_HEADERS_MAX) {
        mana_report(core, MANA_RULE_LSO_HEADER_LAYOUT,
                    MANA_FIELDS({ "id", send->queue->wq_id },
                                { "first-sge", first },
                                { "headers", packet->payload }),
                    "the first of %u SGEs on sq %u has %u bytes, where the %zu "
                    "bytes of headers alone were due, at most %d and with more "
                    "SGEs after them", send->wqe.sge_count, send->queue->wq_id,
                    first, packet->payload, MANA_LSO_HEADERS_MAX);
        if (core->config.strict_lso || packet->payload > MANA_LSO_HEADERS_MAX) {
            return MANA_CQE_TX_BAD_WQE;
        }
    }
    return check_length(core, send, packet->payload + MIN(payload, mss),
                        longest_frame(core));
}

static void tx_transmit_lso(ManaCore *core, Send *send, size_t mss)
{
    ManaPort *port = send->queue->port;
    size_t step = mss;
    ManaSegmenter segmenter;
    ManaPacket segment;

    /* A backend that segments takes as much as an IP length can describe. */
    if (port->backend_offloads) {
        step = QEMU_ALIGN_DOWN(UINT16_MAX - send->packet.payload, mss);
    }
    mana_segmenter_init(&segmenter, &send->packet, mss, step);
    while (mana_segmenter_next(&segmenter, &segment)) {
        tx_transmit(core, port, &segment, true, mss);
        mana_scheduler_spend(core, 0);
    }
}

static uint16_t vlan_tci(uint64_t long_oob)
{
    return FIELD_EX64(long_oob, MANA_TX_LONG, PCP) << 13 |
           FIELD_EX64(long_oob, MANA_TX_LONG, DEI) << 12 |
           FIELD_EX64(long_oob, MANA_TX_LONG, VLAN_ID);
}

/* Returns the type of the completion. */
static uint32_t tx_process_wqe(ManaCore *core, Send *send)
{
    const ManaWqe *wqe = &send->wqe;
    size_t mss = FIELD_EX64(wqe->header, MANA_WQE, DATA_UNIT);
    uint8_t *frame = core->ethernet->tx_buffer + MANA_VLAN_TAG_SIZE;
    ManaPacket *packet = &send->packet;
    uint32_t result;

    result = check_queue(core, send);
    if (result == MANA_CQE_TX_OK) {
        result = check_length(core, send, wqe->length, send->is_lso ?
                              MANA_LSO_MAX : longest_frame(core));
    }
    if (result != MANA_CQE_TX_OK) {
        return result;
    }
    if (mana_wqe_dma(core, send->queue->wq, wqe, MANA_READ, 0, frame,
                     wqe->length) != MANA_ACCESS_OK) {
        return MANA_CQE_TX_BAD_WQE;
    }
    mana_packet_parse(packet, frame, wqe->length);
    result = check_offloads(core, send);
    if (result == MANA_CQE_TX_OK && send->is_lso) {
        result = check_lso(core, send, mss);
    }
    if (result != MANA_CQE_TX_OK) {
        return result;
    }

    if (FIELD_EX64(send->long_oob, MANA_TX_LONG, INSERT_VLAN)) {
        mana_packet_insert_vlan(packet, vlan_tci(send->long_oob));
    }
    if (send->is_lso) {
        tx_transmit_lso(core, send, mss);
        return MANA_CQE_TX_OK;
    }
    if (FIELD_EX64(send->oob, MANA_TX, IP_CSUM) && packet->ip_version == 4) {
        mana_packet_set_ip_checksum(packet);
    }
    tx_transmit(core, send->queue->port, packet,
                send->oob & (R_MANA_TX_TCP_CSUM_MASK | R_MANA_TX_UDP_CSUM_MASK),
                0);
    return MANA_CQE_TX_OK;
}

/* What the driver will read, once mana_cq_post() has applied @fault */
static uint32_t type_as_posted(ManaTxCompletion copy, const ManaFault *fault)
{
    mana_fault_set_field(fault, &copy, sizeof(copy));
    return FIELD_EX32(le32_to_cpu(copy.header), MANA_ETH_CQE, TYPE);
}

static void tx_complete(ManaCore *core, ManaWqObject *queue, uint32_t type,
                        bool suppress)
{
    const ManaFault *fault =
        mana_fault_hit(core, MANA_POINT_TX_COMPLETION, queue->wq_id);
    ManaTxCompletion completion = { 0 };
    uint64_t *stats = queue->port->stats;

    stats[MANA_STAT_TX_TOO_LONG] += type == MANA_CQE_TX_TOO_LONG;
    stats[MANA_STAT_TX_BAD_OOB] += type == MANA_CQE_TX_BAD_OOB;
    stats[MANA_STAT_TX_BAD_WQE] += type == MANA_CQE_TX_BAD_WQE;
    if (type == MANA_CQE_TX_BAD_WQE) {
        mana_wq_disable(core, queue->wq, NULL);
    }

    if (mana_fault_does(fault, MANA_ACTION_SET_TYPE)) {
        type = fault->value;
    } else if (mana_fault_does(fault, MANA_ACTION_WITHHOLD)) {
        mana_cq_withhold(core, queue->cq, fault->ms);
    }
    if (suppress && type == MANA_CQE_TX_OK) {
        return;
    }
    completion.header = mana_eth_cqe_header(type);
    completion.wqe_offset = cpu_to_le32(
        FIELD_DP32(0, MANA_TX_CQE, WQE_UNITS,
                   mana_wq_head(queue->wq) / MANA_WQE_UNIT));
    if (type_as_posted(completion, fault) == MANA_CQE_TX_BAD_WQE &&
        !queue->wq->disabled) {
        mana_wq_disable(core, queue->wq, fault);
    }
    mana_cq_post(core, queue->cq, &queue->wq->ring, &completion,
                 sizeof(completion), fault);
}

/* Each WQE books its own time under the clamp, which keeps queues fair. */
static void tx_admit(ManaCore *core, ManaWqObject *queue, const ManaWqe *wqe)
{
    const ManaFault *fault =
        mana_fault_hit(core, MANA_POINT_TX_WQE, queue->wq_id);
    ManaVport *vport = &queue->port->vport;

    queue->admitted = true;
    queue->not_before = 0;
    if (vport->clamp_mbps) {
        uint64_t bits = MIN(wqe->length, MANA_LSO_MAX) * BITS_PER_BYTE;

        queue->not_before = MAX(vport->clamp_free_at, core->now);
        vport->clamp_free_at = queue->not_before +
            DIV_ROUND_UP(bits * core->config.clock_mhz, vport->clamp_mbps);
    }
    if (mana_fault_does(fault, MANA_ACTION_STALL) && !fault->ms) {
        mana_wq_disable(core, queue->wq, fault);
    } else if (mana_fault_does(fault, MANA_ACTION_STALL)) {
        queue->not_before = core->clock +
                            mana_ns_to_cycles(core, fault->ms * 1000000ULL);
    }
}

/* False if the queue has to wait */
static bool tx_send_next(ManaCore *core, ManaWqObject *queue)
{
    QEMU_UNINITIALIZED Send send;
    ManaWq *sq = queue->wq;

    mana_job_begin(core, sq->flow);
    if (!mana_wq_fetch(core, sq, mana_wq_head(sq), &send.wqe)) {
        tx_complete(core, queue, MANA_CQE_TX_BAD_WQE, false);
        return false;
    }
    if (!queue->admitted) {
        tx_admit(core, queue, &send.wqe);
    }
    if (sq->disabled) {
        return false;
    }
    if (queue->not_before > core->now) {
        mana_event_at(core, &sq->work, queue->not_before);
        return false;
    }

    send.queue = queue;
    send.oob = ldq_le_p(send.wqe.oob);
    send.long_oob = FIELD_EX64(send.oob, MANA_TX, FORMAT) ==
                    MANA_TX_FORMAT_LONG ? ldq_le_p(send.wqe.oob + 8) : 0;
    send.is_lso = FIELD_EX64(send.wqe.header, MANA_WQE, OOB_IN_SGL);
    mana_batch_note_send(core, sq, queue->cq, send.is_lso,
                         queue->port->received.frames, &queue->answers);
    tx_complete(core, queue, tx_process_wqe(core, &send),
                FIELD_EX64(send.oob, MANA_TX, NO_CQE));
    sq->ring.head += send.wqe.size;
    queue->admitted = false;
    mana_scheduler_spend(core, MIN(send.wqe.length, MANA_LSO_MAX));
    return true;
}

void mana_eth_tx_work(ManaCore *core, ManaEvent *event)
{
    ManaWq *sq = mana_wq_from_event(event);
    ManaWqObject *queue = sq->owner;
    unsigned quota = core->config.timing ? 1 : WQES_PER_TURN;

    for (unsigned sent = 0; !mana_wq_is_empty(sq) && !sq->disabled; sent++) {
        if ((sent >= quota || mana_scheduler_is_spent(&core->scheduler)) &&
            !mana_event_keeps_turn(core, event)) {
            return;
        }
        if (!mana_port_can_send(core, queue->port, event) ||
            !tx_send_next(core, queue)) {
            return;
        }
    }
}
