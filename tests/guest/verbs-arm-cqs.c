/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * verbs-arm-cqs DEVICE COUNT [hold]: open COUNT contexts, and arm a CQ in each.
 *
 * With "hold", a process stays behind with everything open, and its id is
 * printed.
 */

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "verbs.h"

#define MAX_CONTEXTS 64

static struct ibv_cq *create_cq(struct ibv_context *context, int index)
{
    struct ibv_comp_channel *channel = ibv_create_comp_channel(context);
    struct ibv_cq *cq;

    if (!channel) {
        err(1, "ibv_create_comp_channel");
    }
    /* Rings from 4 KiB to 128 KiB lie on either side of every CPU page size. */
    cq = ibv_create_cq(context, 64 << index % 6, NULL, channel,
                       index % context->num_comp_vectors);
    if (!cq) {
        err(1, "ibv_create_cq");
    }
    return cq;
}

static void close_context(struct ibv_cq *cq)
{
    struct ibv_context *context = cq->context;
    struct ibv_comp_channel *channel = cq->channel;

    MUST(ibv_destroy_cq(cq));
    MUST(ibv_destroy_comp_channel(channel));
    MUST(ibv_close_device(context));
}

/*
 * Go on in a child, and return where it has to say that it is ready.  A fork
 * with doorbells mapped makes lockdep find fault with the RDMA core.
 */
static int detach(void)
{
    int ready[2];
    pid_t holder;
    char word;

    holder = pipe(ready) ? -1 : fork();
    if (holder < 0) {
        err(1, "fork");
    }
    if (holder == 0) {
        return ready[1];
    }
    close(ready[1]);
    if (read(ready[0], &word, 1) != 1) {
        exit(1);
    }
    printf("%d\n", holder);
    exit(0);
}

int main(int argc, char **argv)
{
    struct ibv_cq *cqs[MAX_CONTEXTS];
    long count;
    int ready;

    if (argc != 3 && (argc != 4 || strcmp(argv[3], "hold") != 0)) {
        errx(2, "usage: verbs-arm-cqs DEVICE COUNT [hold]");
    }
    count = parse_number(argv[2], 1, MAX_CONTEXTS);
    ready = argc == 4 ? detach() : -1;
    for (int i = 0; i < count; i++) {
        cqs[i] = create_cq(open_device(argv[1]), i);
    }
    for (int i = 0; i < count; i++) {
        struct ibv_wc completion;

        MUST(ibv_req_notify_cq(cqs[i], 0));
        if (ibv_poll_cq(cqs[i], 1, &completion)) {
            errx(1, "CQ %d has no queue, yet polling it finds something", i);
        }
    }
    if (argc == 4 && write(ready, "", 1) == 1) {
        pause();
    }
    for (int i = 0; i < count; i++) {
        close_context(cqs[i]);
    }
    return 0;
}
