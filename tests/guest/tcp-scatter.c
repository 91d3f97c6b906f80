/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * tcp-scatter ADDRESS PORT PIECES BYTES: send an echo server one packet of many
 * fragments for each count up to PIECES, and check what comes back.
 */

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdint.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "guest.h"

#define MOST_PIECES 64
#define STRIDE      2048    /* pieces that do not touch stay fragments */
#define SECONDS     2       /* of a guest whose clock counts instructions */

static uint8_t memory[MOST_PIECES * STRIDE], echo[sizeof(memory)];

static int connect_to(const char *address, const char *port)
{
    const struct sockaddr_in server = {
        AF_INET, htons(parse_number(port, 1, UINT16_MAX)),
        { inet_addr(address) }
    };
    const struct timeval patience = { SECONDS };
    /* A packet that the driver cannot send must not outlive the program. */
    const struct linger at_once = { 1, 0 };
    int fd = socket(AF_INET, SOCK_STREAM, 0), on = 1;

    if (setsockopt(fd, SOL_SOCKET, SO_ZEROCOPY, &on, sizeof(on)) ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) ||
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once)) ||
        connect(fd, (const struct sockaddr *)&server, sizeof(server))) {
        err(1, "cannot connect");
    }
    return fd;
}

int main(int argc, char **argv)
{
    struct iovec pieces[MOST_PIECES];
    long most, bytes;
    int fd;

    if (argc != 5) {
        errx(2, "usage: tcp-scatter ADDRESS PORT PIECES BYTES");
    }
    most = parse_number(argv[3], 1, MOST_PIECES);
    bytes = parse_number(argv[4], 1, STRIDE - 1);
    fd = connect_to(argv[1], argv[2]);
    for (size_t i = 0; i < sizeof(memory); i++) {
        memory[i] = i % 251;
    }
    for (long count = 1; count <= most; count++) {
        struct msghdr message = { .msg_iov = pieces, .msg_iovlen = count };

        pieces[count - 1] = (struct iovec) {
            memory + (count - 1) * STRIDE, bytes
        };
        if (sendmsg(fd, &message, MSG_ZEROCOPY) != count * bytes ||
            recv(fd, echo, count * bytes, MSG_WAITALL) != count * bytes) {
            errx(1, "a packet of %ld fragments did not come back", count);
        }
        for (long i = 0; i < count; i++) {
            if (memcmp(echo + i * bytes, pieces[i].iov_base, bytes) != 0) {
                errx(1, "fragment %ld of %ld came back changed", i, count);
            }
        }
    }
    return 0;
}
