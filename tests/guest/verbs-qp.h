/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One end of a connection, for the guest programs that move data */

#ifndef GUEST_VERBS_QP_H
#define GUEST_VERBS_QP_H

#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

#include "verbs.h"

#define PORT            1
#define GUARD           0xa5
#define READS_AT_ONCE   4
#define FOREVER         7   /* as a count of RNR retries */
#define REMOTE_ACCESS   (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)
#define FULL_ACCESS     (IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS)

/* For the verbs that return an object */
#define MADE(call)                          \
    ({                                      \
        __auto_type object_ = (call);       \
        if (!object_) {                     \
            err(1, "%s", #call);            \
        }                                   \
        object_;                            \
    })

typedef struct QpOptions {
    enum ibv_qp_type type;
    int gid_index;
    int depth;
    int sges;
    int timeout;    /* 4.096 us << timeout */
    int rnr_retries;
    int access;
} QpOptions;

#define DEFAULT_QP_OPTIONS {                                    \
    .type = IBV_QPT_RC, .depth = 4, .sges = 1, .timeout = 18,   \
    .rnr_retries = FOREVER, .access = REMOTE_ACCESS,            \
}

typedef struct QpAddress {
    union ibv_gid gid;
    uint64_t qpn;
} QpAddress;

/* Near the end of the 24 bits, so that every connection wraps them */
#define FIRST_PSN 0xfffff0

static inline struct ibv_qp *create_qp_on(struct ibv_pd *pd,
                                          const QpOptions *options,
                                          struct ibv_cq *send_cq,
                                          struct ibv_cq *receive_cq)
{
    struct ibv_qp_init_attr init = {
        .send_cq = send_cq,
        .recv_cq = receive_cq,
        .qp_type = options->type,
        .cap = { options->depth, options->depth, options->sges, options->sges },
    };
    struct ibv_qp *qp = MADE(ibv_create_qp(pd, &init));
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_INIT,
        .port_num = PORT,
        .qp_access_flags = options->access,
    };

    MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX |
                                  IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
    return qp;
}

static inline struct ibv_qp *create_qp(struct ibv_pd *pd,
                                       const QpOptions *options)
{
    int entries = 2 * options->depth;
    struct ibv_context *context = pd->context;
    struct ibv_cq *cq = MADE(ibv_create_cq(context, entries, NULL, NULL, 0));

    return create_qp_on(pd, options, cq,
                        MADE(ibv_create_cq(context, entries, NULL, NULL, 0)));
}

static inline QpAddress qp_address(struct ibv_qp *qp, const QpOptions *options)
{
    QpAddress address = { .qpn = qp->qp_num };

    MUST(ibv_query_gid(qp->context, PORT, options->gid_index, &address.gid));
    return address;
}

static inline void connect_qp(struct ibv_qp *qp, const QpOptions *options,
                              QpAddress peer)
{
    int to_receive = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
                     IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    int to_send = IBV_QP_STATE | IBV_QP_SQ_PSN;
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_RTR,
        .path_mtu = IBV_MTU_1024,
        .dest_qp_num = peer.qpn,
        .rq_psn = FIRST_PSN,
        .sq_psn = FIRST_PSN,
        .max_dest_rd_atomic = READS_AT_ONCE,
        .max_rd_atomic = READS_AT_ONCE,
        .min_rnr_timer = 12,
        .timeout = options->timeout,
        .retry_cnt = 7,
        .rnr_retry = options->rnr_retries,
        .ah_attr = {
            .is_global = true,
            .port_num = PORT,
            .grh.dgid = peer.gid,
            .grh.sgid_index = options->gid_index,
            .grh.hop_limit = 64,
        },
    };

    if (options->type == IBV_QPT_RC) {
        to_receive |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
        to_send |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                   IBV_QP_MAX_QP_RD_ATOMIC;
    }
    MUST(ibv_modify_qp(qp, &attr, to_receive));
    attr.qp_state = IBV_QPS_RTS;
    MUST(ibv_modify_qp(qp, &attr, to_send));
}

/* Two QPs that reach each other through the device's loopback */
typedef struct QpPair {
    struct ibv_qp *requester;
    struct ibv_qp *responder;
} QpPair;

static inline void connect_pair(QpPair pair, const QpOptions *options)
{
    connect_qp(pair.requester, options, qp_address(pair.responder, options));
    connect_qp(pair.responder, options, qp_address(pair.requester, options));
}

static inline QpPair create_pair(struct ibv_pd *pd, const QpOptions *options)
{
    QpPair pair = { create_qp(pd, options), create_qp(pd, options) };

    connect_pair(pair, options);
    return pair;
}

static inline void post_receive(struct ibv_qp *qp, uint64_t id,
                                struct ibv_sge *sges, int count)
{
    struct ibv_recv_wr wr = { .wr_id = id, .sg_list = sges, .num_sge = count };
    struct ibv_recv_wr *bad;

    MUST(ibv_post_recv(qp, &wr, &bad));
}

/* For a SEND, @remote is where the responder receives. */
static inline void post_transfer(QpPair pair, enum ibv_wr_opcode opcode,
                                 struct ibv_sge local, struct ibv_sge remote)
{
    struct ibv_send_wr *bad, wr = {
        .sg_list = &local,
        .num_sge = 1,
        .opcode = opcode,
        .send_flags = IBV_SEND_SIGNALED,
        .wr.rdma = { remote.addr, remote.lkey },
    };

    if (opcode == IBV_WR_SEND && remote.length) {
        post_receive(pair.responder, 0, &remote, 1);
    }
    MUST(ibv_post_send(pair.requester, &wr, &bad));
}

/* Spinning would take the host's CPU from the device. */
static inline struct ibv_wc next_completion(struct ibv_cq *cq)
{
    struct ibv_wc wc;
    int count = ibv_poll_cq(cq, 1, &wc);

    for (; !count; count = ibv_poll_cq(cq, 1, &wc)) {
        usleep(200);
    }
    if (count < 0) {
        errx(1, "ibv_poll_cq failed");
    }
    return wc;
}

static inline struct ibv_wc expect_completion(struct ibv_cq *cq,
                                              enum ibv_wc_status status)
{
    struct ibv_wc wc = next_completion(cq);

    if (wc.status != status) {
        errx(1, "a work request ended with '%s' (vendor code 0x%x), not '%s'",
             ibv_wc_status_str(wc.status), wc.vendor_err,
             ibv_wc_status_str(status));
    }
    return wc;
}

/* Bytes that do not repeat, so that none fits in another's place */
static inline uint8_t *make_pattern(size_t length)
{
    size_t count = length / sizeof(uint64_t) + 1;
    uint64_t *words = MADE(calloc(count, sizeof(*words)));
    uint64_t state = 1;

    for (size_t i = 0; i < count; i++) {
        state = state * 6364136223846793005ULL + 1442695040888963407ULL;
        words[i] = state ^ state >> 32;
    }
    return (uint8_t *)words;
}

static inline void expect_bytes(const char *what, const uint8_t *found,
                                const uint8_t *due, size_t length)
{
    size_t at = 0;

    if (memcmp(found, due, length)) {
        while (found[at] == due[at]) {
            at++;
        }
        errx(1, "wrong data in %s: byte %zu is 0x%02x, not 0x%02x", what, at,
             found[at], due[at]);
    }
}

#endif
