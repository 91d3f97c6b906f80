/*
 * MANA: the responder of a connected queue pair (RC and UC)
 *
 * Nothing is sent while a request is handled. Answers queue up, so that they
 * keep their order and one ACK covers a burst.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/atomic.h"
#include "qemu/bswap.h"
#include "hw/net/mana/base/core.h"
#include "hw/net/mana/rdma/qp.h"
#include "hw/net/mana/rdma/rnic.h"

#define OPERATIONS (MANA_ROCE_SEND | MANA_ROCE_WRITE | MANA_ROCE_READ)

static void answer_request(ManaCore *core, ManaQp *qp, uint8_t syndrome)
{
    ManaResponder *responder = &qp->responder;

    if (qp->type == MANA_QP_RC) {
        responder->syndrome = syndrome;
        responder->is_waiting |= syndrome != MANA_SYNDROME_ACK;
        mana_event_soon(core, &responder->respond);
    }
}

/* UC drops a peer's bad message, and only fails over a bad receive. */
static bool reject_request(ManaCore *core, ManaQp *qp, uint8_t syndrome,
                           ManaRdmaError error)
{
    bool is_local = syndrome == MANA_SYNDROME_OPERATION ||
                    error == MANA_ERROR_MESSAGE_TOO_LONG;

    qp->responder.operation = 0;
    if (qp->type == MANA_QP_RC) {
        qp->responder.fatal_error = error;
        answer_request(core, qp, syndrome);
    } else if (is_local) {
        mana_qp_fail(core, qp, MANA_ERROR_NONE, error);
    }
    return false;
}

static bool reject_access(ManaCore *core, ManaQp *qp, ManaAccessResult result)
{
    core->rnic->stats[MANA_RDMA_REMOTE_ACCESS_ERRORS]++;
    return reject_request(core, qp, MANA_SYNDROME_ACCESS,
                          result == MANA_ACCESS_BAD_KEY ? MANA_ERROR_RKEY :
                          result == MANA_ACCESS_NO_RIGHTS ?
                          MANA_ERROR_RKEY_RIGHTS : MANA_ERROR_RKEY_RANGE);
}

static bool check_remote(ManaCore *core, ManaQp *qp, const ManaSge *range,
                         uint32_t right)
{
    bool is_read = right == MANA_ACCESS_REMOTE_READ;
    ManaAccessResult result;

    if (!(qp->attributes.access & (is_read ? MANA_QP_ACCESS_REMOTE_READ :
                                             MANA_QP_ACCESS_REMOTE_WRITE))) {
        mana_report(core, MANA_RULE_REMOTE_ACCESS,
                    MANA_FIELDS({ "qpn", mana_qpn(qp) }, { "key", range->key },
                                { "address", range->address }),
                    "a remote %s came for qp %u, whose access flags do not "
                    "allow one", is_read ? "read" : "write", mana_qpn(qp));
    } else if (is_read && qp->attributes.refuses_reads) {
        core->rnic->stats[MANA_RDMA_EXCESS_READS]++;
        mana_report(core, MANA_RULE_READ_LIMIT,
                    MANA_FIELDS({ "qpn", mana_qpn(qp) }),
                    "a READ came for qp %u, whose max_dest_rd_atomic is 0",
                    mana_qpn(qp));
    } else if (range->length <= MANA_MAX_MESSAGE) {
        result = mana_key_check(core, qp->rq->domain, range, right);
        return result == MANA_ACCESS_OK || reject_access(core, qp, result);
    }
    return reject_request(core, qp, MANA_SYNDROME_INVALID,
                          MANA_ERROR_BAD_REQUEST);
}

static bool fetch_receive(ManaCore *core, ManaQp *qp, ManaWqe *wqe)
{
    if (mana_wq_is_empty(qp->rq)) {
        core->rnic->stats[MANA_RDMA_RNR_NAKS_SENT] += qp->type == MANA_QP_RC;
        answer_request(core, qp, MANA_SYNDROME_RNR | qp->attributes.rnr_timer);
        return false;
    }
    if (!mana_wq_fetch(core, qp->rq, mana_wq_head(qp->rq), wqe)) {
        core->rnic->stats[MANA_RDMA_MALFORMED_RECEIVES]++;
        return reject_request(core, qp, MANA_SYNDROME_OPERATION,
                              MANA_ERROR_RECEIVE_WQE);
    }
    return true;
}

static void complete_receive(ManaCore *core, ManaQp *qp, const ManaWqe *wqe,
                             const ManaRocePacket *packet, uint32_t type)
{
    const ManaRdmaCompletion completion = {
        .header = cpu_to_le32(type),
        .length = cpu_to_le32(qp->responder.received + packet->length),
        .psn = cpu_to_le32(packet->psn),
        .immediate = cpu_to_le32(packet->immediate),
        .receive_offset = cpu_to_le32(wqe->position),
    };

    qp->rq->ring.head += wqe->size;
    mana_qp_post_cqe(core, qp, qp->receive_cq, qp->rq, &completion);
}

static bool execute_send(ManaCore *core, ManaQp *qp,
                         const ManaRocePacket *packet)
{
    bool invalidates = packet->flags & MANA_ROCE_INVALIDATE;
    uint64_t offset = qp->responder.received;
    QEMU_UNINITIALIZED ManaWqe wqe;
    ManaAccessResult result;

    if (!fetch_receive(core, qp, &wqe)) {
        return false;
    }
    if (offset + packet->length > MIN(wqe.length, MANA_MAX_MESSAGE)) {
        core->rnic->stats[MANA_RDMA_RECEIVE_LENGTH_ERRORS]++;
        return reject_request(core, qp, MANA_SYNDROME_INVALID,
                              MANA_ERROR_MESSAGE_TOO_LONG);
    }
    result = mana_wqe_dma(core, qp->rq, &wqe, MANA_WRITE, offset,
                          packet->payload, packet->length);
    if (result != MANA_ACCESS_OK) {
        core->rnic->stats[MANA_RDMA_RECEIVE_QP_ERRORS]++;
        return reject_request(core, qp, MANA_SYNDROME_OPERATION,
                              mana_qp_local_error(result, MANA_WRITE));
    }
    if (invalidates &&
        !mana_mmq_invalidate_remotely(core, qp, packet->immediate)) {
        return reject_access(core, qp, MANA_ACCESS_BAD_KEY);
    }
    if (packet->flags & MANA_ROCE_LAST) {
        core->rnic->stats[MANA_RDMA_RX_SENDS]++;
        complete_receive(core, qp, &wqe, packet,
                         invalidates ? MANA_CQE_SEND_INVALIDATE :
                         packet->flags & MANA_ROCE_IMMEDIATE ?
                         MANA_CQE_SEND_IMM : MANA_CQE_SEND);
    }
    return true;
}

/* Programs poll on a WRITE's last byte, and memcpy() keeps no order. */
static ManaAccessResult write_payload(ManaCore *core, ManaQp *qp,
                                      const ManaRocePacket *packet)
{
    const ManaResponder *responder = &qp->responder;
    uint32_t late = (packet->flags & MANA_ROCE_LAST) && packet->length;
    ManaSge part = {
        .address = responder->target.address + responder->received,
        .key = responder->target.key,
        .length = packet->length - late,
    };
    ManaAccessResult result = mana_key_dma(core, qp->rq->domain, &part,
                                           MANA_ACCESS_REMOTE_WRITE,
                                           packet->payload);

    if (result != MANA_ACCESS_OK || !late) {
        return result;
    }
    /* Pairs with the barrier that such a program has after its poll */
    smp_wmb();
    part.address += part.length;
    part.length = late;
    return mana_key_dma(core, qp->rq->domain, &part, MANA_ACCESS_REMOTE_WRITE,
                        packet->payload + packet->length - late);
}

static bool execute_write(ManaCore *core, ManaQp *qp,
                          const ManaRocePacket *packet)
{
    ManaResponder *responder = &qp->responder;
    uint64_t end = responder->received + packet->length;
    bool has_immediate = packet->flags & MANA_ROCE_IMMEDIATE;
    QEMU_UNINITIALIZED ManaWqe wqe;
    ManaAccessResult result;

    if (packet->flags & MANA_ROCE_FIRST) {
        responder->target = (ManaSge) {
            packet->address, packet->rkey, packet->total_length
        };
        if (!check_remote(core, qp, &responder->target,
                          MANA_ACCESS_REMOTE_WRITE)) {
            return false;
        }
    }
    if (packet->flags & MANA_ROCE_LAST ? end != responder->target.length :
                                         end >= responder->target.length) {
        return reject_request(core, qp, MANA_SYNDROME_INVALID,
                              MANA_ERROR_PACKET_LENGTH);
    }
    if (has_immediate && !fetch_receive(core, qp, &wqe)) {
        return false;
    }
    result = write_payload(core, qp, packet);
    if (result != MANA_ACCESS_OK) {
        return reject_access(core, qp, result);
    }
    core->rnic->stats[MANA_RDMA_RX_WRITES] +=
        !!(packet->flags & MANA_ROCE_LAST);
    if (has_immediate) {
        complete_receive(core, qp, &wqe, packet, MANA_CQE_WRITE_IMM);
    }
    return true;
}

static void queue_read(ManaCore *core, ManaQp *qp, const ManaRocePacket *packet)
{
    ManaResponder *responder = &qp->responder;

    responder->reads[responder->read_count++] = (ManaReadJob) {
        .rest = { packet->address, packet->rkey, packet->total_length },
        .psn = packet->psn,
    };
    mana_event_soon(core, &responder->respond);
}

static bool execute_read(ManaCore *core, ManaQp *qp,
                         const ManaRocePacket *packet)
{
    const ManaSge range = {
        packet->address, packet->rkey, packet->total_length
    };

    if (qp->responder.read_count == MANA_MAX_READS) {
        core->rnic->stats[MANA_RDMA_EXCESS_READS]++;
        return reject_request(core, qp, MANA_SYNDROME_INVALID,
                              MANA_ERROR_BAD_REQUEST);
    }
    if (!check_remote(core, qp, &range, MANA_ACCESS_REMOTE_READ)) {
        return false;
    }
    core->rnic->stats[MANA_RDMA_RX_READS]++;
    queue_read(core, qp, packet);
    return true;
}

static bool execute_request(ManaCore *core, ManaQp *qp,
                            const ManaRocePacket *packet)
{
    ManaResponder *responder = &qp->responder;
    unsigned operation = packet->flags & OPERATIONS;
    bool is_first = packet->flags & MANA_ROCE_FIRST;

    if (!operation || responder->operation != (is_first ? 0 : operation) ||
        (operation == MANA_ROCE_READ && qp->type != MANA_QP_RC) ||
        ((packet->flags & MANA_ROCE_INVALIDATE) &&
         !mana_qp_has_extended_wqes(core, qp))) {
        return reject_request(core, qp, MANA_SYNDROME_INVALID,
                              MANA_ERROR_BAD_REQUEST);
    }
    if (packet->flags & MANA_ROCE_LAST ? packet->length > qp->attributes.mtu :
                                         packet->length != qp->attributes.mtu) {
        return reject_request(core, qp, MANA_SYNDROME_INVALID,
                              MANA_ERROR_PACKET_LENGTH);
    }
    if (is_first) {
        responder->received = 0;
    }
    return operation == MANA_ROCE_SEND ? execute_send(core, qp, packet) :
           operation == MANA_ROCE_WRITE ? execute_write(core, qp, packet) :
                                          execute_read(core, qp, packet);
}

/* The requester has gone back, and will ask again for what came after too. */
static void repeat_read(ManaCore *core, ManaQp *qp,
                        const ManaRocePacket *packet)
{
    ManaResponder *responder = &qp->responder;
    uint32_t kept = 0;

    core->rnic->stats[MANA_RDMA_DUPLICATE_READS]++;
    if (mana_qp_packets(qp, packet->total_length) >
        (uint32_t)mana_psn_diff(responder->expected, packet->psn)) {
        return;
    }
    for (; kept < responder->read_count; kept++) {
        const ManaReadJob *job = &responder->reads[kept];

        if (job->psn == packet->psn && !job->has_begun) {
            return;
        }
        if (mana_psn_diff(packet->psn, job->psn) <
            (int32_t)mana_qp_packets(qp, job->rest.length)) {
            break;
        }
    }
    if (kept < MANA_MAX_READS) {
        responder->read_count = kept;
        queue_read(core, qp, packet);
    }
}

/* Returns whether @packet is the one to execute now. */
static bool check_sequence(ManaCore *core, ManaQp *qp,
                           const ManaRocePacket *packet)
{
    ManaResponder *responder = &qp->responder;
    int32_t distance = mana_psn_diff(packet->psn, responder->expected);

    if (qp->type == MANA_QP_UC) {
        /* A loss costs the message under way; the next one starts afresh. */
        if (packet->flags & MANA_ROCE_FIRST) {
            responder->operation = 0;
            return true;
        }
        core->rnic->stats[MANA_RDMA_OUT_OF_SEQUENCE] += distance != 0;
        return distance == 0;
    }
    if (distance > 0 && !responder->is_waiting) {
        core->rnic->stats[MANA_RDMA_OUT_OF_SEQUENCE]++;
        answer_request(core, qp, MANA_SYNDROME_SEQUENCE);
    } else if (distance < 0 && (packet->flags & MANA_ROCE_READ)) {
        repeat_read(core, qp, packet);
    } else if (distance < 0) {
        core->rnic->stats[MANA_RDMA_DUPLICATE_REQUESTS]++;
        if (!responder->syndrome) {
            answer_request(core, qp, MANA_SYNDROME_ACK);
        }
    }
    return distance == 0;
}

void mana_responder_receive(ManaCore *core, ManaQp *qp,
                            const ManaRocePacket *packet)
{
    ManaResponder *responder = &qp->responder;
    bool is_read = packet->flags & MANA_ROCE_READ;

    if (responder->fatal_error || !check_sequence(core, qp, packet) ||
        !execute_request(core, qp, packet)) {
        return;
    }
    responder->expected = mana_psn_add(
        packet->psn, is_read ? mana_qp_packets(qp, packet->total_length) : 1);
    responder->received += packet->length;
    responder->is_waiting = false;
    responder->operation = packet->flags & OPERATIONS;
    if (packet->flags & MANA_ROCE_LAST) {
        responder->operation = 0;
        responder->msn = mana_psn_add(responder->msn, 1);
    }
    /* A READ's responses acknowledge it and all before it. */
    if (is_read) {
        responder->syndrome = 0;
    } else if (packet->wants_ack || responder->syndrome) {
        answer_request(core, qp, MANA_SYNDROME_ACK);
    }
}

static void send_read_response(ManaCore *core, ManaQp *qp)
{
    ManaResponder *responder = &qp->responder;
    ManaReadJob *job = &responder->reads[0];
    ManaSge part = job->rest;
    bool is_last = part.length <= qp->attributes.mtu;
    ManaRocePacket packet = {
        .flags = MANA_ROCE_READ_RESPONSE | (is_last ? MANA_ROCE_LAST : 0) |
                 (job->has_begun ? 0 : MANA_ROCE_FIRST),
        .qpn = qp->attributes.peer_qpn,
        .psn = job->psn,
        .syndrome = MANA_SYNDROME_ACK,
        .msn = responder->msn,
        .length = MIN(part.length, qp->attributes.mtu),
    };
    ManaAccessResult result = MANA_ACCESS_NO_RIGHTS;

    mana_wire_prepare(qp, &qp->attributes.path, &packet);

    /* Checked again: the MR may be gone, or a repeated READ name another. */
    part.length = packet.length;
    if ((qp->attributes.access & MANA_QP_ACCESS_REMOTE_READ) &&
        !qp->attributes.refuses_reads) {
        result = mana_key_dma(core, qp->rq->domain, &part,
                              MANA_ACCESS_REMOTE_READ, packet.payload);
    }
    if (result != MANA_ACCESS_OK) {
        responder->read_count = 0;
        responder->expected = job->psn;
        reject_access(core, qp, result);
        return;
    }
    mana_wire_send(core, qp, &qp->attributes.path, &packet);

    job->has_begun = true;
    job->psn = mana_psn_add(job->psn, 1);
    job->rest.address += part.length;
    job->rest.length -= part.length;
    if (is_last) {
        memmove(job, job + 1, --responder->read_count * sizeof(*job));
    }
}

static void send_acknowledgement(ManaCore *core, ManaQp *qp)
{
    ManaResponder *responder = &qp->responder;
    ManaRocePacket packet = {
        .flags = MANA_ROCE_ACK | MANA_ROCE_ONLY,
        .qpn = qp->attributes.peer_qpn,
        .psn = responder->expected - (responder->syndrome == MANA_SYNDROME_ACK),
        .syndrome = responder->syndrome,
        .msn = responder->msn,
    };

    responder->syndrome = 0;
    mana_wire_prepare(qp, &qp->attributes.path, &packet);
    mana_wire_send(core, qp, &qp->attributes.path, &packet);
    if (responder->fatal_error) {
        mana_qp_fail(core, qp, MANA_ERROR_NONE, responder->fatal_error);
    }
}

void mana_responder_respond(ManaCore *core, ManaEvent *event)
{
    ManaQp *qp = container_of(event, ManaQp, responder.respond);
    const ManaResponder *responder = &qp->responder;

    while ((responder->read_count || responder->syndrome) &&
           qp->state != MANA_QP_ERROR &&
           core->channel_state == MANA_CHANNEL_UP &&
           mana_wire_is_ready(core, qp, event)) {
        mana_job_continue(core);
        if (responder->read_count) {
            send_read_response(core, qp);
        } else {
            send_acknowledgement(core, qp);
        }
    }
}
