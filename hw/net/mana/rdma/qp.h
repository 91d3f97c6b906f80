/*
 * MANA: RDMA queue pairs
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_NET_MANA_RDMA_QP_H
#define HW_NET_MANA_RDMA_QP_H

#include "hw/net/mana/rdma.h"
#include "hw/net/mana/base/core.h"
#include "hw/net/mana/queue/wq.h"
#include "hw/net/mana/port/port.h"
#include "hw/net/mana/rdma/adapter.h"

#define MANA_MAX_READS      32
#define MANA_MMQ_SLOT       2   /* among a QP's queues */
#define MANA_MAX_MESSAGE    (16 * MiB)

typedef enum ManaQpType {
    MANA_QP_RC,
    MANA_QP_UC,
    MANA_QP_UD,
    MANA_QP_GSI,
    MANA_QP_TYPES,
} ManaQpType;

typedef struct ManaQpAttributes {
    ManaPath path;
    uint32_t mtu;           /* in bytes */
    uint32_t peer_qpn;
    uint32_t qkey;
    uint32_t access;
    uint8_t timeout;
    uint8_t retries;
    uint8_t rnr_retries;
    uint8_t rnr_timer;
    uint8_t outbound_reads;
    bool refuses_reads;     /* it was allowed no inbound one */
    uint32_t ece_declined;  /* of the options on offer */
} ManaQpAttributes;

/*
 * WQEs stay in the ring until they are acknowledged, and are read again to be
 * sent again. In PSNs: head_psn <= acked <= send_psn <= frontier.
 */
typedef struct ManaRequester {
    uint32_t head_psn;      /* the first of the oldest unfinished WQE */
    uint32_t acked;         /* the oldest that is not acknowledged */
    uint32_t cursor;        /* ring position of the WQE being sent */
    uint32_t cursor_psn;    /* its first */
    uint32_t send_psn;
    uint32_t frontier;      /* the first that has never been sent */
    bool has_ssns;          /* which a stream of the first release lacks */
    uint32_t head_ssn;
    uint32_t cursor_ssn;
    uint32_t last_fsn;      /* that the MMQ has finished */
    uint16_t last_rsn;      /* of the READs that have finished */
    uint32_t reads;         /* between the head and the cursor */
    bool cursor_failed;     /* it is blamed once those before it finish */

    uint8_t retries_used;
    uint8_t rnr_retries_used;
    bool has_rewound;       /* since the last progress */
    bool waits_for_rnr;
    ManaEvent timer;

    bool armed;
    uint32_t arm_psn;
    uint32_t reported;
} ManaRequester;

typedef struct ManaReadJob {
    ManaSge rest;
    uint32_t psn;
    bool has_begun;
} ManaReadJob;

typedef struct ManaResponder {
    uint32_t expected;
    uint32_t msn;
    uint32_t operation;     /* of the message under way, or 0 */
    uint32_t received;      /* its bytes so far */
    ManaSge target;         /* of a WRITE */

    bool is_waiting;        /* for a PSN that a NAK has asked for */
    uint8_t syndrome;       /* to send after the READ responses, or 0 */
    uint32_t fatal_error;   /* which follows that */
    uint32_t read_count;
    ManaReadJob reads[MANA_MAX_READS];
    ManaEvent respond;
} ManaResponder;

/* What a QP is created with on newer firmware. On any other, it is all 0. */
typedef struct ManaQpOptions {
    uint32_t wqe_size;      /* of each in the SQ, or 0 if they vary */
    bool has_read_msns;
    bool has_port;          /* a GSI QP that is not for all ports */
    uint32_t port;
} ManaQpOptions;

typedef struct ManaQp {
    ManaObject object;
    uint32_t type;
    uint32_t state;
    uint32_t pd_id;
    uint32_t send_cq_id;
    uint32_t receive_cq_id;
    uint32_t slots;         /* a bit for each of @queues that exists */
    ManaQpOptions options;
    ManaQpAttributes attributes;
    ManaRequester requester;
    ManaResponder responder;
    bool send_flushed;
    bool receive_flushed;
    bool owes_fatal_event;

    ManaAdapter *adapter;
    ManaPd *pd;
    ManaCq *send_cq;
    ManaCq *receive_cq;
    ManaWq *queues[MANA_QP_QUEUES];
    ManaWq *sq;
    ManaWq *rq;
    ManaWq *mmq;            /* NULL unless the firmware serves it */
    ManaWq *read_rq;        /* buffers for the responses to READs */
} ManaQp;

typedef struct ManaQpSpec {
    ManaQpType type;
    ManaQpState state;
    ManaQpOptions options;
    const ManaPd *pd;
    const ManaCq *send_cq;
    const ManaCq *receive_cq;
    ManaRingSpec rings[MANA_QP_QUEUES];     /* with no region if absent */
} ManaQpSpec;

extern const VMStateDescription vmstate_mana_qp;

static inline uint32_t mana_qpn(const ManaQp *qp)
{
    return mana_wq_id(qp->rq);
}

static inline bool mana_qp_is_datagram(const ManaQp *qp)
{
    return qp->type == MANA_QP_UD || qp->type == MANA_QP_GSI;
}

static inline ManaRoceService mana_qp_service(const ManaQp *qp)
{
    return qp->type == MANA_QP_RC ? MANA_ROCE_RC :
           qp->type == MANA_QP_UC ? MANA_ROCE_UC : MANA_ROCE_UD;
}

static inline bool mana_qp_has_extended_wqes(const ManaCore *core,
                                             const ManaQp *qp)
{
    return qp->type == MANA_QP_RC &&
           mana_firmware_has_rdma(&core->config,
                                  MANA_RDMA_FEATURE_EXTENDED_WQES);
}

static inline uint32_t mana_qp_next_fsn(const ManaQp *qp)
{
    return mana_psn_add(qp->requester.last_fsn, 1);
}

/* Even an empty message takes one. */
static inline uint32_t mana_qp_packets(const ManaQp *qp, uint32_t length)
{
    return length ? (length - 1) / qp->attributes.mtu + 1 : 1;
}

/* qp.c. A QP is of no use until it is linked; doorbells then run @work. */
ManaQp *mana_qp_create(ManaCore *core, const ManaQpSpec *spec);
bool mana_qp_link(ManaCore *core, ManaQp *qp, ManaEventFn *work);
/* Of one that was loaded */
bool mana_qp_is_valid(const ManaQp *qp);
void mana_qp_destroy(ManaCore *core, ManaQp *qp);
/* A GSI QP that has a port is found only by that port's MAC address. */
ManaQp *mana_qp_find(const ManaCore *core, uint32_t qpn);
ManaQp *mana_qp_find_gsi(const ManaCore *core, const uint8_t *mac);
void mana_qp_set_state(ManaCore *core, ManaQp *qp, ManaQpState state);

/* One of the two errors is the cause; the other side is flushed. */
void mana_qp_fail(ManaCore *core, ManaQp *qp, ManaRdmaError send_error,
                  ManaRdmaError receive_error);

/* The same with no CQE and no event, for a caller that has told the driver */
void mana_qp_fail_silently(ManaCore *core, ManaQp *qp, ManaRdmaError send_error,
                           ManaRdmaError receive_error);

void mana_qp_post_cqe(ManaCore *core, const ManaQp *qp, ManaCq *cq,
                      const ManaWq *wq, const ManaRdmaCompletion *completion);
/* In the error state: tell the driver what it has not heard yet. */
void mana_qp_drain(ManaCore *core, ManaQp *qp);
ManaRdmaError mana_qp_local_error(ManaAccessResult result,
                                  ManaDirection direction);

/* rnic.c: link a QP, and hand it to the engines below. */
bool mana_rnic_start_qp(ManaCore *core, ManaQp *qp);

/* wire.c. Given its flags and length, find room for the payload. */
void mana_wire_prepare(ManaQp *qp, const ManaPath *path,
                       ManaRocePacket *packet);

/* If not, @retry will run when it is worth asking again. */
bool mana_wire_is_ready(ManaCore *core, ManaQp *qp, ManaEvent *retry);
bool mana_wire_is_congested(ManaCore *core, const ManaQp *qp,
                            const ManaPath *path);
void mana_wire_send(ManaCore *core, ManaQp *qp, const ManaPath *path,
                    const ManaRocePacket *packet);

/* requester.c */
void mana_requester_start(ManaQp *qp, uint32_t psn);
void mana_requester_arm(ManaCore *core, ManaWq *read_rq, uint32_t psn);
void mana_requester_send(ManaCore *core, ManaQp *qp);
void mana_requester_receive(ManaCore *core, ManaQp *qp,
                            const ManaRocePacket *packet);
void mana_requester_timeout(ManaCore *core, ManaEvent *event);

/* mmq.c */
void mana_mmq_serve(ManaCore *core, ManaQp *qp);
/* For a peer's SEND. A failure is reported. */
bool mana_mmq_invalidate_remotely(ManaCore *core, const ManaQp *qp,
                                  uint32_t key);

/* responder.c */
void mana_responder_receive(ManaCore *core, ManaQp *qp,
                            const ManaRocePacket *packet);
void mana_responder_respond(ManaCore *core, ManaEvent *event);

/* datagram.c */
void mana_datagram_send(ManaCore *core, ManaQp *qp);
void mana_datagram_receive(ManaCore *core, ManaQp *qp, const uint8_t *frame,
                           const ManaRocePacket *packet);

#endif
