#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# find-gid DEVICE GID: wait for a GID that ends so, and print its index.
set -e

for _ in $(seq 600); do
    path=$(grep -ls "$2" /sys/class/infiniband/"$1"/ports/1/gids/* | head -n 1)
    if [ -n "$path" ]; then
        echo "${path##*/}"
        exit
    fi
    sleep 0.1
done
echo "$1 has no GID $2" >&2
exit 1
