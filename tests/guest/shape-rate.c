/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Set an interface's net shaper, which Debian's iproute2 has no command for.
 */

#include <errno.h>
#include <linux/genetlink.h>
#include <net/if.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

#include "guest.h"

/* The guests' headers are older than this family. */
#define FAMILY "net-shaper"
enum { COMMAND_SET = 2, COMMAND_DELETE = 3 };
enum { ATTR_HANDLE = 1, ATTR_BW_MAX = 4, ATTR_IFINDEX = 8 };
enum { HANDLE_SCOPE = 1, SCOPE_NETDEV = 1 };

typedef struct Message {
    struct nlmsghdr header;
    union {
        struct genlmsghdr generic;
        int error;
    };
    char attributes[4096];
} Message;

static void begin(Message *message, uint16_t family, uint8_t command)
{
    *message = (Message) {
        .header = { NLMSG_LENGTH(GENL_HDRLEN), family, NLM_F_REQUEST },
        .generic = { .cmd = command, .version = 1 },
    };
}

static void put(Message *message, uint16_t type, const void *data, size_t size)
{
    struct nlattr attribute = { NLA_HDRLEN + size, type };
    char *end = (char *)message + message->header.nlmsg_len;

    memcpy(end, &attribute, sizeof(attribute));
    memcpy(end + NLA_HDRLEN, data, size);
    message->header.nlmsg_len += NLA_ALIGN(attribute.nla_len);
}

static void exchange(int fd, Message *message, const char *failure)
{
    if (send(fd, message, message->header.nlmsg_len, 0) < 0 ||
        recv(fd, message, sizeof(*message), 0) < 0) {
        err(1, "netlink");
    }
    if (message->header.nlmsg_type == NLMSG_ERROR && message->error) {
        errno = -message->error;
        err(1, "%s", failure);
    }
}

static uint16_t find_family(int fd)
{
    struct nlattr attribute;
    Message message;
    uint16_t id;

    begin(&message, GENL_ID_CTRL, CTRL_CMD_GETFAMILY);
    put(&message, CTRL_ATTR_FAMILY_NAME, FAMILY, sizeof(FAMILY));
    exchange(fd, &message, "this kernel has no net shapers");
    for (size_t at = NLMSG_LENGTH(GENL_HDRLEN); at < message.header.nlmsg_len;
         at += NLA_ALIGN(attribute.nla_len)) {
        memcpy(&attribute, (char *)&message + at, sizeof(attribute));
        if (attribute.nla_type == CTRL_ATTR_FAMILY_ID) {
            memcpy(&id, (char *)&message + at + NLA_HDRLEN, sizeof(id));
            return id;
        }
    }
    errx(1, "the kernel gave no number for " FAMILY);
}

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
    begin(&message, find_family(fd), bps ? COMMAND_SET : COMMAND_DELETE);
    message.header.nlmsg_flags |= NLM_F_ACK;
    put(&message, ATTR_IFINDEX, &index, sizeof(index));
    put(&message, ATTR_HANDLE | NLA_F_NESTED, &handle, sizeof(handle));
    if (bps) {
        put(&message, ATTR_BW_MAX, &bps, sizeof(bps));
    }
    exchange(fd, &message, "the shaper was refused");
    return 0;
}
