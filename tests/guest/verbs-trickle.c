/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * verbs-trickle DEVICE GID-INDEX: keep an RC write under way between two QPs,
 * with little use of the CPU, until the device goes away.
 */

#include "verbs-qp.h"

#define LENGTH     (32 << 10)
#define PAUSE_USEC 20000
#define MAX_PAUSES 30000

static bool has_gid(struct ibv_context *context, int index)
{
    struct ibv_gid_entry entry;
    int error = ibv_query_gid_ex(context, 1, index, &entry, 0);

    if (error && error != ENODATA) {
        errx(1, "the device has gone");
    }
    return !error;
}

int main(int argc, char **argv)
{
    static uint8_t buffers[2][LENGTH];
    QpOptions options = DEFAULT_QP_OPTIONS;
    struct ibv_sge from, to;
    struct ibv_pd *pd;
    struct ibv_mr *mr;
    struct ibv_wc wc;
    int pauses = 0;
    QpPair pair;

    if (argc != 3) {
        errx(2, "usage: verbs-trickle DEVICE GID-INDEX");
    }
    options.gid_index = parse_number(argv[2], 0, 255);
    pd = MADE(ibv_alloc_pd(open_device(argv[1])));
    mr = MADE(ibv_reg_mr(pd, buffers, sizeof(buffers), FULL_ACCESS));
    from = (struct ibv_sge) { (uintptr_t)buffers[0], LENGTH, mr->lkey };
    to = (struct ibv_sge) { (uintptr_t)buffers[1], LENGTH, mr->rkey };
    while (!has_gid(pd->context, options.gid_index) && pauses++ < MAX_PAUSES) {
        usleep(PAUSE_USEC);
    }
    pair = create_pair(pd, &options);
    post_transfer(pair, IBV_WR_RDMA_WRITE, from, to);
    while (has_gid(pd->context, options.gid_index) && pauses++ < MAX_PAUSES) {
        usleep(PAUSE_USEC);
        if (ibv_poll_cq(pair.requester->send_cq, 1, &wc) > 0) {
            post_transfer(pair, IBV_WR_RDMA_WRITE, from, to);
        }
    }
    return 0;
}
