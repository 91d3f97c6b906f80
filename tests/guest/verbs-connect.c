/* SPDX-License-Identifier: GPL-2.0-or-later */
/* verbs-connect DEVICE: connect two RC QPs to each other, and send nothing. */

#include "verbs-qp.h"

#define GIDS_SEARCHED 8

/* A kernel without IPv6 has no route to the default GID. */
static int prefer_ipv4(struct ibv_context *context)
{
    union ibv_gid gid;

    for (int i = 0; i < GIDS_SEARCHED; i++) {
        if (!ibv_query_gid(context, PORT, i, &gid) &&
            !gid.raw[0] && gid.raw[10] == 0xff) {
            return i;
        }
    }
    return 0;
}

int main(int argc, char **argv)
{
    QpOptions options = DEFAULT_QP_OPTIONS;
    struct ibv_context *context;

    if (argc != 2) {
        errx(2, "usage: verbs-connect DEVICE");
    }
    context = open_device(argv[1]);
    options.gid_index = prefer_ipv4(context);
    create_pair(MADE(ibv_alloc_pd(context)), &options);
    return 0;
}
