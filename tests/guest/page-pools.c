/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * page-pools: print how many pages are still out of each page pool that its
 * driver has given up.
 */

#include <linux/netdev.h>

#include "netlink.h"

static void show(const struct nlmsghdr *pool)
{
    uint64_t pages = 0;
    int is_detached = 0;
    const struct nlattr *attribute;

    for (size_t at = NLMSG_LENGTH(GENL_HDRLEN); at < pool->nlmsg_len;
         at += NLA_ALIGN(attribute->nla_len)) {
        attribute = (const void *)((const char *)pool + at);
        is_detached |= attribute->nla_type == NETDEV_A_PAGE_POOL_DETACH_TIME;
        if (attribute->nla_type == NETDEV_A_PAGE_POOL_INFLIGHT) {
            /* It has four bytes or eight, and guests are little-endian. */
            memcpy(&pages, attribute + 1, attribute->nla_len - NLA_HDRLEN);
        }
    }
    if (is_detached) {
        printf("%ju\n", (uintmax_t)pages);
    }
}

int main(void)
{
    int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_GENERIC);
    Message message;

    begin(&message, find_family(fd, NETDEV_FAMILY_NAME),
          NETDEV_CMD_PAGE_POOL_GET);
    message.header.nlmsg_flags |= NLM_F_DUMP;
    if (send(fd, &message, message.header.nlmsg_len, 0) < 0) {
        err(1, "netlink");
    }
    for (;;) {
        ssize_t left = recv(fd, &message, sizeof(message), 0);

        if (left < 0) {
            err(1, "netlink");
        }
        for (struct nlmsghdr *part = &message.header; NLMSG_OK(part, left);
             part = NLMSG_NEXT(part, left)) {
            if (part->nlmsg_type < NLMSG_MIN_TYPE) {
                return part->nlmsg_type == NLMSG_DONE ? 0 : UNSUPPORTED;
            }
            show(part);
        }
    }
}
