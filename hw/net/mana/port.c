/*
 * MANA: a port, between its wire and the functions that share it
 *
 * Received frames wait in a buffer. That way no backend re-enters the core
 * while it is sending, and a burst shares one interrupt.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "net/eth.h"
#include "core.h"
#include "trace.h"

#define RX_BUFFER_BYTES (512 * KiB)

/* A cable never pushes back for good, and drivers wait for every send. */
#define TX_PATIENCE_NS  2000000000

static void emit(ManaCore *core, ManaPort *port,
                 const struct virtio_net_hdr *offload, const uint8_t *frame,
                 size_t length)
{
    static const struct virtio_net_hdr no_offload;

    if (!mana_host_send(core, port->index, offload ?: &no_offload, frame,
                        length)) {
        port->tx_paused = true;
        port->paused_in_turn = core->scheduler.turn;
    }
}

void mana_port_emit_delayed(ManaCore *core, ManaEvent *event)
{
    ManaWireTiming *wire = container_of(event, ManaWireTiming, frames.event);
    const ManaItem *item;

    while ((item = mana_delay_peek(core, &wire->frames))) {
        emit(core, &core->ports[wire - core->timing.wires], NULL, item->data,
             item->length);
        mana_fifo_pop(&wire->frames.fifo);
    }
}

void mana_port_send(ManaCore *core, ManaPort *port,
                    const struct virtio_net_hdr *offload, const uint8_t *frame,
                    size_t length)
{
    uint8_t padded[ETH_ZLEN];
    size_t padded_length = sizeof(padded);
    uint64_t frames = 1, repeated = 0;

    if (eth_pad_short_frame(padded, &padded_length, frame, length)) {
        frame = padded;
        length = padded_length;
    }
    if (offload && offload->gso_size) {
        frames = DIV_ROUND_UP(length - offload->hdr_len, offload->gso_size);
        repeated = (frames - 1) * offload->hdr_len;
    }
    if (port->link_down || port->tx_given_up) {
        port->sent.drops += frames;
        return;
    }
    trace_mana_port_send(port->index, length);
    port->sent.frames += frames;
    port->sent.bytes += length + repeated;
    if (core->config.timing) {
        mana_delay_push(core, &core->timing.wires[port->index].frames,
                        mana_job_cross_wire(core, port->index,
                                            MANA_STAGE_WIRE_TX, length),
                        0, frame, length);
    } else {
        emit(core, port, offload, frame, length);
    }
}

void mana_port_resume_tx(ManaCore *core, ManaPort *port)
{
    port->tx_paused = port->tx_given_up = false;
    mana_event_cancel(core, &port->give_up);
    mana_event_unpark(core, port->index);
}

static void give_up(ManaCore *core, ManaEvent *event)
{
    ManaPort *port = container_of(event, ManaPort, give_up);

    mana_port_resume_tx(core, port);
    port->tx_given_up = true;
}

bool mana_port_can_send(ManaCore *core, ManaPort *port, ManaEvent *retry)
{
    if (!port->tx_paused) {
        return mana_pipeline_has_room(core, port->index, retry);
    }
    if (!mana_event_pending(&port->give_up)) {
        mana_event_attach(core, &port->give_up, give_up);
        mana_event_after(core, &port->give_up, TX_PATIENCE_NS);
    }
    /* The sender that took the last room lets the others line up first. */
    if (port->paused_in_turn == core->scheduler.turn) {
        mana_event_soon(core, retry);
    } else {
        mana_event_park(core, retry, port->index);
    }
    return false;
}

bool mana_port_receive(ManaCore *core, ManaPort *port, const uint8_t *frame,
                       size_t length)
{
    ManaItem *item;

    if (port->link_down || length < ETH_HLEN || length > MANA_ITEM_MAX) {
        port->received.drops++;
        return true;
    }
    if (port->rx.bytes >= RX_BUFFER_BYTES) {
        port->rx_refused = true;
        return false;
    }
    trace_mana_port_receive(port->index, length);
    port->received.frames++;
    port->received.bytes += length;
    item = mana_fifo_push(&port->rx, frame, length);
    item->tag = mana_flow_new(core);
    item->due = mana_job_cross_wire(core, port->index, MANA_STAGE_WIRE_RX,
                                    length);
    /* Behind other frames, delivery is under way or waits for a buffer. */
    if (item == mana_fifo_peek(&port->rx)) {
        mana_event_at(core, &port->deliver, item->due);
    }
    return true;
}

static void resume_rx(ManaCore *core, ManaPort *port)
{
    if (port->rx_refused && port->rx.bytes < RX_BUFFER_BYTES / 2) {
        port->rx_refused = false;
        mana_host_resume_rx(core, port->index);
    }
}

void mana_port_release(ManaCore *core, ManaPort *port)
{
    mana_fifo_pop(&port->rx);
    resume_rx(core, port);
}

/* After the total come frames and bytes for unicast, broadcast, multicast. */
void mana_port_count(ManaPort *port, ManaStat first, const uint8_t *frame,
                     uint64_t frames, uint64_t bytes)
{
    unsigned pair = first + (is_broadcast_ether_addr(frame) ? 3 :
                             is_multicast_ether_addr(frame) ? 5 : 1);

    port->stats[first] += bytes;
    port->stats[pair] += frames;
    port->stats[pair + 1] += bytes;
}

void mana_port_reset(ManaCore *core, ManaPort *port)
{
    port->vport = (ManaVport) { 0 };
    port->deliver = (ManaEvent) { 0 };
    mana_fifo_clear(&port->rx);
    resume_rx(core, port);
}

static bool table_is_valid(void *opaque, int version)
{
    const ManaVport *vport = opaque;

    return vport->table_entries <= MANA_RSS_TABLE_MAX;
}

static const VMStateDescription vmstate_mana_vport = {
    .name = "mana/vport",
    .version_id = 1,
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(configured, ManaVport),
        VMSTATE_UINT64(domain, ManaVport),
        VMSTATE_UINT32(page, ManaVport),
        VMSTATE_BOOL(rx_enabled, ManaVport),
        VMSTATE_BOOL(rss_enabled, ManaVport),
        VMSTATE_UINT32(hash_types, ManaVport),
        VMSTATE_UINT32(coalesce, ManaVport),
        VMSTATE_UINT64(default_rq, ManaVport),
        VMSTATE_BUFFER(key, ManaVport),
        VMSTATE_UINT32(table_entries, ManaVport),
        VMSTATE_VALIDATE("table size", table_is_valid),
        VMSTATE_UINT64_ARRAY(table, ManaVport, MANA_RSS_TABLE_MAX),
        VMSTATE_UINT32(clamp_mbps, ManaVport),
        VMSTATE_UINT64(clamp_free_at, ManaVport),
        VMSTATE_BOOL(hw_port_registered, ManaVport),
        VMSTATE_BOOL(filter_registered, ManaVport),
        VMSTATE_BUFFER(filter_mac, ManaVport),
        VMSTATE_END_OF_LIST()
    },
};

const VMStateDescription vmstate_mana_port = {
    .name = "mana/port",
    .version_id = 1,
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(mac, ManaPort),
        VMSTATE_BOOL(link_down, ManaPort),
        VMSTATE_MANA_FIFO(rx, ManaPort),
        VMSTATE_MANA_EVENT(deliver, ManaPort),
        VMSTATE_STRUCT(vport, ManaPort, 1, vmstate_mana_vport, ManaVport),
        VMSTATE_UINT64_ARRAY(stats, ManaPort, MANA_STATS),
        VMSTATE_UINT64(received.frames, ManaPort),
        VMSTATE_UINT64(received.bytes, ManaPort),
        VMSTATE_UINT64(received.drops, ManaPort),
        VMSTATE_UINT64(sent.frames, ManaPort),
        VMSTATE_UINT64(sent.bytes, ManaPort),
        VMSTATE_UINT64(sent.drops, ManaPort),
        VMSTATE_END_OF_LIST()
    },
};
