/*
 * MANA: the requester of a connected queue pair (RC and UC)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "hw/net/mana/base/core.h"
#include "hw/net/mana/rdma/qp.h"
#include "hw/net/mana/rdma/rnic.h"

/* Unacknowledged packets, and how often an ACK is asked for among them */
#define WINDOW          256
#define ACK_INTERVAL    64

#define TIMEOUT_UNIT_NS         4096ULL
#define RNR_RETRIES_UNLIMITED   7

#define LAST_PACKET_ONLY (MANA_ROCE_IMMEDIATE | MANA_ROCE_INVALIDATE)

typedef struct Request {
    ManaWqe wqe;
    uint32_t control;
    unsigned flags;         /* of its last packet, but for FIRST and LAST */
    bool is_extended;
    uint32_t immediate;
    ManaSge remote;         /* its length is the message's */
    uint32_t packets;
} Request;

static ManaRdmaError refuse_wqe(ManaCore *core, const ManaQp *qp,
                                const Request *request, ManaRdmaError error,
                                const char *field, uint64_t value, uint64_t due)
{
    mana_report(core, MANA_RULE_RDMA_WQE,
                MANA_FIELDS({ "qpn", mana_qpn(qp) },
                            { "position", request->wqe.position },
                            { field, value }),
                "a send WQE of qp %u has %s %" PRIu64 ", where %s%" PRIu64
                " was due", mana_qpn(qp), field, value,
                error == MANA_ERROR_SEND_FIELD || error == MANA_ERROR_SEND_MTU ?
                "" : "a legal one up to ", due);
    return error;
}

/* The fields that only repeat what the device knows already */
static ManaRdmaError check_echoes(ManaCore *core, const ManaQp *qp,
                                  const Request *request, uint32_t ssn)
{
    const ManaSendOob *oob = (const ManaSendOob *)request->wqe.oob;
    uint32_t mtu = FIELD_EX64(request->wqe.header, MANA_WQE, DATA_UNIT);
    uint32_t own_ssn = le32_to_cpu(oob->ssn) & MANA_PSN_MASK;

    if (mtu != qp->attributes.mtu) {
        return refuse_wqe(core, qp, request, MANA_ERROR_SEND_MTU, "mtu", mtu,
                          qp->attributes.mtu);
    }
    if (qp->options.wqe_size && request->wqe.size != qp->options.wqe_size) {
        return refuse_wqe(core, qp, request, MANA_ERROR_SEND_FIELD, "size",
                          request->wqe.size, qp->options.wqe_size);
    }
    if (own_ssn != ssn) {
        return refuse_wqe(core, qp, request, MANA_ERROR_SEND_FIELD, "ssn",
                          own_ssn, ssn);
    }
    if ((request->flags & MANA_ROCE_WRITE) &&
        le32_to_cpu(oob->length) != request->wqe.length) {
        return refuse_wqe(core, qp, request, MANA_ERROR_SEND_FIELD, "length",
                          le32_to_cpu(oob->length), request->wqe.length);
    }
    return MANA_ERROR_NONE;
}

/* The guest can change a WQE between two readings, so each one checks it. */
static ManaRdmaError fetch_wqe(ManaCore *core, ManaQp *qp, uint32_t position,
                               uint32_t psn, uint32_t ssn, Request *request)
{
    static const uint16_t operations[32] = {
        [MANA_WQE_SEND] = MANA_ROCE_SEND,
        [MANA_WQE_SEND_IMM] = MANA_ROCE_SEND | MANA_ROCE_IMMEDIATE,
        [MANA_WQE_SEND_INVALIDATE] = MANA_ROCE_SEND | MANA_ROCE_INVALIDATE,
        [MANA_WQE_WRITE] = MANA_ROCE_WRITE,
        [MANA_WQE_WRITE_IMM] = MANA_ROCE_WRITE | MANA_ROCE_IMMEDIATE,
        [MANA_WQE_READ] = MANA_ROCE_READ,
    };
    const ManaSendOob *oob = (const ManaSendOob *)request->wqe.oob;
    uint64_t length;
    unsigned type;

    if (!mana_wq_fetch(core, qp->sq, position, &request->wqe)) {
        return MANA_ERROR_SEND_WQE;
    }
    request->control = le32_to_cpu(oob->control);
    type = FIELD_EX32(request->control, MANA_SEND, TYPE);
    request->flags = operations[type];
    request->is_extended = FIELD_EX64(request->wqe.header, MANA_WQE,
                                      EXTENDED) &&
                           mana_qp_has_extended_wqes(core, qp);
    if (!request->flags || (type == MANA_WQE_READ && qp->type != MANA_QP_RC) ||
        (type == MANA_WQE_SEND_INVALIDATE &&
         !mana_qp_has_extended_wqes(core, qp))) {
        return refuse_wqe(core, qp, request, MANA_ERROR_SEND_UNSUPPORTED,
                          "type", type,
                          MANA_WQE_READ - (qp->type != MANA_QP_RC));
    }
    if (FIELD_EX32(request->control, MANA_SEND, PSN) != psn) {
        return refuse_wqe(core, qp, request, MANA_ERROR_SEND_FIELD, "psn",
                          FIELD_EX32(request->control, MANA_SEND, PSN), psn);
    }
    length = type == MANA_WQE_READ ? le32_to_cpu(oob->length) :
                                     request->wqe.length;
    if (length > MANA_MAX_MESSAGE) {
        return refuse_wqe(core, qp, request, MANA_ERROR_SEND_LENGTH, "length",
                          length, MANA_MAX_MESSAGE);
    }
    request->immediate = le32_to_cpu(request->flags & MANA_ROCE_SEND ?
                                     oob->send_immediate :
                                     oob->write_immediate);
    request->remote = (ManaSge) {
        .address = deposit64(le32_to_cpu(oob->address_low), 32, 32,
                             le32_to_cpu(oob->address_high)),
        .key = le32_to_cpu(oob->rkey),
        .length = length,
    };
    request->packets = mana_qp_packets(qp, length);
    return qp->requester.has_ssns ? check_echoes(core, qp, request, ssn) :
                                    MANA_ERROR_NONE;
}

void mana_requester_start(ManaQp *qp, uint32_t psn)
{
    ManaRequester *requester = &qp->requester;

    requester->head_psn = requester->acked = requester->cursor_psn = psn;
    requester->send_psn = requester->frontier = psn;
    requester->reported = mana_psn_add(psn, -1);
    requester->head_ssn = requester->cursor_ssn = 1;
    requester->has_ssns = true;
}

/* RC has no CQE for each send: software asks to hear when a PSN is done. */
static void report_progress(ManaCore *core, ManaQp *qp)
{
    ManaRequester *requester = &qp->requester;
    uint32_t done = mana_psn_add(requester->head_psn, -1);
    const ManaRdmaCompletion completion = {
        .header = cpu_to_le32(MANA_CQE_PSN_REPORT),
        .psn = cpu_to_le32(done),
    };

    if (requester->armed && mana_psn_diff(done, requester->arm_psn) >= 0 &&
        mana_psn_diff(done, requester->reported) > 0) {
        requester->armed = false;
        requester->reported = done;
        mana_qp_post_cqe(core, qp, qp->send_cq, qp->read_rq, &completion);
    }
}

void mana_requester_arm(ManaCore *core, ManaWq *read_rq, uint32_t psn)
{
    ManaQp *qp = read_rq->owner;

    /* The earlier of two, or a WR could wait behind one that is blocked */
    if (!qp->requester.armed || mana_psn_diff(psn, qp->requester.arm_psn) < 0) {
        qp->requester.arm_psn = psn;
    }
    qp->requester.armed = true;
    if (qp->state >= MANA_QP_RTS && !qp->send_flushed &&
        core->channel_state == MANA_CHANNEL_UP) {
        report_progress(core, qp);
    }
}

static void retire_wqe(ManaQp *qp, const Request *request)
{
    qp->sq->ring.head += request->wqe.size;
    qp->requester.head_psn = mana_psn_add(qp->requester.head_psn,
                                          request->packets);
    qp->requester.acked = qp->requester.head_psn;
    qp->requester.head_ssn = mana_psn_add(qp->requester.head_ssn, 1);
}

static void fail_request(ManaCore *core, ManaQp *qp, ManaRdmaError error)
{
    mana_qp_fail(core, qp, error, MANA_ERROR_NONE);
}

/* The verbs allow up to four times the timeout, which gives room to back off */
static void start_timer(ManaCore *core, ManaQp *qp)
{
    ManaRequester *requester = &qp->requester;

    if (qp->attributes.timeout && requester->acked != requester->frontier &&
        !mana_event_pending(&requester->timer)) {
        mana_event_after(core, &requester->timer,
                         TIMEOUT_UNIT_NS << qp->attributes.timeout
                                         << MIN(requester->retries_used, 2));
    }
}

static ManaRdmaError send_packet(ManaCore *core, ManaQp *qp,
                                 const Request *request, uint32_t index)
{
    ManaRequester *requester = &qp->requester;
    uint32_t offset = index * qp->attributes.mtu;
    bool is_last = index == request->packets - 1;
    ManaRocePacket packet = {
        .qpn = qp->attributes.peer_qpn,
        .psn = requester->send_psn,
        .address = request->remote.address + offset,
        .rkey = request->remote.key,
        .total_length = request->remote.length - offset,
        .immediate = request->immediate,
    };
    uint32_t psns = 1;

    if (request->flags & MANA_ROCE_READ) {
        packet.flags = MANA_ROCE_READ | MANA_ROCE_ONLY;
        mana_wire_prepare(qp, &qp->attributes.path, &packet);
        psns = request->packets - index;
        requester->reads++;
    } else {
        ManaAccessResult result;

        packet.flags = (is_last ? request->flags | MANA_ROCE_LAST :
                                  request->flags & ~LAST_PACKET_ONLY) |
                       (index ? 0 : MANA_ROCE_FIRST);
        packet.length = MIN(packet.total_length, qp->attributes.mtu);
        packet.solicited = is_last &&
                           FIELD_EX32(request->control, MANA_SEND, SOLICITED);
        mana_wire_prepare(qp, &qp->attributes.path, &packet);
        result = mana_wqe_dma(core, qp->sq, &request->wqe, MANA_READ, offset,
                              packet.payload, packet.length);
        if (result != MANA_ACCESS_OK) {
            core->rnic->stats[MANA_RDMA_SEND_PROTECTION_ERRORS]++;
            return mana_qp_local_error(result, MANA_READ);
        }
    }
    packet.wants_ack = qp->type == MANA_QP_RC &&
                       (is_last || packet.psn % ACK_INTERVAL == 0);
    mana_wire_send(core, qp, &qp->attributes.path, &packet);

    requester->send_psn = mana_psn_add(requester->send_psn, psns);
    if (mana_psn_diff(requester->send_psn, requester->frontier) > 0) {
        requester->frontier = requester->send_psn;
    }
    return MANA_ERROR_NONE;
}

/*
 * The OOB's fence bit waits for READs. In an extended WQE the header has the
 * fence, and that bit turns it to the MMQ.
 */
static bool is_fenced_off(const ManaQp *qp, const Request *request)
{
    const ManaSendOob *oob = (const ManaSendOob *)request->wqe.oob;
    bool is_local = FIELD_EX32(request->control, MANA_SEND, FENCE);
    bool is_for_reads = !is_local ||
                        FIELD_EX64(request->wqe.header, MANA_WQE, BOTH_FENCES);

    if (!request->is_extended) {
        return is_local && qp->requester.reads;
    }
    return FIELD_EX64(request->wqe.header, MANA_WQE, FENCE) &&
           ((is_for_reads && qp->requester.reads) ||
            (is_local && mana_psn_diff(mana_qp_next_fsn(qp),
                                       le32_to_cpu(oob->other_queue)) < 0));
}

static bool may_send(ManaCore *core, const ManaQp *qp, const Request *request)
{
    const ManaRequester *requester = &qp->requester;

    if ((request->flags & MANA_ROCE_READ) && !qp->attributes.outbound_reads) {
        mana_report(core, MANA_RULE_READ_LIMIT,
                    MANA_FIELDS({ "qpn", mana_qpn(qp) }),
                    "a READ waits for ever on qp %u, whose max_rd_atomic is 0",
                    mana_qpn(qp));
    }
    return qp->type != MANA_QP_RC ||
           !(mana_psn_diff(requester->send_psn, requester->acked) >= WINDOW ||
             is_fenced_off(qp, request) ||
             ((request->flags & MANA_ROCE_READ) &&
              requester->reads >= qp->attributes.outbound_reads));
}

static void complete_unreliable(ManaCore *core, ManaQp *qp,
                                const Request *request)
{
    const ManaRdmaCompletion completion = {
        .header = cpu_to_le32(MANA_CQE_DATAGRAM),
        .send_offset = cpu_to_le32(request->wqe.position),
    };

    retire_wqe(qp, request);
    if (FIELD_EX32(request->control, MANA_SEND, SIGNALED)) {
        mana_qp_post_cqe(core, qp, qp->send_cq, qp->sq, &completion);
    }
}

/* Sets *@is_sent once the cursor has moved past the WQE. */
static ManaRdmaError send_request(ManaCore *core, ManaQp *qp, bool *is_sent)
{
    ManaRequester *requester = &qp->requester;
    QEMU_UNINITIALIZED Request request;
    ManaRdmaError error = fetch_wqe(core, qp, requester->cursor,
                                    requester->cursor_psn,
                                    requester->cursor_ssn, &request);
    uint32_t index;

    if (!error &&
        !mana_adapter_has_ip(qp->adapter, &qp->attributes.path.source)) {
        error = MANA_ERROR_SOURCE_ADDRESS;
    }
    for (bool is_first = true; !error; is_first = false) {
        index = mana_psn_diff(requester->send_psn, requester->cursor_psn);
        if (index > request.packets) {
            return MANA_ERROR_SEND_WQE;
        }
        if (index == request.packets) {
            requester->cursor += request.wqe.size;
            requester->cursor_psn = requester->send_psn;
            requester->cursor_ssn = mana_psn_add(requester->cursor_ssn, 1);
            if (qp->type == MANA_QP_UC) {
                complete_unreliable(core, qp, &request);
            }
            *is_sent = true;
            break;
        }
        /* The caller found room for one packet, which the fetch cannot take. */
        if (!may_send(core, qp, &request) ||
            (!is_first && !mana_wire_is_ready(core, qp, &qp->sq->work))) {
            break;
        }
        if (!is_first) {
            mana_job_continue(core);
        }
        error = send_packet(core, qp, &request, index);
    }
    return error;
}

void mana_requester_send(ManaCore *core, ManaQp *qp)
{
    ManaRequester *requester = &qp->requester;
    bool is_sent = true;

    if (qp->state != MANA_QP_RTS || requester->waits_for_rnr ||
        core->channel_state != MANA_CHANNEL_UP) {
        return;
    }
    while (is_sent && requester->cursor != qp->sq->tail) {
        bool is_oldest = requester->cursor == mana_wq_head(qp->sq);
        ManaRdmaError error;

        if ((requester->cursor_failed && !is_oldest) ||
            !mana_wire_is_ready(core, qp, &qp->sq->work)) {
            break;
        }
        is_sent = false;
        mana_job_begin(core, qp->sq->flow);
        error = send_request(core, qp, &is_sent);
        requester->cursor_failed = error != MANA_ERROR_NONE;
        if (error && is_oldest) {
            fail_request(core, qp, error);
            return;
        }
    }
    if (qp->type == MANA_QP_RC) {
        start_timer(core, qp);
    }
}

/* Go back to the oldest PSN that is not acknowledged. */
static void rewind_cursor(ManaCore *core, ManaQp *qp)
{
    ManaRequester *requester = &qp->requester;

    requester->cursor = mana_wq_head(qp->sq);
    requester->cursor_psn = requester->head_psn;
    requester->cursor_ssn = requester->head_ssn;
    requester->send_psn = requester->acked;
    requester->reads = 0;
    requester->cursor_failed = false;
    mana_event_soon(core, &qp->sq->work);
}

/* One loss shows many times over, but is worth one retry. */
static void retry_request(ManaCore *core, ManaQp *qp, ManaRdmaStat reason)
{
    ManaRequester *requester = &qp->requester;

    if (requester->has_rewound || requester->waits_for_rnr) {
        return;
    }
    core->rnic->stats[reason]++;
    if (requester->retries_used++ >= qp->attributes.retries) {
        core->rnic->stats[MANA_RDMA_RETRIES_EXCEEDED]++;
        fail_request(core, qp, MANA_ERROR_RETRIES);
        return;
    }
    requester->has_rewound = true;
    mana_event_cancel(core, &requester->timer);
    rewind_cursor(core, qp);
}

void mana_requester_timeout(ManaCore *core, ManaEvent *event)
{
    ManaQp *qp = container_of(event, ManaQp, requester.timer);

    qp->requester.has_rewound = false;
    if (qp->requester.waits_for_rnr) {
        qp->requester.waits_for_rnr = false;
        mana_event_soon(core, &qp->sq->work);
    } else {
        retry_request(core, qp, MANA_RDMA_TIMEOUTS);
    }
}

static void note_progress(ManaCore *core, ManaQp *qp)
{
    ManaRequester *requester = &qp->requester;

    requester->retries_used = requester->rnr_retries_used = 0;
    requester->has_rewound = requester->waits_for_rnr = false;
    mana_event_cancel(core, &requester->timer);
    /* An answer to packets from before a retry can overtake the cursor. */
    if (mana_psn_diff(requester->send_psn, requester->acked) < 0) {
        rewind_cursor(core, qp);
    }
    report_progress(core, qp);
    mana_event_soon(core, &qp->sq->work);
}

static bool fetch_oldest(ManaCore *core, ManaQp *qp, Request *request)
{
    const ManaRequester *requester = &qp->requester;
    ManaRdmaError error = mana_wq_is_empty(qp->sq) ? MANA_ERROR_SEND_WQE :
        fetch_wqe(core, qp, mana_wq_head(qp->sq), requester->head_psn,
                  requester->head_ssn, request);

    if (!error &&
        (uint32_t)mana_psn_diff(requester->acked, requester->head_psn) >=
        request->packets) {
        error = MANA_ERROR_SEND_WQE;
    }
    if (error) {
        fail_request(core, qp, error);
    }
    return !error;
}

/* Everything before @psn has arrived. False if a READ's data has not. */
static bool take_ack(ManaCore *core, ManaQp *qp, uint32_t psn,
                        ManaRdmaStat reason)
{
    ManaRequester *requester = &qp->requester;
    uint32_t before = requester->acked;
    QEMU_UNINITIALIZED Request request;

    while (requester->acked != psn) {
        if (!fetch_oldest(core, qp, &request)) {
            return false;
        }
        if (request.flags & MANA_ROCE_READ) {
            break;
        }
        if ((uint32_t)mana_psn_diff(psn, requester->head_psn) <
            request.packets) {
            requester->acked = psn;
        } else {
            retire_wqe(qp, &request);
        }
    }
    if (requester->acked != before) {
        note_progress(core, qp);
    }
    if (requester->acked != psn) {
        retry_request(core, qp, reason);
        return false;
    }
    return true;
}

static bool check_buffer_field(ManaCore *core, const ManaQp *qp,
                               const ManaWqe *buffers, const char *field,
                               uint32_t value, uint32_t due)
{
    if (value != due) {
        mana_report(core, MANA_RULE_RDMA_WQE,
                    MANA_FIELDS({ "qpn", mana_qpn(qp) },
                                { "position", buffers->position },
                                { field, value }),
                    "the buffer for a READ of qp %u has %s %u, where %u was "
                    "due", mana_qpn(qp), field, value, due);
    }
    return value == due;
}

/* Whether these are the buffers of the oldest request */
static bool check_buffers(ManaCore *core, const ManaQp *qp,
                          const ManaWqe *buffers)
{
    uint64_t oob = ldq_le_p(buffers->oob);

    return check_buffer_field(core, qp, buffers, "psn",
                              FIELD_EX64(oob, MANA_READ_BUFFER, PSN),
                              qp->requester.head_psn) &&
           (!qp->options.has_read_msns ||
            check_buffer_field(core, qp, buffers, "msn",
                               FIELD_EX64(oob, MANA_READ_BUFFER, MSN),
                               qp->requester.head_ssn));
}

static ManaRdmaError check_rsn(ManaCore *core, const ManaQp *qp,
                               const Request *request)
{
    uint16_t rsn = le16_to_cpu(((const ManaSendOob *)request->wqe.oob)->rsn);
    uint16_t due = qp->requester.last_rsn + 1;

    if (request->is_extended && rsn != due &&
        FIELD_EX64(request->wqe.header, MANA_WQE, CHECK_RSN)) {
        return refuse_wqe(core, qp, request, MANA_ERROR_SEND_FIELD, "rsn", rsn,
                          due);
    }
    return MANA_ERROR_NONE;
}

static void report_short_buffer(ManaCore *core, const ManaQp *qp,
                                const Request *request, uint64_t length)
{
    mana_report(core, MANA_RULE_RDMA_WQE,
                MANA_FIELDS({ "qpn", mana_qpn(qp) },
                            { "position", request->wqe.position },
                            { "length", length }),
                "%" PRIu64 " bytes are posted for a READ of qp %u, where a "
                "buffer of %u was due", length, mana_qpn(qp),
                request->remote.length);
}

static ManaRdmaError place_response(ManaCore *core, ManaQp *qp,
                                    const Request *request,
                                    const ManaRocePacket *packet,
                                    ManaWqe *buffers)
{
    uint32_t offset = mana_psn_diff(packet->psn, qp->requester.head_psn) *
                      qp->attributes.mtu;

    if (mana_wq_is_empty(qp->read_rq)) {
        report_short_buffer(core, qp, request, 0);
        return MANA_ERROR_RECEIVE_WQE;
    }
    if (!mana_wq_fetch(core, qp->read_rq, mana_wq_head(qp->read_rq), buffers) ||
        !check_buffers(core, qp, buffers)) {
        return MANA_ERROR_RECEIVE_WQE;
    }
    if (buffers->length < request->remote.length) {
        report_short_buffer(core, qp, request, buffers->length);
        return MANA_ERROR_READ_LENGTH;
    }
    if (packet->length != MIN(request->remote.length - offset,
                              qp->attributes.mtu)) {
        return MANA_ERROR_READ_LENGTH;
    }
    return mana_qp_local_error(mana_wqe_dma(core, qp->read_rq, buffers,
                                            MANA_WRITE, offset, packet->payload,
                                            packet->length), MANA_WRITE);
}

static void receive_read_response(ManaCore *core, ManaQp *qp,
                                  const ManaRocePacket *packet)
{
    ManaRequester *requester = &qp->requester;
    QEMU_UNINITIALIZED Request request;
    QEMU_UNINITIALIZED ManaWqe buffers;
    ManaRdmaError error;

    if (!take_ack(core, qp, packet->psn, MANA_RDMA_READ_PSN_MISMATCHES) ||
        !fetch_oldest(core, qp, &request) ||
        !(request.flags & MANA_ROCE_READ)) {
        return;
    }
    error = check_rsn(core, qp, &request) ?:
            place_response(core, qp, &request, packet, &buffers);
    if (error) {
        fail_request(core, qp, error);
        return;
    }
    requester->acked = mana_psn_add(requester->acked, 1);
    if (requester->acked ==
        mana_psn_add(requester->head_psn, request.packets)) {
        qp->read_rq->ring.head += buffers.size;
        requester->last_rsn += mana_qp_has_extended_wqes(core, qp);
        requester->reads -= requester->reads > 0;
        retire_wqe(qp, &request);
    }
    note_progress(core, qp);
}

static void receive_rnr_nak(ManaCore *core, ManaQp *qp, uint8_t syndrome)
{
    ManaRequester *requester = &qp->requester;

    if (requester->waits_for_rnr) {
        return;
    }
    core->rnic->stats[MANA_RDMA_RNR_NAKS_RECEIVED]++;
    if (qp->attributes.rnr_retries != RNR_RETRIES_UNLIMITED &&
        requester->rnr_retries_used++ >= qp->attributes.rnr_retries) {
        core->rnic->stats[MANA_RDMA_RNR_RETRIES_EXCEEDED]++;
        fail_request(core, qp, MANA_ERROR_RNR_RETRIES);
        return;
    }
    /* The peer has answered, so the path works. */
    requester->retries_used = 0;
    requester->waits_for_rnr = true;
    rewind_cursor(core, qp);
    mana_event_after(core, &requester->timer, mana_roce_rnr_ns(syndrome));
}

static void receive_nak(ManaCore *core, ManaQp *qp, uint8_t syndrome)
{
    if ((syndrome & MANA_SYNDROME_KIND_MASK) == MANA_SYNDROME_RNR) {
        receive_rnr_nak(core, qp, syndrome);
    } else if (syndrome == MANA_SYNDROME_SEQUENCE) {
        retry_request(core, qp, MANA_RDMA_SEQUENCE_NAKS_RECEIVED);
    } else if (syndrome == MANA_SYNDROME_INVALID) {
        core->rnic->stats[MANA_RDMA_INVALID_REQUEST_NAKS]++;
        fail_request(core, qp, MANA_ERROR_NAK_INVALID);
    } else if (syndrome == MANA_SYNDROME_ACCESS) {
        core->rnic->stats[MANA_RDMA_ACCESS_NAKS]++;
        fail_request(core, qp, MANA_ERROR_NAK_ACCESS);
    } else {
        core->rnic->stats[MANA_RDMA_OPERATION_NAKS]++;
        fail_request(core, qp, MANA_ERROR_NAK_OPERATION);
    }
}

void mana_requester_receive(ManaCore *core, ManaQp *qp,
                            const ManaRocePacket *packet)
{
    const ManaRequester *requester = &qp->requester;

    if (mana_psn_diff(packet->psn, requester->acked) < 0 ||
        mana_psn_diff(packet->psn, requester->frontier) >= 0) {
        return;
    }
    if (packet->flags & MANA_ROCE_READ_RESPONSE) {
        receive_read_response(core, qp, packet);
    } else if (!(packet->syndrome & MANA_SYNDROME_KIND_MASK)) {
        take_ack(core, qp, mana_psn_add(packet->psn, 1),
                    MANA_RDMA_IMPLICIT_NAKS);
    } else if (take_ack(core, qp, packet->psn, MANA_RDMA_IMPLICIT_NAKS)) {
        receive_nak(core, qp, packet->syndrome);
    }
}
