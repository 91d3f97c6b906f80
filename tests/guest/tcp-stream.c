/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Stream checked data over one TCP connection, between two interfaces of this
 * guest, until a file appears.
 *
 * tcp-stream FROM-INTERFACE TO-INTERFACE TO-ADDRESS STOP-FILE
 *
 * Sockets that are bound to interfaces use the wire, not the loopback device.
 * The interfaces need the sysctl accept_local.
 */

#include <arpa/inet.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "guest.h"

typedef struct Block {
    uint64_t words[8192];
} Block;

static int socket_on(const char *interface)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, interface,
                             strlen(interface))) {
        err(1, "cannot make a socket on %s", interface);
    }
    return fd;
}

/* No word is like another of the stream. */
static void fill(Block *block, uint64_t number)
{
    for (size_t i = 0; i < ARRAY_SIZE(block->words); i++) {
        block->words[i] = (number * ARRAY_SIZE(block->words) + i) *
                          0x9e3779b97f4a7c15;
    }
}

static void echo(int fd)
{
    static Block block;
    ssize_t length;

    while ((length = recv(fd, &block, sizeof(block), MSG_WAITALL)) > 0) {
        if (send(fd, &block, length, 0) != length) {
            err(1, "cannot echo");
        }
    }
}

static void stream(int fd, const char *stop_file)
{
    static Block sent, back;
    uint64_t count;

    for (count = 0; access(stop_file, F_OK); count++) {
        fill(&sent, count);
        if (send(fd, &sent, sizeof(sent), 0) != sizeof(sent) ||
            recv(fd, &back, sizeof(back), MSG_WAITALL) != sizeof(back)) {
            errx(1, "the connection broke in block %ju", (uintmax_t)count);
        }
        if (memcmp(&sent, &back, sizeof(sent))) {
            errx(1, "block %ju came back changed", (uintmax_t)count);
        }
    }
    printf("%ju bytes came back intact\n", (uintmax_t)count * sizeof(sent));
}

int main(int argc, char **argv)
{
    struct sockaddr_in to = { .sin_family = AF_INET };
    struct sockaddr *address = (struct sockaddr *)&to;
    socklen_t size = sizeof(to);
    int listener, fd;
    pid_t server;

    if (argc != 5 || !inet_aton(argv[3], &to.sin_addr)) {
        errx(2, "usage: tcp-stream FROM-INTERFACE TO-INTERFACE TO-ADDRESS "
                "STOP-FILE");
    }
    listener = socket_on(argv[2]);
    fd = socket_on(argv[1]);
    if (bind(listener, address, size) || listen(listener, 1) ||
        getsockname(listener, address, &size) || connect(fd, address, size)) {
        err(1, "cannot connect to %s", argv[3]);
    }
    server = fork();
    if (server < 0) {
        err(1, "fork");
    }
    if (server) {
        stream(fd, argv[4]);
    } else {
        close(fd);
        echo(accept(listener, NULL, NULL));
    }
    return 0;
}
