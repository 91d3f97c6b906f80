/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * echo-check ADDRESS BURSTS: send bursts of pings, and check each byte that
 * comes back.  QEMU's user network answers without the host's help.
 */

#include <arpa/inet.h>
#include <netinet/ip.h>
#include <netinet/ip_icmp.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "guest.h"

#define BURST            16
#define MAX_PAYLOAD      1472
#define PATIENCE_SECONDS 30

typedef struct Echo {
    struct icmphdr header;
    uint8_t payload[MAX_PAYLOAD];
} Echo;

/* Returns the length, which like the contents follows from the number. */
static size_t make_echo(Echo *echo, uint16_t number)
{
    unsigned short seed[3] = { number, number, number };
    size_t length = nrand48(seed) % (MAX_PAYLOAD + 1);
    const uint8_t *bytes = (const uint8_t *)echo;
    uint32_t sum = 0;

    *echo = (Echo) {
        .header = { .type = ICMP_ECHO, .un.echo = { getpid(), number } },
    };
    for (size_t i = 0; i < length; i++) {
        echo->payload[i] = nrand48(seed);
    }
    length += sizeof(echo->header);
    for (size_t i = 0; i < length; i++) {
        sum += i % 2 ? bytes[i] : bytes[i] << 8;
    }
    echo->header.checksum = htons(~(sum % 0xffff));
    return length;
}

static void await_reply(int fd, uint16_t number)
{
    struct {
        struct iphdr ip;
        Echo echo;
    } reply;
    Echo sent;
    size_t length = make_echo(&sent, number);
    ssize_t received = recv(fd, &reply, sizeof(reply), 0);

    if (received < 0) {
        err(1, "echo %u was not answered", number);
    }
    if (received != sizeof(reply.ip) + length ||
        reply.echo.header.type != ICMP_ECHOREPLY ||
        reply.echo.header.un.echo.sequence != number ||
        memcmp(reply.echo.payload, sent.payload,
               length - sizeof(sent.header))) {
        errx(1, "echo %u came back changed, or out of order", number);
    }
}

static void exchange(int fd, long first, int count)
{
    for (int i = 0; i < count; i++) {
        Echo echo;

        if (send(fd, &echo, make_echo(&echo, first + i), 0) < 0) {
            err(1, "cannot send echo %ld", first + i);
        }
    }
    for (int i = 0; i < count; i++) {
        await_reply(fd, first + i);
    }
}

int main(int argc, char **argv)
{
    const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
    /* A reply is charged for its whole buffer, which may be a 64 KiB page. */
    const int room = BURST * (128 << 10);
    struct sockaddr_in to = { .sin_family = AF_INET };
    long count;
    int fd;

    if (argc != 3 || !inet_aton(argv[1], &to.sin_addr)) {
        errx(2, "usage: echo-check ADDRESS BURSTS");
    }
    count = BURST * parse_number(argv[2], 1, 100000);
    fd = socket(AF_INET, SOCK_RAW, IPPROTO_ICMP);
    if (fd < 0 || connect(fd, (struct sockaddr *)&to, sizeof(to)) ||
        setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room)) ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience))) {
        err(1, "cannot reach %s", argv[1]);
    }
    /* Echoes that wait for ARP could be overtaken. */
    exchange(fd, 0, 1);
    for (long first = 0; first < count; first += BURST) {
        exchange(fd, first, BURST);
    }
    printf("%ld echoes came back intact\n", count);
    return 0;
}
