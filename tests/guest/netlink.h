/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Generic netlink, for requests that Debian's tools are too old to make */

#ifndef NETLINK_H
#define NETLINK_H

#include <errno.h>
#include <linux/genetlink.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

#include "guest.h"

typedef struct Message {
    struct nlmsghdr header;
    union {
        struct genlmsghdr generic;
        int error;
    };
    char attributes[4096];
} Message;

static inline void begin(Message *message, uint16_t family, uint8_t command)
{
    *message = (Message) {
        .header = { NLMSG_LENGTH(GENL_HDRLEN), family, NLM_F_REQUEST },
        .generic = { .cmd = command, .version = 1 },
    };
}

static inline void put(Message *message, uint16_t type, const void *data,
                       size_t size)
{
    struct nlattr attribute = { NLA_HDRLEN + size, type };
    char *end = (char *)message + message->header.nlmsg_len;

    memcpy(end, &attribute, sizeof(attribute));
    memcpy(end + NLA_HDRLEN, data, size);
    message->header.nlmsg_len += NLA_ALIGN(attribute.nla_len);
}

static inline void exchange(int fd, Message *message, const char *failure)
{
    if (send(fd, message, message->header.nlmsg_len, 0) < 0 ||
        recv(fd, message, sizeof(*message), 0) < 0) {
        err(1, "netlink");
    }
    if (message->header.nlmsg_type == NLMSG_ERROR && message->error) {
        errno = -message->error;
        err(errno == EOPNOTSUPP || errno == ENOENT ? UNSUPPORTED : 1, "%s",
            failure);
    }
}

static inline uint16_t find_family(int fd, const char *name)
{
    struct nlattr attribute;
    Message message;
    uint16_t id;

    begin(&message, GENL_ID_CTRL, CTRL_CMD_GETFAMILY);
    put(&message, CTRL_ATTR_FAMILY_NAME, name, strlen(name) + 1);
    exchange(fd, &message, "this kernel lacks the netlink family");
    for (size_t at = NLMSG_LENGTH(GENL_HDRLEN); at < message.header.nlmsg_len;
         at += NLA_ALIGN(attribute.nla_len)) {
        memcpy(&attribute, (char *)&message + at, sizeof(attribute));
        if (attribute.nla_type == CTRL_ATTR_FAMILY_ID) {
            memcpy(&id, (char *)&message + at + NLA_HDRLEN, sizeof(id));
            return id;
        }
    }
    errx(1, "the kernel gave no number for %s", name);
}

#endif
