/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * udp-busy-poll COUNT: receive on port 9, polling the driver from this CPU.
 */

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "guest.h"

#define DISCARD_PORT    9
#define POLL_USEC       50
/* Long enough for each poll to find new frames from frame-send */
#define PAUSE_USEC      300

int main(int argc, char **argv)
{
    const struct sockaddr_in local = {
        .sin_family = AF_INET,
        .sin_port = htons(DISCARD_PORT),
    };
    const int usec = POLL_USEC;
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    char byte;

    if (argc != 2) {
        errx(2, "usage: udp-busy-poll COUNT");
    }
    if (fd < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_BUSY_POLL, &usec, sizeof(usec)) ||
        bind(fd, (const struct sockaddr *)&local, sizeof(local))) {
        err(1, "cannot poll port %u", DISCARD_PORT);
    }
    for (long left = parse_number(argv[1], 1, 1000000); left;) {
        left -= recv(fd, &byte, sizeof(byte), 0) >= 0;
        usleep(PAUSE_USEC);
    }
    return 0;
}
