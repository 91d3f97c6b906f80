/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * udp-hoard COMMAND: hold what a shell command sends to port 9, and print how
 * many bytes the socket is charged for it and how many the kernel has lost.
 */

#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "guest.h"

#define DISCARD_PORT 9

/* Free pages are in the zones, or in each CPU's list. */
static long free_bytes(void)
{
    FILE *zones = fopen("/proc/zoneinfo", "r");
    long total = 0, pages;
    char line[256];

    if (!zones) {
        err(UNSUPPORTED, "/proc/zoneinfo");
    }
    while (fgets(line, sizeof(line), zones)) {
        if (sscanf(line, " pages free %ld", &pages) == 1 ||
            sscanf(line, " count: %ld", &pages) == 1) {
            total += pages;
        }
    }
    fclose(zones);
    return total * getauxval(AT_PAGESZ);
}

int main(int argc, char **argv)
{
    const struct sockaddr_in local = { AF_INET, htons(DISCARD_PORT) };
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), room = 1 << 29;
    uint32_t charged[SK_MEMINFO_VARS];
    socklen_t size = sizeof(charged);
    long before = free_bytes();

    if (argc != 2) {
        errx(2, "usage: udp-hoard COMMAND");
    }
    if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room)) ||
        bind(fd, (const struct sockaddr *)&local, sizeof(local))) {
        err(1, "cannot listen");
    }
    if (system(argv[1]) || /* NOLINT(cert-env33-c): that is its purpose */
        getsockopt(fd, SOL_SOCKET, SO_MEMINFO, charged, &size)) {
        errx(1, "cannot receive from: %s", argv[1]);
    }
    printf("%u %ld\n", charged[SK_MEMINFO_RMEM_ALLOC], before - free_bytes());
    return 0;
}
