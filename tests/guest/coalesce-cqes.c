/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Set ethtool's rx-cqe-frames, which Debian's ethtool does not know.
 */

#include <linux/ethtool_netlink.h>
#include <net/if.h>

#include "netlink.h"

enum { ATTR_RX_CQE_FRAMES = 31 };

int main(int argc, char **argv)
{
    struct {
        struct nlattr attribute;
        uint32_t index;
    } device = { { sizeof(device), ETHTOOL_A_HEADER_DEV_INDEX } };
    int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_GENERIC);
    Message message;
    uint32_t frames;

    device.index = argc == 3 ? if_nametoindex(argv[1]) : 0;
    if (!device.index) {
        errx(2, "usage: coalesce-cqes INTERFACE FRAMES");
    }
    if (fd < 0) {
        err(1, "socket");
    }
    frames = parse_number(argv[2], 1, 8);
    begin(&message, find_family(fd, ETHTOOL_GENL_NAME),
          ETHTOOL_MSG_COALESCE_SET);
    message.header.nlmsg_flags |= NLM_F_ACK;
    put(&message, ETHTOOL_A_COALESCE_HEADER | NLA_F_NESTED, &device,
        sizeof(device));
    put(&message, ATTR_RX_CQE_FRAMES, &frames, sizeof(frames));
    exchange(fd, &message, "the setting was refused");
    return 0;
}
