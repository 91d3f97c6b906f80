/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * tcp-serve COMMAND: run a shell command on each connection to a free port.
 *
 * It prints the port and, unlike "nc -l &", returns only once it is listening.
 */

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "guest.h"

static int listen_and_print_port(void)
{
    struct sockaddr_in address = { .sin_family = AF_INET };
    socklen_t size = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int on = 1;

    if (listener < 0 ||
        setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) ||
        bind(listener, (struct sockaddr *)&address, size) ||
        listen(listener, SOMAXCONN) ||
        getsockname(listener, (struct sockaddr *)&address, &size)) {
        err(1, "cannot listen");
    }
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    return listener;
}

int main(int argc, char **argv)
{
    int listener;

    if (argc != 2) {
        errx(2, "usage: tcp-serve COMMAND");
    }
    listener = listen_and_print_port();
    signal(SIGCHLD, SIG_IGN);
    if (daemon(1, 0)) {
        err(1, "daemon");
    }
    for (;;) {
        int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

        if (connection < 0) {
            err(1, "accept");
        }
        if (fork() == 0) {
            signal(SIGCHLD, SIG_DFL);
            dup2(connection, STDIN_FILENO);
            dup2(connection, STDOUT_FILENO);
            execl("/bin/sh", "sh", "-c", argv[1], NULL);
            _exit(127);
        }
        close(connection);
    }
}
