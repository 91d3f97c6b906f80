/* SPDX-License-Identifier: GPL-2.0-or-later */
/* udp-scatter ADDRESS PIECES: send one datagram of that many fragments. */

#include <arpa/inet.h>
#include <sys/socket.h>

#include "guest.h"

enum { DISCARD_PORT = 9, MOST_PIECES = 16, BYTES = 64 };

int main(int argc, char **argv)
{
    /* Pieces that do not touch stay fragments. */
    static char memory[MOST_PIECES][2 * BYTES];
    struct sockaddr_in peer = { AF_INET, htons(DISCARD_PORT) };
    struct iovec pieces[MOST_PIECES];
    struct msghdr message = { &peer, sizeof(peer), pieces };
    int fd = socket(AF_INET, SOCK_DGRAM, 0), on = 1;

    if (argc != 3 || !inet_aton(argv[1], &peer.sin_addr)) {
        errx(2, "usage: udp-scatter ADDRESS PIECES");
    }
    message.msg_iovlen = parse_number(argv[2], 1, MOST_PIECES);
    for (size_t i = 0; i < message.msg_iovlen; i++) {
        pieces[i] = (struct iovec) { memory[i], BYTES };
    }
    if (setsockopt(fd, SOL_SOCKET, SO_ZEROCOPY, &on, sizeof(on)) ||
        sendmsg(fd, &message, MSG_ZEROCOPY) < 0) {
        err(1, "cannot send");
    }
    return 0;
}
