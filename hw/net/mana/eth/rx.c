/*
 * MANA: receiving Ethernet frames
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "net/eth.h"
#include "hw/net/mana/base/core.h"
#include "hw/net/mana/port/packet.h"
#include "hw/net/mana/eth/ethernet.h"
#include "hw/net/mana/eth/wq_object.h"

/*
 * An emulated guest is far slower than its wire, so a frame waits this long
 * for a buffer. It cannot wait for ever: it holds up the whole port.
 */
#define BUFFER_WAIT_NS 50000000

static void rx_post_cqe(ManaCore *core, ManaWqObject *queue, uint32_t type,
                        ManaRxCompletion *completion, const ManaFault *fault)
{
    completion->header = mana_eth_cqe_header(type);
    mana_cq_post(core, queue->cq, &queue->wq->ring, completion,
                 sizeof(*completion), fault);
}

/* Unused entries stay zero, which is what ends the list for DPDK. */
static void rx_post_batch(ManaCore *core, ManaWqObject *queue, uint32_t type)
{
    ManaRxBatch *batch = &queue->batch;
    const ManaFault *fault =
        mana_fault_hit(core, MANA_POINT_RX_COMPLETION, queue->wq_id);
    ManaRxCompletion completion = {
        .flags = cpu_to_le32(batch->flags),
        .wqe_offset = cpu_to_le32(batch->position),
    };

    if (mana_fault_does(fault, MANA_ACTION_SET_LENGTH)) {
        batch->lengths[0] = fault->value;
    } else if (mana_fault_does(fault, MANA_ACTION_WITHHOLD)) {
        mana_cq_withhold(core, queue->cq, fault->ms);
    }
    for (unsigned i = 0; i < batch->count; i++) {
        uint16_t length = cpu_to_le16(MIN(batch->lengths[i], UINT16_MAX));
        uint32_t hash = cpu_to_le32(batch->hashes[i]);

        if (type != MANA_CQE_RX_COALESCED_8) {
            completion.single[i].length = length;
            completion.single[i].hash = hash;
        } else if (i % 2) {
            completion.pair[i / 2].length[1] = length;
            completion.pair[i / 2].second_hash = hash;
        } else {
            completion.pair[i / 2].length[0] = length;
            completion.pair[i / 2].first_hash = hash;
        }
    }
    batch->count = 0;
    mana_event_cancel(core, &batch->flush);
    rx_post_cqe(core, queue,
                mana_fault_does(fault, MANA_ACTION_SET_TYPE) ? fault->value :
                                                               type,
                &completion, fault);
}

void mana_eth_rx_flush(ManaCore *core, ManaEvent *event)
{
    ManaWqObject *queue = container_of(event, ManaWqObject, batch.flush);
    const ManaRxBatch *batch = &queue->batch;

    if (batch->count) {
        rx_post_batch(core, queue,
                      batch->count == 1 ? MANA_CQE_RX_OK :
                      batch->limit > 4 ? MANA_CQE_RX_COALESCED_8 :
                                         MANA_CQE_RX_COALESCED_4);
    }
}

/* Frames share a CQE only if they share its flags. */
static void rx_complete(ManaCore *core, ManaWqObject *queue, uint32_t flags,
                        uint32_t length, uint32_t hash, bool is_truncated)
{
    ManaRxBatch *batch = &queue->batch;
    uint32_t limit = MAX(1, MIN(queue->port->vport.coalesce,
                                MANA_COALESCE_MAX));

    if (is_truncated || batch->flags != flags || batch->limit != limit) {
        mana_eth_rx_flush(core, &batch->flush);
    }
    if (!batch->count) {
        batch->flags = flags;
        batch->limit = limit;
        batch->position = mana_wq_head(queue->wq);
    }
    batch->lengths[batch->count] = length;
    batch->hashes[batch->count++] = hash;

    if (is_truncated) {
        rx_post_batch(core, queue, MANA_CQE_RX_TRUNCATED);
    } else if (batch->count == limit) {
        mana_eth_rx_flush(core, &batch->flush);
    } else if (batch->count == 1) {
        mana_event_after(core, &batch->flush, MANA_COALESCE_HOLD_NS);
    }
}

void mana_eth_rx_fence(ManaCore *core, ManaWqObject *queue)
{
    const ManaWq *rq = queue->wq;
    uint32_t unposted = (rq->ring.size - (rq->tail - mana_wq_head(rq))) /
                        MANA_WQE_UNIT;
    const ManaRing *cq = &queue->cq->notifier.ring;
    ManaRxCompletion completion = { 0 };

    mana_eth_rx_flush(core, &queue->batch.flush);
    /* The driver posts a buffer again once it has read its completion. */
    if (unposted >= cq->size / MANA_CQE_SIZE && cq->head >= cq->size) {
        mana_report(core, MANA_RULE_FENCE_CQ_FULL,
                    MANA_FIELDS({ "id", queue->wq_id },
                                { "entries", cq->size / MANA_CQE_SIZE }),
                    "rq %u was fenced while all %u entries of its CQ may be "
                    "unread, where a spare one was due", queue->wq_id,
                    cq->size / MANA_CQE_SIZE);
    }
    rx_post_cqe(core, queue, MANA_CQE_RX_FENCE, &completion, NULL);
    mana_cq_release(core, queue->cq);
}

/* Buffers have arrived on an RQ that had none. */
void mana_eth_rx_work(ManaCore *core, ManaEvent *event)
{
    ManaWqObject *queue = mana_wq_from_event(event)->owner;

    queue->wq->wants_doorbell = false;
    mana_event_soon(core, &queue->port->rx.event);
}

static bool wait_for_buffer(ManaCore *core, ManaWqObject *queue)
{
    uint64_t clock = core->clock;

    /* Before its first buffer, a queue is still being set up. */
    if (queue->starved || !queue->wq->ring.head) {
        return false;
    }
    if (!queue->wait_until) {
        queue->wait_until = clock + mana_ns_to_cycles(core, BUFFER_WAIT_NS);
    }
    if (clock >= queue->wait_until) {
        queue->starved = true;
        return false;
    }
    queue->wq->wants_doorbell = true;
    mana_event_at(core, &queue->port->rx.event, queue->wait_until);
    return true;
}

static bool is_for_port(const ManaPort *port, const uint8_t *frame)
{
    return is_multicast_ether_addr(frame) ||
           (!port->vport.is_with_guest &&
            !memcmp(frame, port->mac, ETH_ALEN)) ||
           (port->vport.filter_registered &&
            !memcmp(frame, port->vport.filter_mac, ETH_ALEN));
}

static ManaWqObject *rx_steer(ManaCore *core, const ManaVport *vport,
                              const ManaPacket *packet, uint32_t *flags,
                              uint32_t *hash)
{
    uint64_t handle = vport->default_rq;
    ManaWqObject *queue;

    if (vport->rss_enabled && vport->table_entries) {
        uint32_t type = mana_packet_hash(packet, vport->hash_types, vport->key,
                                         hash);

        if (type) {
            *flags = FIELD_DP32(*flags, MANA_RX, HASH_TYPE, type);
            handle = vport->table[*hash & (vport->table_entries - 1)];
        }
    }
    queue = mana_object_find_handle(core, MANA_WQ_OBJECT, handle);
    return queue && !queue->is_sq && !queue->wq->disabled ? queue : NULL;
}

/* Stripping has no switch. Returns the flags that report the tag. */
static uint32_t strip_vlan(uint8_t **frame, size_t *length)
{
    const uint8_t *tag = *frame + 2 * ETH_ALEN;
    uint32_t flags;

    if (lduw_be_p(tag) != ETH_P_VLAN ||
        *length < ETH_HLEN + MANA_VLAN_TAG_SIZE) {
        return 0;
    }
    flags = FIELD_DP32(R_MANA_RX_VLAN_MASK, MANA_RX, VLAN_ID,
                       lduw_be_p(tag + 2) & VLAN_VID_MASK);
    *frame = memmove(*frame + MANA_VLAN_TAG_SIZE, *frame, 2 * ETH_ALEN);
    *length -= MANA_VLAN_TAG_SIZE;
    return flags;
}

static void fill_buffer(ManaCore *core, ManaWqObject *queue, uint8_t *frame,
                        size_t length, uint32_t flags, uint32_t hash)
{
    ManaPort *port = queue->port;
    QEMU_UNINITIALIZED ManaWqe wqe;
    ManaWq *rq = queue->wq;
    bool is_whole;

    if (!mana_wq_fetch(core, rq, mana_wq_head(rq), &wqe)) {
        mana_wq_disable(core, rq, NULL);
        port->received.drops++;
        return;
    }
    flags |= strip_vlan(&frame, &length);
    /* The one failure that drivers know of also stands for a bad buffer. */
    is_whole = mana_wqe_dma(core, rq, &wqe, MANA_WRITE, 0, frame,
                            MIN(length, wqe.length)) == MANA_ACCESS_OK &&
               length <= wqe.length;
    if (is_whole) {
        mana_port_count(port, MANA_STAT_RX_BYTES, NULL, frame, length);
    } else {
        port->received.drops++;
        port->rx_truncated += length > wqe.length;
    }
    rx_complete(core, queue, flags, MIN(length, wqe.length), hash, !is_whole);
    rq->ring.head += wqe.size;
}

bool mana_eth_rx(ManaCore *core, ManaPort *port, uint8_t *frame, size_t length)
{
    uint32_t flags = 0, hash = 0;
    ManaWqObject *queue = NULL;
    ManaPacket packet;

    if (!is_for_port(port, frame)) {
        return true;
    }
    if (length > mana_firmware_max_frame(&core->config) + MANA_VLAN_TAG_SIZE) {
        port->received.drops++;
        return true;
    }
    if (port->vport.rx_enabled) {
        mana_packet_parse(&packet, frame, length);
        queue = rx_steer(core, &port->vport, &packet, &flags, &hash);
    }
    if (!queue) {
        port->stats[MANA_STAT_RX_DISABLED]++;
        return true;
    }
    if (mana_wq_is_empty(queue->wq)) {
        if (wait_for_buffer(core, queue)) {
            return false;
        }
        port->stats[MANA_STAT_RX_NO_WQE]++;
        return true;
    }
    queue->starved = false;
    queue->wait_until = 0;
    fill_buffer(core, queue, frame, length, flags | mana_packet_verify(&packet),
                hash);
    return true;
}

void mana_eth_stop_receiving(ManaCore *core)
{
    for (unsigned i = 0; i < core->config.ports; i++) {
        core->ports[i].vport.rx_enabled = false;
    }
    MANA_FOREACH(ManaWqObject, queue, core, MANA_WQ_OBJECT) {
        mana_eth_rx_flush(core, &queue->batch.flush);
    }
}
