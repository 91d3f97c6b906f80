/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * verbs-can DEVICE GID-INDEX: print what this rdma-core can do on this driver,
 * a word on each line.
 */

#include "verbs-qp.h"

#define POLLS 500

static void tell(const char *ability, bool is_there)
{
    if (is_there) {
        puts(ability);
    }
}

static bool has_uc(struct ibv_pd *pd)
{
    struct ibv_cq *cq = MADE(ibv_create_cq(pd->context, 2, NULL, NULL, 0));
    struct ibv_qp_init_attr init = {
        .send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_UC,
        .cap = { 1, 1, 1, 1 },
    };

    return ibv_create_qp(pd, &init);
}

/* Older providers send the first SGE again in place of the second. */
static bool has_many_sges(QpPair pair, struct ibv_mr *mr)
{
    char *bytes = mr->addr;
    struct ibv_sge whole = { (uintptr_t)bytes + 2, 2, mr->lkey }, parts[] = {
        { (uintptr_t)bytes, 1, mr->lkey },
        { (uintptr_t)bytes + 1, 1, mr->lkey },
    };
    struct ibv_send_wr *bad, wr = {
        .sg_list = parts, .num_sge = 2, .opcode = IBV_WR_SEND,
    };

    post_receive(pair.responder, 0, &whole, 1);
    MUST(ibv_post_send(pair.requester, &wr, &bad));
    expect_completion(pair.responder->recv_cq, IBV_WC_SUCCESS);
    return bytes[3] == bytes[1];
}

/* The send waits for a receive that never comes, and is then flushed. */
static bool has_error_completions(QpPair pair, struct ibv_mr *mr)
{
    struct ibv_sge sge = { (uintptr_t)mr->addr, 1, mr->lkey };
    struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };
    struct ibv_wc wc;

    post_transfer(pair, IBV_WR_SEND, sge, (struct ibv_sge) { 0 });
    MUST(ibv_modify_qp(pair.requester, &attr, IBV_QP_STATE));
    for (int i = 0; i < POLLS; i++) {
        if (ibv_poll_cq(pair.requester->send_cq, 1, &wc) > 0) {
            return wc.status != IBV_WC_SUCCESS;
        }
        usleep(2000);
    }
    return false;
}

int main(int argc, char **argv)
{
    static char buffer[] = "ab..";
    struct ibv_alloc_dm_attr memory = { .length = 4096 };
    QpOptions options = DEFAULT_QP_OPTIONS;
    struct ibv_device_attr device;
    struct ibv_port_attr port;
    struct ibv_pd *pd;
    struct ibv_mr *mr;
    QpPair pair;

    if (argc != 3) {
        errx(2, "usage: verbs-can DEVICE GID-INDEX");
    }
    options.gid_index = (int)parse_number(argv[2], 0, 255);
    options.sges = 2;
    pd = MADE(ibv_alloc_pd(open_device(argv[1])));
    mr = MADE(ibv_reg_mr(pd, buffer, sizeof(buffer), FULL_ACCESS));
    pair = create_pair(pd, &options);
    MUST(ibv_query_device(pd->context, &device));
    MUST(ibv_query_port(pd->context, PORT, &port));

    tell("cm", port.port_cap_flags & IBV_PORT_CM_SUP);
    tell("gigantic", device.page_size_cap & 1 << 30);
    tell("uc", has_uc(pd));
    tell("zero-based", ibv_reg_mr(pd, buffer, 1, IBV_ACCESS_ZERO_BASED));
    tell("dma-buf", !ibv_reg_dmabuf_mr(pd, 0, 1, 0, -1, 0) && errno == EBADF);
    tell("device-memory", ibv_alloc_dm(pd->context, &memory));
    tell("windows", ibv_alloc_mw(pd, IBV_MW_TYPE_1));
    tell("many-sges", has_many_sges(pair, mr));
    tell("error-completions",
         has_error_completions(create_pair(pd, &options), mr));
    return 0;
}
