/*
 * MANA: handing doorbells and frames to the RDMA engines
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "net/eth.h"
#include "hw/net/mana/base/core.h"
#include "hw/net/mana/rdma/qp.h"
#include "hw/net/mana/rdma/rnic.h"
#include "hw/net/mana/trace.h"

const bool mana_rdma_is_built = true;

void mana_rdma_init(ManaCore *core)
{
    core->tables[MANA_ADAPTER].free_object = mana_adapter_free;
}

/*
 * Each queue may wait for the other. A fetch of the MMQ's takes room in the
 * pipeline, so an SQ that only ever came after it would ask again for ever.
 */
static void serve_both(ManaCore *core, ManaQp *qp, bool is_sq_due)
{
    uint32_t head = mana_wq_head(qp->mmq);

    if (is_sq_due) {
        mana_requester_send(core, qp);
    }
    mana_mmq_serve(core, qp);
    if (mana_wq_head(qp->mmq) != head) {
        mana_requester_send(core, qp);
    }
}

static void qp_work(ManaCore *core, ManaEvent *event)
{
    ManaQp *qp = mana_wq_from_event(event)->owner;

    if (mana_qp_is_datagram(qp)) {
        mana_datagram_send(core, qp);
    } else if (qp->state == MANA_QP_ERROR) {
        mana_qp_drain(core, qp);
    } else if (qp->mmq && !mana_wq_is_empty(qp->mmq)) {
        serve_both(core, qp, event == &qp->sq->work);
    } else {
        mana_requester_send(core, qp);
    }
}

bool mana_rnic_start_qp(ManaCore *core, ManaQp *qp)
{
    if (!mana_qp_link(core, qp, qp_work)) {
        return false;
    }
    mana_event_attach(core, &qp->requester.timer, mana_requester_timeout);
    mana_event_attach(core, &qp->responder.respond, mana_responder_respond);
    if (qp->read_rq) {
        qp->read_rq->arm_psn = mana_requester_arm;
    }
    return true;
}

bool mana_rdma_restore_qp(ManaCore *core, ManaObject *object)
{
    ManaQp *qp = container_of(object, ManaQp, object);

    return mana_qp_is_valid(qp) && mana_rnic_start_qp(core, qp);
}

bool mana_rdma_kill_qps(ManaCore *core, uint64_t qpn)
{
    bool found = false;

    MANA_FOREACH(ManaQp, qp, core, MANA_QP) {
        if ((!qpn || qpn == mana_qpn(qp)) && !mana_qp_is_datagram(qp) &&
            (qp->state == MANA_QP_RTR || qp->state == MANA_QP_RTS)) {
            mana_qp_fail(core, qp, MANA_ERROR_NONE, MANA_ERROR_NONE);
            found = true;
        }
    }
    return found;
}

static bool qp_accepts(const ManaQp *qp, const ManaPath *path,
                       const ManaRocePacket *packet)
{
    const ManaPath *ours = &qp->attributes.path;

    return (qp->state == MANA_QP_RTR || qp->state == MANA_QP_RTS) &&
           packet->service == mana_qp_service(qp) &&
           (mana_qp_is_datagram(qp) ||
            (mana_ip_equal(&path->source, &ours->destination) &&
             mana_ip_equal(&path->destination, &ours->source)));
}

static void dispatch_packet(ManaCore *core, const ManaPath *path,
                            uint8_t *frame, size_t length, bool is_from_wire)
{
    ManaRocePacket packet;
    ManaQp *qp;

    /* After a reset request, the driver may have freed every buffer. */
    if (core->channel_state != MANA_CHANNEL_UP ||
        !mana_roce_parse(frame, length, is_from_wire, &packet)) {
        return;
    }
    trace_mana_roce_receive(packet.qpn, packet.flags, packet.psn,
                            packet.length);
    core->rnic->stats[MANA_RDMA_RX_PACKETS]++;
    core->rnic->stats[MANA_RDMA_RX_BYTES] += length;
    qp = packet.qpn == MANA_GSI_QPN ?
         mana_qp_find_gsi(core, path->destination_mac) :
         mana_qp_find(core, packet.qpn);
    if (!qp || !qp_accepts(qp, path, &packet)) {
        return;
    }
    if (mana_qp_is_datagram(qp)) {
        mana_datagram_receive(core, qp, frame, &packet);
    } else if (!(packet.flags & (MANA_ROCE_ACK | MANA_ROCE_READ_RESPONSE))) {
        mana_responder_receive(core, qp, &packet);
    } else if (qp->type == MANA_QP_RC && qp->state == MANA_QP_RTS) {
        mana_requester_receive(core, qp, &packet);
    }
}

bool mana_rdma_receive(ManaCore *core, ManaPort *port, uint8_t *frame,
                       size_t length)
{
    const ManaAdapter *adapter;
    ManaPath path;

    if (!mana_roce_recognise(frame, length, &path) ||
        memcmp(path.destination_mac, port->mac, ETH_ALEN)) {
        return false;
    }
    adapter = mana_adapter(core);
    if (!adapter || !mana_adapter_is_target(adapter, &path)) {
        return false;
    }
    dispatch_packet(core, &path, frame, length, true);
    return true;
}

static void deliver_loopback(ManaCore *core, ManaEvent *event)
{
    ManaAdapter *adapter = container_of(event, ManaAdapter, loopback.event);
    ManaItem *item;
    ManaPath path;

    while ((item = mana_delay_peek(core, &adapter->loopback))) {
        mana_job_begin(core, item->tag);
        mana_job_use(core, MANA_STAGE_RECEIVE);
        if (item->length >= ETH_HLEN &&
            mana_roce_recognise(item->data, item->length, &path)) {
            dispatch_packet(core, &path, item->data, item->length, false);
        }
        mana_scheduler_spend(core, item->length);
        mana_fifo_pop(&adapter->loopback.fifo);
    }
}

void mana_rnic_start_adapter(ManaCore *core, ManaAdapter *adapter)
{
    mana_event_attach(core, &adapter->loopback.event, deliver_loopback);
    mana_event_attach(core, &adapter->held.event, mana_wire_release_held);
}

bool mana_rdma_restore_adapter(ManaCore *core, ManaObject *object)
{
    ManaAdapter *adapter = container_of(object, ManaAdapter, object);

    mana_rnic_start_adapter(core, adapter);
    return mana_adapter_link(core, adapter);
}
