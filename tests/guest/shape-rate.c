/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Set an interface's net shaper, which Debian's iproute2 has no command for.
 */

#include <net/if.h>

#include "netlink.h"

/* The guests' headers are older than this family. */
#define FAMILY "net-shaper"
enum { COMMAND_SET = 2, COMMAND_DELETE = 3 };
enum { ATTR_HANDLE = 1, ATTR_BW_MAX = 4, ATTR_IFINDEX = 8 };
enum { HANDLE_SCOPE = 1, SCOPE_NETDEV = 1 };

int main(int argc, char **argv)
{
    const struct {
        struct nlattr attribute;
        uint32_t scope;
    } handle = { { sizeof(handle), HANDLE_SCOPE }, SCOPE_NETDEV };
    int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_GENERIC);
    uint32_t index = argc == 3 ? if_nametoindex(argv[1]) : 0;
    Message message;
    uint64_t bps;

    if (!index) {
        errx(2, "usage: shape-rate INTERFACE MBPS, with 0 for no limit");
    }
    if (fd < 0) {
        err(1, "socket");
    }
    bps = parse_number(argv[2], 0, 1000000) * 1000000;
    begin(&message, find_family(fd, FAMILY),
          bps ? COMMAND_SET : COMMAND_DELETE);
    message.header.nlmsg_flags |= NLM_F_ACK;
    put(&message, ATTR_IFINDEX, &index, sizeof(index));
    put(&message, ATTR_HANDLE | NLA_F_NESTED, &handle, sizeof(handle));
    if (bps) {
        put(&message, ATTR_BW_MAX, &bps, sizeof(bps));
    }
    exchange(fd, &message, "the shaper was refused");
    return 0;
}
