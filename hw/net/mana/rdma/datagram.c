/*
 * MANA: datagram queue pairs, which the kernel uses to connect others
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "net/eth.h"
#include "hw/net/mana/base/core.h"
#include "hw/net/mana/rdma/qp.h"
#include "hw/net/mana/rdma/rnic.h"

#define GSI_QKEY 0x80010000

/* Linux up to 7.3 hands a datagram's error field on as a verbs status. */
enum {
    STATUS_OK = 0,
    STATUS_LENGTH = 1,
    STATUS_OPERATION = 2,
    STATUS_PROTECTION = 4,
    STATUS_FLUSHED = 5,
};

static ManaIp vector_ip(const uint8_t *field, bool is_ipv6)
{
    ManaIp ip;

    mana_copy_reversed(ip.bytes, field, sizeof(ip.bytes));
    return is_ipv6 ? ip : mana_ip_from_v4(ip.bytes);
}

static ManaPath vector_path(const ManaPort *port,
                            const ManaAddressVector *vector)
{
    uint32_t flags = le32_to_cpu(vector->flags);
    bool is_ipv6 = FIELD_EX32(flags, MANA_VECTOR, IPV6);
    ManaPath path = {
        .source = vector_ip(vector->source, is_ipv6),
        .destination = vector_ip(vector->destination, is_ipv6),
        .is_ipv6 = is_ipv6,
        .hop_limit = FIELD_EX32(flags, MANA_VECTOR, HOP_LIMIT),
        .dscp = FIELD_EX32(flags, MANA_VECTOR, DSCP),
        .source_port = le16_to_cpu(vector->source_port),
    };

    memcpy(path.source_mac, port->mac, ETH_ALEN);
    mana_copy_reversed(path.destination_mac, vector->destination_mac, ETH_ALEN);
    return path;
}

static uint32_t send_datagram(ManaCore *core, ManaQp *qp, const ManaWqe *wqe)
{
    const ManaSendOob *oob = (const ManaSendOob *)wqe->oob;
    uint32_t control = le32_to_cpu(oob->control);
    uint32_t oob_bytes = FIELD_EX64(wqe->header, MANA_WQE, OOB_IN_SGL) ?
                         wqe->sges[0].length : 0;
    ManaAddressVector vector;
    ManaRocePacket packet = {
        .flags = MANA_ROCE_SEND | MANA_ROCE_ONLY,
        .solicited = FIELD_EX32(control, MANA_SEND, SOLICITED),
        .qpn = le32_to_cpu(oob->peer_qpn) & MANA_PSN_MASK,
        .psn = FIELD_EX32(control, MANA_SEND, PSN),
        .qkey = le32_to_cpu(oob->qkey),
        .source_qpn = qp->type == MANA_QP_GSI ? MANA_GSI_QPN : mana_qpn(qp),
        .length = wqe->length - sizeof(vector),
    };
    ManaPath path;

    if (FIELD_EX32(control, MANA_SEND, TYPE) != MANA_WQE_UD_SEND ||
        oob_bytes != sizeof(vector)) {
        mana_report(core, MANA_RULE_RDMA_WQE,
                    MANA_FIELDS({ "qpn", mana_qpn(qp) },
                                { "position", wqe->position }),
                    "a send WQE of qp %u has type %u and %u bytes of OOB in "
                    "its SGL, where type 0 and an address vector were due",
                    mana_qpn(qp), FIELD_EX32(control, MANA_SEND, TYPE),
                    oob_bytes);
        return STATUS_OPERATION;
    }
    if (wqe->length - sizeof(vector) > MANA_ROCE_MTU_MAX) {
        return STATUS_LENGTH;
    }
    if (mana_wqe_dma(core, qp->sq, wqe, MANA_READ, 0, &vector,
                     sizeof(vector)) != MANA_ACCESS_OK) {
        return STATUS_PROTECTION;
    }
    path = vector_path(&core->ports[qp->options.port], &vector);
    mana_wire_prepare(qp, &path, &packet);
    if (mana_wqe_dma(core, qp->sq, wqe, MANA_READ, sizeof(vector),
                     packet.payload, packet.length) != MANA_ACCESS_OK) {
        return STATUS_PROTECTION;
    }

    /* A busy wire loses the datagram, as the queue cannot wait for it. */
    if (!mana_wire_is_congested(core, qp, &path)) {
        mana_wire_send(core, qp, &path, &packet);
    }
    return STATUS_OK;
}

/* From 7.4, Linux takes every CQE of the datagram type for a success. */
static bool has_datagram_errors(const ManaCore *core, const ManaQp *qp)
{
    return qp->adapter->error_cqes &&
           mana_firmware_has_rdma(&core->config,
                                  MANA_RDMA_FEATURE_EXTENDED_WQES);
}

static ManaRdmaError datagram_error(uint32_t status)
{
    return status == STATUS_LENGTH ? MANA_ERROR_SEND_LENGTH :
           status == STATUS_PROTECTION ? MANA_ERROR_SEND_KEY :
                                         MANA_ERROR_SEND_FIELD;
}

/* Linux posts without looking for room, so sends complete at once. */
void mana_datagram_send(ManaCore *core, ManaQp *qp)
{
    ManaWq *sq = qp->sq;
    bool has_errors = has_datagram_errors(core, qp);
    ManaWqe wqe;

    if (has_errors && qp->state == MANA_QP_ERROR) {
        return;
    }
    while (qp->state >= MANA_QP_RTS && !mana_wq_is_empty(sq) && !sq->disabled) {
        ManaRdmaCompletion completion = {
            .send_offset = cpu_to_le32(mana_wq_head(sq)),
        };
        uint32_t status = STATUS_OPERATION;
        bool is_fatal;

        if (!mana_scheduler_spend(core, 0)) {
            mana_event_soon(core, &sq->work);
            return;
        }
        if (!mana_delay_has_room(core, &core->timing.completions, &sq->work)) {
            return;
        }
        mana_job_begin(core, sq->flow);
        if (!mana_wq_fetch(core, sq, mana_wq_head(sq), &wqe)) {
            mana_wq_disable(core, sq, NULL);
        } else {
            status = qp->state == MANA_QP_RTS ? send_datagram(core, qp, &wqe) :
                                                STATUS_FLUSHED;
            sq->ring.head += wqe.size;
        }
        is_fatal = has_errors && status != STATUS_OK;
        completion.header = cpu_to_le32(
            FIELD_DP32(is_fatal ? MANA_CQE_ERROR : MANA_CQE_DATAGRAM,
                       MANA_RDMA_CQE, ERROR,
                       is_fatal ? datagram_error(status) : status));
        mana_qp_post_cqe(core, qp, qp->send_cq, sq, &completion);
        if (is_fatal) {
            mana_qp_fail_silently(core, qp, datagram_error(status),
                                  MANA_ERROR_NONE);
            return;
        }
    }
}

/* Linux takes every CQE here for a good one, so a failure leaves no trace. */
void mana_datagram_receive(ManaCore *core, ManaQp *qp, const uint8_t *frame,
                           const ManaRocePacket *packet)
{
    uint32_t qkey = qp->type == MANA_QP_GSI ? GSI_QKEY : qp->attributes.qkey;
    uint8_t grh[MANA_ROCE_GRH_SIZE];
    ManaRdmaCompletion completion = {
        .header = cpu_to_le32(MANA_CQE_DATAGRAM),
        .length = cpu_to_le32(sizeof(grh) + packet->length),
        .peer_qpn = cpu_to_le32(packet->source_qpn),
        .receive_offset = cpu_to_le32(mana_wq_head(qp->rq)),
    };
    ManaWqe wqe;

    if (packet->flags != (MANA_ROCE_SEND | MANA_ROCE_ONLY) ||
        packet->qkey != qkey || mana_wq_is_empty(qp->rq) ||
        !mana_wq_fetch(core, qp->rq, mana_wq_head(qp->rq), &wqe)) {
        return;
    }
    if (sizeof(grh) + packet->length > wqe.length) {
        core->rnic->stats[MANA_RDMA_RECEIVE_LENGTH_ERRORS]++;
        return;
    }
    mana_roce_get_grh(frame, grh);
    if (mana_wqe_dma(core, qp->rq, &wqe, MANA_WRITE, 0, grh, sizeof(grh)) ==
        MANA_ACCESS_OK &&
        mana_wqe_dma(core, qp->rq, &wqe, MANA_WRITE, sizeof(grh),
                     packet->payload, packet->length) == MANA_ACCESS_OK) {
        core->rnic->stats[MANA_RDMA_RX_SENDS]++;
        qp->rq->ring.head += wqe.size;
        mana_qp_post_cqe(core, qp, qp->receive_cq, qp->rq, &completion);
    }
}
