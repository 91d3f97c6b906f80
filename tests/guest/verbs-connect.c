/* SPDX-License-Identifier: GPL-2.0-or-later */
/* verbs-connect DEVICE: connect two RC QPs to each other, and send nothing. */

#include "verbs-qp.h"

int main(int argc, char **argv)
{
    QpOptions options = DEFAULT_QP_OPTIONS;

    if (argc != 2) {
        errx(2, "usage: verbs-connect DEVICE");
    }
    create_pair(MADE(ibv_alloc_pd(open_device(argv[1]))), &options);
    return 0;
}
