#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# dhcp-lease INTERFACE: bring it up, get a lease and print the address.
set -e

# udhcpc calls this script back, with the lease in the environment.
if [ -n "${interface-}" ]; then
    if [ "$1" = bound ]; then
        ip address replace "${ip:?}/${mask:?}" dev "$interface"
        echo "$ip"
    fi
    exit
fi

ip link set "${1:?usage: dhcp-lease INTERFACE}" up
udhcpc -i "$1" -s "$0" -f -q -n -t 30 -T 1
