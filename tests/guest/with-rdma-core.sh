#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# with-rdma-core TREE COMMAND...: run a program on the libraries in /opt/TREE.
set -e
root=/opt/$1
shift

if ! [ -e "$root/proc/self" ]; then
    for directory in dev sys tmp usr/local proc; do
        mkdir -p "$root/$directory"
        mount -o bind "/$directory" "$root/$directory"
    done
fi
exec busybox chroot "$root" "$@"
