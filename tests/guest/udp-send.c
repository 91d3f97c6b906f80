/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Send one UDP flow, in short bursts, whatever becomes of the interface.
 */

#include <netdb.h>
#include <netinet/in.h>
#include <stdint.h>
#include <sys/socket.h>
#include <unistd.h>

#include "guest.h"

#define DISCARD_PORT "9"
#define BURST        8
#define PAUSE_USEC   10000

static int open_socket(int family, uint16_t port)
{
    /* Zeroes mean any address, and the port lies alike in both families. */
    struct sockaddr_in6 local = {
        .sin6_family = family,
        .sin6_port = htons(port),
    };
    int fd = socket(family, SOCK_DGRAM | SOCK_NONBLOCK, 0);

    if (fd < 0 || bind(fd, (struct sockaddr *)&local, sizeof(local))) {
        err(1, "cannot send from port %u", port);
    }
    return fd;
}

int main(int argc, char **argv)
{
    static char payload[9000];
    const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST };
    struct addrinfo *to;
    long count, size, sent = 0;
    int fd;

    if (argc != 5 || getaddrinfo(argv[1], DISCARD_PORT, &hints, &to)) {
        errx(2, "usage: udp-send ADDRESS SOURCE-PORT COUNT BYTES");
    }
    fd = open_socket(to->ai_family, parse_number(argv[2], 1, UINT16_MAX));
    count = parse_number(argv[3], 1, 1000000);
    size = parse_number(argv[4], 0, sizeof(payload));
    for (long i = 0; i < size; i++) {
        payload[i] = (char)(i % 251);
    }
    for (long i = 1; i <= count; i++) {
        sent += sendto(fd, payload, size, 0, to->ai_addr, to->ai_addrlen) >= 0;
        if (i % BURST == 0) {
            usleep(PAUSE_USEC);
        }
    }
    freeaddrinfo(to);
    return sent != count;
}
