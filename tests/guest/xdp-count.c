/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Print how many XDP programs the kernel holds. */

#include <linux/bpf.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest.h"

static int is_xdp(uint32_t id)
{
    static union bpf_attr opening, query;
    struct bpf_prog_info about = { 0 };

    opening.prog_id = id;
    query.info.bpf_fd = syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &opening,
                                sizeof(opening));
    query.info.info = (uintptr_t)&about;
    query.info.info_len = sizeof(about);
    return !syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &query, sizeof(query)) &&
           about.type == BPF_PROG_TYPE_XDP;
}

int main(void)
{
    static union bpf_attr walk;
    int count = 0;

    while (!syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &walk, sizeof(walk))) {
        walk.start_id = walk.next_id;
        count += is_xdp(walk.next_id);
    }
    printf("%d\n", count);
    return 0;
}
