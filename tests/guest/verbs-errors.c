/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Make one transfer that must fail, and tell how it did.
 *
 * verbs-errors DEVICE GID-INDEX send|write|read local|remote FLAW OUTCOME...
 *
 * The FLAW is in the buffer or QP of that side; see spoil() and main().  Each
 * OUTCOME is awaited and printed in turn: "send" and "receive" give the status
 * of a completion, and "event" the next asynchronous event.  The first line is
 * the flawed buffer's key and address.  Memory must stay as it was.
 */

#include "verbs-qp.h"

#define LENGTH  1000    /* one packet, so that none of it is delivered */
#define SIZE    (4 * LENGTH)

static bool is(const char *word, const char *name)
{
    return !strcmp(word, name);
}

static enum ibv_wr_opcode parse_opcode(const char *word)
{
    if (!is(word, "send") && !is(word, "write") && !is(word, "read")) {
        errx(2, "'%s' is not send, write or read", word);
    }
    return is(word, "send") ? IBV_WR_SEND :
           is(word, "write") ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ;
}

/* This device's lkey and rkey are equal. */
static struct ibv_sge make_buffer(struct ibv_pd *pd, uint8_t *bytes, int access)
{
    struct ibv_mr *mr = MADE(ibv_reg_mr(pd, bytes, LENGTH, access));

    return (struct ibv_sge) { (uintptr_t)bytes, LENGTH, mr->lkey };
}

static void spoil(struct ibv_pd *pd, uint8_t *bytes, const char *flaw,
                  struct ibv_sge *sge)
{
    if (is(flaw, "stale-key")) {
        struct ibv_mr *mr = MADE(ibv_reg_mr(pd, bytes, LENGTH, FULL_ACCESS));

        sge->lkey = mr->lkey;
        MUST(ibv_dereg_mr(mr));
        /* The next MR may well get the same index. */
        make_buffer(pd, bytes, FULL_ACCESS);
    } else if (is(flaw, "other-pd")) {
        *sge = make_buffer(MADE(ibv_alloc_pd(pd->context)), bytes, FULL_ACCESS);
    } else if (is(flaw, "no-rights")) {
        *sge = make_buffer(pd, bytes, 0);
    } else if (is(flaw, "read-only")) {
        *sge = make_buffer(pd, bytes, FULL_ACCESS & ~IBV_ACCESS_REMOTE_WRITE);
    } else if (is(flaw, "write-only")) {
        *sge = make_buffer(pd, bytes, FULL_ACCESS & ~IBV_ACCESS_REMOTE_READ);
    } else if (is(flaw, "before-start")) {
        sge->addr--;
    } else if (is(flaw, "past-end")) {
        sge->addr++;
    } else if (is(flaw, "window-1")) {
        sge->lkey = MADE(ibv_alloc_mw(pd, IBV_MW_TYPE_1))->rkey;
    } else if (is(flaw, "window-2")) {
        sge->lkey = MADE(ibv_alloc_mw(pd, IBV_MW_TYPE_2))->rkey;
    } else if (is(flaw, "short")) {
        sge->length--;
    } else if (is(flaw, "no-receive")) {
        sge->length = 0;
    } else if (!is(flaw, "closed-qp") && !is(flaw, "none")) {
        errx(2, "no flaw is named '%s'", flaw);
    }
}

static void print_status(struct ibv_cq *cq)
{
    puts(ibv_wc_status_str(next_completion(cq).status));
}

static void print_outcome(QpPair pair, const char *outcome)
{
    struct ibv_async_event event;

    if (is(outcome, "send")) {
        print_status(pair.requester->send_cq);
    } else if (is(outcome, "receive")) {
        print_status(pair.responder->recv_cq);
    } else if (is(outcome, "event")) {
        MUST(ibv_get_async_event(pair.requester->context, &event));
        printf("%s at the %s\n", ibv_event_type_str(event.event_type),
               event.element.qp == pair.requester ? "requester" : "responder");
        ibv_ack_async_event(&event);
    } else {
        errx(2, "'%s' is not send, receive or event", outcome);
    }
}

int main(int argc, char **argv)
{
    static uint8_t memory[SIZE], before[SIZE];
    QpOptions options = DEFAULT_QP_OPTIONS;
    uint8_t *bytes[2] = { memory + 1, memory + 2 * LENGTH };
    struct ibv_sge sges[2];
    enum ibv_wr_opcode opcode;
    struct ibv_pd *pd;
    bool is_remote;
    QpPair pair;

    if (argc < 7 || !(is(argv[4], "local") || is(argv[4], "remote"))) {
        errx(2, "usage: verbs-errors DEVICE GID-INDEX send|write|read "
                "local|remote FLAW OUTCOME...");
    }
    setlinebuf(stdout);
    opcode = parse_opcode(argv[3]);
    is_remote = is(argv[4], "remote");
    options.gid_index = parse_number(argv[2], 0, 255);
    options.timeout = 10;
    options.rnr_retries = 2;
    options.access = is(argv[5], "closed-qp") ? 0 : REMOTE_ACCESS;
    pd = MADE(ibv_alloc_pd(open_device(argv[1])));
    pair = create_pair(pd, &options);

    memcpy(before, make_pattern(SIZE), SIZE);
    memcpy(memory, before, SIZE);
    sges[0] = make_buffer(pd, bytes[0], FULL_ACCESS);
    sges[1] = make_buffer(pd, bytes[1], FULL_ACCESS);
    spoil(pd, bytes[is_remote], argv[5], &sges[is_remote]);
    printf("%u %ju\n", sges[is_remote].lkey, (uintmax_t)sges[is_remote].addr);

    post_transfer(pair, opcode, sges[0], sges[1]);
    for (int i = 6; i < argc; i++) {
        print_outcome(pair, argv[i]);
    }
    expect_bytes("memory after a failed transfer", memory, before, SIZE);
    return 0;
}
