/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * steer-again INTERFACE COUNT: set the RSS table to what it is, COUNT times.
 * Nothing else makes a driver send so many commands so close together.
 */

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdint.h>
#include <sys/ioctl.h>

#include "guest.h"

#define MOST_ENTRIES 512

int main(int argc, char **argv)
{
    static union {
        struct ethtool_rxfh_indir table;
        uint32_t room[2 + MOST_ENTRIES];
    } rss = { .table = { ETHTOOL_GRXFHINDIR, MOST_ENTRIES } };
    struct ifreq request = { .ifr_data = (char *)&rss };
    int fd = socket(AF_INET, SOCK_DGRAM, 0);

    if (argc != 3) {
        errx(2, "usage: steer-again INTERFACE COUNT");
    }
    snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", argv[1]);
    if (ioctl(fd, SIOCETHTOOL, &request)) {
        err(1, "cannot read the RSS table");
    }
    rss.table.cmd = ETHTOOL_SRXFHINDIR;
    for (long left = parse_number(argv[2], 1, 1000000); left; left--) {
        if (ioctl(fd, SIOCETHTOOL, &request)) {
            err(1, "cannot set the RSS table");
        }
    }
    /* Or the kernel would take the table for the user's choice from now on. */
    rss.table.size = 0;
    if (ioctl(fd, SIOCETHTOOL, &request)) {
        err(1, "cannot go back to the default RSS table");
    }
    return 0;
}
