/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * verbs-values DEVICE GID-INDEX SUBJECT: use verbs with values that cannot be
 * mistaken for one another, and print them as "NAME VALUE", so that the host
 * can compare them with what the device knows.
 *
 *   limits   what the driver reports of the device and its first port
 *   rights   the access flags of each MR that was registered
 *   connect  the attributes that a QP was given; its peer's address comes last
 *   event    nothing, once a completion has raised an event on each vector
 */

#include <arpa/inet.h>
#include <poll.h>

#include "verbs-qp.h"

#define PATIENCE_MS 60000

#define SHOW(from, member) printf(#member " %ju\n", (uintmax_t)(from).member)

static void show_limits(struct ibv_context *context)
{
    struct ibv_device_attr device;
    struct ibv_port_attr port;
    __be16 pkey;

    MUST(ibv_query_device(context, &device));
    MUST(ibv_query_port(context, PORT, &port));
    MUST(ibv_query_pkey(context, PORT, 0, &pkey));
    SHOW(device, node_guid);
    SHOW(device, page_size_cap);
    SHOW(device, max_qp);
    SHOW(device, max_qp_wr);
    SHOW(device, max_sge);
    SHOW(device, max_cq);
    SHOW(device, max_mr);
    SHOW(device, max_pd);
    SHOW(device, max_qp_rd_atom);
    SHOW(device, max_qp_init_rd_atom);
    SHOW(device, phys_port_cnt);
    SHOW(port, state);
    SHOW(port, active_mtu);
    SHOW(port, max_msg_sz);
    SHOW(port, link_layer);
    printf("pkey %u\n", ntohs(pkey));
}

static void try_rights(struct ibv_pd *pd)
{
    static const int flags[] = {
        0,
        IBV_ACCESS_LOCAL_WRITE,
        IBV_ACCESS_REMOTE_READ,
        IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
        IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_RELAXED_ORDERING,
        IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
        IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND,
    };
    static char buffer[100];

    for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
        struct ibv_mr *mr = ibv_reg_mr(pd, buffer, sizeof(buffer), flags[i]);

        printf("%s %d\n", mr ? "registered" : "refused", flags[i]);
    }
}

static void try_connecting(struct ibv_pd *pd, QpOptions *options,
                           const char *peer)
{
    struct ibv_qp *qp = create_qp(pd, options);
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_RTR,
        .path_mtu = IBV_MTU_512,
        .dest_qp_num = 0xabcd12,
        .rq_psn = 0x123456,
        .sq_psn = 0xfedcba,
        .max_dest_rd_atomic = 3,
        .max_rd_atomic = 2,
        .min_rnr_timer = 21,
        .timeout = 17,
        .retry_cnt = 6,
        .rnr_retry = 5,
        .ah_attr = {
            .is_global = true,
            .port_num = PORT,
            .grh = {
                .flow_label = 0x9a5c3,
                .sgid_index = options->gid_index,
                .traffic_class = 0x6a,
            },
        },
    };

    if (inet_pton(AF_INET6, peer, &attr.ah_attr.grh.dgid) != 1) {
        errx(2, "'%s' is no GID", peer);
    }
    MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
                       IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
    attr.qp_state = IBV_QPS_RTS;
    MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN |
                       IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                       IBV_QP_MAX_QP_RD_ATOMIC));
    SHOW(*options, access);
    SHOW(attr, path_mtu);
    SHOW(attr, dest_qp_num);
    SHOW(attr, rq_psn);
    SHOW(attr, sq_psn);
    SHOW(attr, max_dest_rd_atomic);
    SHOW(attr, max_rd_atomic);
    SHOW(attr, min_rnr_timer);
    SHOW(attr, timeout);
    SHOW(attr, retry_cnt);
    SHOW(attr, rnr_retry);
    SHOW(attr.ah_attr.grh, flow_label);
    SHOW(attr.ah_attr.grh, traffic_class);
}

static void await_event(struct ibv_pd *pd, const QpOptions *options, int vector)
{
    struct ibv_comp_channel *channel =
        MADE(ibv_create_comp_channel(pd->context));
    struct ibv_cq *cq = MADE(ibv_create_cq(pd->context, 2 * options->depth,
                                           NULL, channel, vector));
    QpPair pair = { create_qp(pd, options), create_qp_on(pd, options, cq, cq) };
    static char buffer[8];
    struct ibv_mr *mr = MADE(ibv_reg_mr(pd, buffer, sizeof(buffer),
                                        IBV_ACCESS_LOCAL_WRITE));
    struct ibv_sge sge = { (uintptr_t)buffer, sizeof(buffer), mr->lkey };
    struct pollfd event = { channel->fd, POLLIN };

    connect_pair(pair, options);
    MUST(ibv_req_notify_cq(cq, 0));
    post_transfer(pair, IBV_WR_SEND, sge, sge);
    if (poll(&event, 1, PATIENCE_MS) != 1) {
        errx(1, "a completion raised no event on vector %d", vector);
    }
    expect_completion(cq, IBV_WC_SUCCESS);
}

int main(int argc, char **argv)
{
    const char *subject = argc > 3 ? argv[3] : "";
    QpOptions options = DEFAULT_QP_OPTIONS;
    struct ibv_pd *pd;

    if (argc != (strcmp(subject, "connect") ? 4 : 5)) {
        errx(2, "usage: verbs-values DEVICE GID-INDEX SUBJECT [PEER]");
    }
    options.gid_index = (int)parse_number(argv[2], 0, 255);
    options.access = IBV_ACCESS_REMOTE_READ;
    pd = MADE(ibv_alloc_pd(open_device(argv[1])));
    if (!strcmp(subject, "limits")) {
        show_limits(pd->context);
    } else if (!strcmp(subject, "rights")) {
        try_rights(pd);
    } else if (!strcmp(subject, "connect")) {
        try_connecting(pd, &options, argv[4]);
    } else if (!strcmp(subject, "event")) {
        for (int i = 0; i < pd->context->num_comp_vectors; i++) {
            await_event(pd, &options, i);
        }
    } else {
        errx(2, "no subject is named '%s'", subject);
    }
    return 0;
}
