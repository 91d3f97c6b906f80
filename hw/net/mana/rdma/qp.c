/*
 * MANA: the life and the states of RDMA queue pairs
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "net/eth.h"
#include "hw/net/mana/base/core.h"
#include "hw/net/mana/rdma/qp.h"
#include "hw/net/mana/rdma/rnic.h"
#include "hw/net/mana/trace.h"

/* Providers read a queue's role from the low two bits of its id. */
#define IDS_PER_QP 4

typedef struct Slot {
    ManaKind kind;
    uint32_t role;
} Slot;

/* In the order of the commands; the first is always the SQ. */
static const Slot layouts[MANA_QP_TYPES][MANA_QP_QUEUES] = {
    [MANA_QP_RC] = { { MANA_SQ, 0 }, { MANA_SQ, 1 }, { MANA_SQ, 2 },
                     { MANA_RQ, 1 }, { MANA_RQ, 0 } },
    [MANA_QP_UC] = { { MANA_SQ, 0 }, { MANA_RQ, 0 }, { MANA_SQ, 2 } },
    [MANA_QP_UD] = { { MANA_SQ, 0 }, { MANA_RQ, 0 } },
    [MANA_QP_GSI] = { { MANA_SQ, 0 }, { MANA_RQ, 0 } },
};

/* For requests of version 1, which cannot carry them all */
static const ManaQpAttributes default_attributes = {
    .mtu = 1024,
    .access = MANA_QP_ACCESS_REMOTE_READ | MANA_QP_ACCESS_REMOTE_WRITE,
    .timeout = 14,
    .outbound_reads = 1,
};

static uint32_t queue_id(const ManaQp *qp, const Slot *slot)
{
    if (qp->type == MANA_QP_GSI && !qp->options.has_port &&
        slot->kind == MANA_RQ) {
        return MANA_GSI_QPN;
    }
    return MANA_FIRST_RDMA_QUEUE + qp->object.id * IDS_PER_QP + slot->role;
}

void mana_qp_post_cqe(ManaCore *core, const ManaQp *qp, ManaCq *cq,
                      const ManaWq *wq, const ManaRdmaCompletion *completion)
{
    mana_cq_post(core, cq, &wq->ring, completion, sizeof(*completion),
                 mana_fault_hit(core, MANA_POINT_RDMA_COMPLETION,
                                mana_qpn(qp)));
}

static void post_error(ManaCore *core, ManaQp *qp, ManaCq *cq, const ManaWq *wq,
                       ManaRdmaError error)
{
    const ManaRdmaCompletion completion = {
        .header = cpu_to_le32(FIELD_DP32(MANA_CQE_ERROR, MANA_RDMA_CQE, ERROR,
                                         error)),
        .psn = cpu_to_le32(wq == qp->mmq ? mana_qp_next_fsn(qp) :
                                           qp->requester.head_psn),
        /* Keeps rdma-core 56 from taking it for a good receive */
        .receive_offset = cpu_to_le32(0xff000000),
    };

    mana_qp_post_cqe(core, qp, cq, wq, &completion);
}

/*
 * Software takes the error of a fenced send for the success of the MMQ's WQEs
 * before it, so the MMQ speaks for both unless the SQ is the cause.
 */
static const ManaWq *queue_to_flush(const ManaQp *qp, ManaRdmaError send_error)
{
    return qp->mmq && !mana_wq_is_empty(qp->mmq) &&
           (qp->mmq->disabled || !send_error) ? qp->mmq : qp->sq;
}

/*
 * One CQE for each side that has work; software flushes the rest. Returns
 * whether a CQE has named the cause.
 */
static bool qp_flush(ManaCore *core, ManaQp *qp, ManaRdmaError send_error,
                     ManaRdmaError receive_error)
{
    const ManaWq *sq = queue_to_flush(qp, send_error);
    bool is_named = false;

    if (!qp->adapter->error_cqes || mana_qp_is_datagram(qp) ||
        core->channel_state != MANA_CHANNEL_UP) {
        return false;
    }
    if (!qp->send_flushed && !mana_wq_is_empty(sq)) {
        qp->send_flushed = true;
        is_named |= send_error != MANA_ERROR_NONE;
        post_error(core, qp, qp->send_cq, sq, send_error ?: MANA_ERROR_FLUSHED);
    }
    if (!qp->receive_flushed && !mana_wq_is_empty(qp->rq)) {
        qp->receive_flushed = true;
        is_named |= receive_error != MANA_ERROR_NONE;
        post_error(core, qp, qp->receive_cq, qp->rq,
                   receive_error ?: MANA_ERROR_FLUSHED);
    }
    return is_named;
}

/* More QPs can fail at once than their EQ has entries. */
static void post_fatal_event(ManaCore *core, ManaQp *qp)
{
    if (qp->owes_fatal_event && core->channel_state == MANA_CHANNEL_UP &&
        mana_eq_has_room(core, qp->adapter->eq, &qp->sq->work)) {
        qp->owes_fatal_event = false;
        mana_eq_post(core, qp->adapter->eq, MANA_EQE_QP_FATAL, mana_qpn(qp));
    }
}

void mana_qp_drain(ManaCore *core, ManaQp *qp)
{
    qp_flush(core, qp, MANA_ERROR_NONE, MANA_ERROR_NONE);
    post_fatal_event(core, qp);
}

static ManaCq *use_cq(ManaCore *core, uint32_t id)
{
    ManaCq *cq = mana_object_use(core, MANA_CQ, id);

    return cq && cq->notifier.ring.object.function == MANA_FUNCTION_RDMA ?
           cq : NULL;
}

static bool adopt_queues(ManaCore *core, ManaQp *qp, ManaEventFn *work)
{
    for (unsigned i = 0; i < MANA_QP_QUEUES; i++) {
        const Slot *slot = &layouts[qp->type][i];
        ManaWq *wq;

        if (!(qp->slots & BIT(i)) || slot->kind < MANA_SQ) {
            continue;
        }
        wq = mana_wq_adopt(core, slot->kind, queue_id(qp, slot), qp, work);
        if (!wq || wq->ring.object.function != MANA_FUNCTION_RDMA) {
            return false;
        }
        qp->queues[i] = wq;
        if (slot->kind == MANA_RQ) {
            *(slot->role ? &qp->read_rq : &qp->rq) = wq;
        }
    }
    qp->sq = qp->queues[0];
    if (mana_qp_has_extended_wqes(core, qp)) {
        qp->mmq = qp->queues[MANA_MMQ_SLOT];
    }
    return qp->sq && qp->rq && (qp->read_rq || qp->type != MANA_QP_RC);
}

static bool claim_port(ManaCore *core, ManaQp *qp)
{
    uint32_t port = qp->options.port;

    if (!qp->options.has_port) {
        return !port;
    }
    if (qp->type != MANA_QP_GSI || port >= core->config.ports ||
        qp->adapter->gsi_qps[port]) {
        return false;
    }
    qp->adapter->gsi_qps[port] = qp;
    return true;
}

bool mana_qp_link(ManaCore *core, ManaQp *qp, ManaEventFn *work)
{
    qp->adapter = mana_adapter(core);
    qp->pd = mana_object_use(core, MANA_PD, qp->pd_id);
    qp->send_cq = use_cq(core, qp->send_cq_id);
    qp->receive_cq = use_cq(core, qp->receive_cq_id);
    if (!qp->adapter || !qp->pd || !qp->send_cq || !qp->receive_cq) {
        return false;
    }
    qp->adapter->object.users++;
    return claim_port(core, qp) && adopt_queues(core, qp, work);
}

ManaQp *mana_qp_create(ManaCore *core, const ManaQpSpec *spec)
{
    ManaQp *qp;
    uint32_t id;

    if (!mana_object_pick_id(core, MANA_QP, 1, MANA_MAX_QPS, &id)) {
        return NULL;
    }
    qp = mana_object_new(core, MANA_QP, id, sizeof(*qp), MANA_FUNCTION_RDMA);
    qp->type = spec->type;
    qp->options = spec->options;
    qp->pd_id = spec->pd->object.id;
    qp->send_cq_id = mana_cq_id(spec->send_cq);
    qp->receive_cq_id = mana_cq_id(spec->receive_cq);
    qp->attributes = default_attributes;
    for (unsigned i = 0; i < MANA_QP_QUEUES; i++) {
        const Slot *slot = &layouts[qp->type][i];

        if (spec->rings[i].region) {
            qp->slots |= BIT(i);
            mana_wq_create(core, slot->kind, queue_id(qp, slot),
                           &spec->rings[i], spec->pd->object.handle);
        }
    }
    return qp;
}

static void qp_stop(ManaCore *core, ManaQp *qp)
{
    mana_event_cancel(core, &qp->sq->work);
    mana_event_cancel(core, &qp->requester.timer);
    mana_event_cancel(core, &qp->responder.respond);
}

void mana_qp_destroy(ManaCore *core, ManaQp *qp)
{
    qp_stop(core, qp);
    for (unsigned i = 0; i < MANA_QP_QUEUES; i++) {
        if (qp->queues[i]) {
            mana_wq_destroy(core, qp->queues[i]);
        }
    }
    if (qp->options.has_port) {
        qp->adapter->gsi_qps[qp->options.port] = NULL;
    }
    qp->adapter->object.users--;
    qp->pd->object.users--;
    qp->send_cq->notifier.ring.object.users--;
    qp->receive_cq->notifier.ring.object.users--;
    mana_object_delete(core, &qp->object);
}

ManaQp *mana_qp_find(const ManaCore *core, uint32_t qpn)
{
    const ManaWq *rq = mana_object_find(core, MANA_RQ, qpn);
    ManaQp *qp;

    if (!rq || rq->ring.object.function != MANA_FUNCTION_RDMA) {
        return NULL;
    }
    qp = rq->owner;
    return qp->rq == rq && !qp->options.has_port ? qp : NULL;
}

ManaQp *mana_qp_find_gsi(const ManaCore *core, const uint8_t *mac)
{
    const ManaAdapter *adapter = mana_adapter(core);

    for (unsigned i = 0; i < core->config.ports; i++) {
        if (adapter->gsi_qps[i] && !memcmp(core->ports[i].mac, mac, ETH_ALEN)) {
            return adapter->gsi_qps[i];
        }
    }
    return mana_qp_find(core, MANA_GSI_QPN);
}

/* The rings start again at 0, but the CQs keep their place. */
static void qp_reset(ManaCore *core, ManaQp *qp)
{
    qp_stop(core, qp);
    qp->attributes = default_attributes;
    qp->requester = (ManaRequester) { .timer = qp->requester.timer };
    qp->responder = (ManaResponder) { .respond = qp->responder.respond };
    qp->send_flushed = qp->receive_flushed = qp->owes_fatal_event = false;
    qp->rq->wants_doorbell = false;
    for (unsigned i = 0; i < MANA_QP_QUEUES; i++) {
        if (qp->queues[i]) {
            qp->queues[i]->ring.head = 0;
            qp->queues[i]->tail = 0;
            qp->queues[i]->disabled = false;
        }
    }
}

static void enter_error(ManaCore *core, ManaQp *qp)
{
    qp_stop(core, qp);
    qp->state = MANA_QP_ERROR;
    /* A receive that is posted from now on starts a flush. */
    qp->rq->wants_doorbell = true;
}

void mana_qp_set_state(ManaCore *core, ManaQp *qp, ManaQpState state)
{
    trace_mana_qp_state(mana_qpn(qp), qp->state, state);
    qp->state = state;
    if (state == MANA_QP_RESET) {
        qp_reset(core, qp);
    } else if (state == MANA_QP_ERROR) {
        enter_error(core, qp);
    }
    mana_event_soon(core, &qp->sq->work);
}

void mana_qp_fail_silently(ManaCore *core, ManaQp *qp, ManaRdmaError send_error,
                           ManaRdmaError receive_error)
{
    trace_mana_qp_fail(mana_qpn(qp), send_error, receive_error);
    core->rnic->stats[MANA_RDMA_FATAL_ERRORS]++;
    enter_error(core, qp);
}

void mana_qp_fail(ManaCore *core, ManaQp *qp, ManaRdmaError send_error,
                  ManaRdmaError receive_error)
{
    mana_qp_fail_silently(core, qp, send_error, receive_error);
    qp->owes_fatal_event = !qp_flush(core, qp, send_error, receive_error);
    post_fatal_event(core, qp);
}

ManaRdmaError mana_qp_local_error(ManaAccessResult result,
                                  ManaDirection direction)
{
    static const ManaRdmaError errors[][2] = {
        [MANA_ACCESS_BAD_KEY] = { MANA_ERROR_SEND_KEY, MANA_ERROR_RECEIVE_KEY },
        [MANA_ACCESS_NO_RIGHTS] = { MANA_ERROR_SEND_RIGHTS,
                                    MANA_ERROR_RECEIVE_RIGHTS },
        [MANA_ACCESS_OUT_OF_RANGE] = { MANA_ERROR_SEND_RANGE,
                                       MANA_ERROR_RECEIVE_RANGE },
    };

    return errors[result][direction == MANA_WRITE];
}

bool mana_qp_is_valid(const ManaQp *qp)
{
    const ManaQpAttributes *attributes = &qp->attributes;

    return qp->type < MANA_QP_TYPES && qp->state < MANA_QP_STATES &&
           qp->object.id <= MANA_MAX_QPS && attributes->mtu >= 256 &&
           attributes->mtu <= MANA_ROCE_MTU_MAX && attributes->timeout < 32 &&
           qp->requester.cursor % MANA_WQE_UNIT == 0;
}

static bool no_reads_needed(void *opaque)
{
    const ManaQpAttributes *attributes = opaque;

    return attributes->refuses_reads;
}

static const VMStateDescription vmstate_mana_no_reads = {
    .name = "mana/qp-attributes/no-reads",
    .version_id = 1,
    .needed = no_reads_needed,
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(refuses_reads, ManaQpAttributes),
        VMSTATE_END_OF_LIST()
    },
};

static bool ece_needed(void *opaque)
{
    const ManaQpAttributes *attributes = opaque;

    return attributes->ece_declined;
}

static const VMStateDescription vmstate_mana_ece = {
    .name = "mana/qp-attributes/ece",
    .version_id = 1,
    .needed = ece_needed,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(ece_declined, ManaQpAttributes),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_mana_qp_attributes = {
    .name = "mana/qp-attributes",
    .version_id = 1,
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(path.source.bytes, ManaQpAttributes),
        VMSTATE_BUFFER(path.destination.bytes, ManaQpAttributes),
        VMSTATE_BUFFER(path.source_mac, ManaQpAttributes),
        VMSTATE_BUFFER(path.destination_mac, ManaQpAttributes),
        VMSTATE_BOOL(path.is_ipv6, ManaQpAttributes),
        VMSTATE_UINT8(path.hop_limit, ManaQpAttributes),
        VMSTATE_UINT8(path.dscp, ManaQpAttributes),
        VMSTATE_UINT16(path.source_port, ManaQpAttributes),
        VMSTATE_UINT32(mtu, ManaQpAttributes),
        VMSTATE_UINT32(peer_qpn, ManaQpAttributes),
        VMSTATE_UINT32(qkey, ManaQpAttributes),
        VMSTATE_UINT32(access, ManaQpAttributes),
        VMSTATE_UINT8(timeout, ManaQpAttributes),
        VMSTATE_UINT8(retries, ManaQpAttributes),
        VMSTATE_UINT8(rnr_retries, ManaQpAttributes),
        VMSTATE_UINT8(rnr_timer, ManaQpAttributes),
        VMSTATE_UINT8(outbound_reads, ManaQpAttributes),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription * const []) {
        &vmstate_mana_no_reads,
        &vmstate_mana_ece,
        NULL
    },
};

static bool ssns_needed(void *opaque)
{
    const ManaRequester *requester = opaque;

    return requester->has_ssns;
}

static const VMStateDescription vmstate_mana_ssns = {
    .name = "mana/requester/ssns",
    .version_id = 1,
    .needed = ssns_needed,
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(has_ssns, ManaRequester),
        VMSTATE_UINT32(head_ssn, ManaRequester),
        VMSTATE_UINT32(cursor_ssn, ManaRequester),
        VMSTATE_END_OF_LIST()
    },
};

static bool extended_needed(void *opaque)
{
    const ManaRequester *requester = opaque;

    return requester->last_fsn || requester->last_rsn;
}

static const VMStateDescription vmstate_mana_extended = {
    .name = "mana/requester/extended",
    .version_id = 1,
    .needed = extended_needed,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(last_fsn, ManaRequester),
        VMSTATE_UINT16(last_rsn, ManaRequester),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_mana_requester = {
    .name = "mana/requester",
    .version_id = 1,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(head_psn, ManaRequester),
        VMSTATE_UINT32(acked, ManaRequester),
        VMSTATE_UINT32(cursor, ManaRequester),
        VMSTATE_UINT32(cursor_psn, ManaRequester),
        VMSTATE_UINT32(send_psn, ManaRequester),
        VMSTATE_UINT32(frontier, ManaRequester),
        VMSTATE_UINT32(reads, ManaRequester),
        VMSTATE_BOOL(cursor_failed, ManaRequester),
        VMSTATE_UINT8(retries_used, ManaRequester),
        VMSTATE_UINT8(rnr_retries_used, ManaRequester),
        VMSTATE_BOOL(has_rewound, ManaRequester),
        VMSTATE_BOOL(waits_for_rnr, ManaRequester),
        VMSTATE_MANA_EVENT(timer, ManaRequester),
        VMSTATE_BOOL(armed, ManaRequester),
        VMSTATE_UINT32(arm_psn, ManaRequester),
        VMSTATE_UINT32(reported, ManaRequester),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription * const []) {
        &vmstate_mana_ssns,
        &vmstate_mana_extended,
        NULL
    },
};

static const VMStateDescription vmstate_mana_read_job = {
    .name = "mana/read-job",
    .version_id = 1,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(rest.address, ManaReadJob),
        VMSTATE_UINT32(rest.key, ManaReadJob),
        VMSTATE_UINT32(rest.length, ManaReadJob),
        VMSTATE_UINT32(psn, ManaReadJob),
        VMSTATE_BOOL(has_begun, ManaReadJob),
        VMSTATE_END_OF_LIST()
    },
};

static bool read_count_is_valid(void *opaque, int version)
{
    const ManaResponder *responder = opaque;

    return responder->read_count <= MANA_MAX_READS;
}

static const VMStateDescription vmstate_mana_responder = {
    .name = "mana/responder",
    .version_id = 1,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(expected, ManaResponder),
        VMSTATE_UINT32(msn, ManaResponder),
        VMSTATE_UINT32(operation, ManaResponder),
        VMSTATE_UINT32(received, ManaResponder),
        VMSTATE_UINT64(target.address, ManaResponder),
        VMSTATE_UINT32(target.key, ManaResponder),
        VMSTATE_UINT32(target.length, ManaResponder),
        VMSTATE_BOOL(is_waiting, ManaResponder),
        VMSTATE_UINT8(syndrome, ManaResponder),
        VMSTATE_UINT32(fatal_error, ManaResponder),
        VMSTATE_UINT32(read_count, ManaResponder),
        VMSTATE_VALIDATE("read count", read_count_is_valid),
        VMSTATE_STRUCT_VARRAY_UINT32(reads, ManaResponder, read_count, 1,
                                     vmstate_mana_read_job, ManaReadJob),
        VMSTATE_MANA_EVENT(respond, ManaResponder),
        VMSTATE_END_OF_LIST()
    },
};

static bool qp_options_needed(void *opaque)
{
    const ManaQpOptions *options = &((const ManaQp *)opaque)->options;

    return options->wqe_size || options->has_read_msns || options->has_port;
}

static const VMStateDescription vmstate_mana_qp_options = {
    .name = "mana/qp/options",
    .version_id = 1,
    .needed = qp_options_needed,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(options.wqe_size, ManaQp),
        VMSTATE_BOOL(options.has_read_msns, ManaQp),
        VMSTATE_BOOL(options.has_port, ManaQp),
        VMSTATE_UINT32(options.port, ManaQp),
        VMSTATE_END_OF_LIST()
    },
};

const VMStateDescription vmstate_mana_qp = {
    .name = "mana/qp",
    .version_id = 1,
    .fields = (const VMStateField[]) {
        VMSTATE_MANA_OBJECT(ManaQp),
        VMSTATE_UINT32(type, ManaQp),
        VMSTATE_UINT32(state, ManaQp),
        VMSTATE_UINT32(pd_id, ManaQp),
        VMSTATE_UINT32(send_cq_id, ManaQp),
        VMSTATE_UINT32(receive_cq_id, ManaQp),
        VMSTATE_UINT32(slots, ManaQp),
        VMSTATE_STRUCT(attributes, ManaQp, 1, vmstate_mana_qp_attributes,
                       ManaQpAttributes),
        VMSTATE_STRUCT(requester, ManaQp, 1, vmstate_mana_requester,
                       ManaRequester),
        VMSTATE_STRUCT(responder, ManaQp, 1, vmstate_mana_responder,
                       ManaResponder),
        VMSTATE_BOOL(send_flushed, ManaQp),
        VMSTATE_BOOL(receive_flushed, ManaQp),
        VMSTATE_BOOL(owes_fatal_event, ManaQp),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription * const []) {
        &vmstate_mana_qp_options,
        NULL
    },
};
