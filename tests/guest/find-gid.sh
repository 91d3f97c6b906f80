#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# find-gid DEVICE ADDRESS: wait for an IPv4 address's GID, and print its index.
set -e

# shellcheck disable=SC2046,SC2183 # an argument for each byte
gid=$(printf ':ffff:%02x%02x:%02x%02x' $(echo "$2" | tr . ' '))
for _ in $(seq 600); do
    path=$(grep -ls "$gid" /sys/class/infiniband/"$1"/ports/1/gids/* | head -n 1)
    if [ -n "$path" ]; then
        echo "${path##*/}"
        exit
    fi
    sleep 0.1
done
echo "$1 has no GID for $2" >&2
exit 1
