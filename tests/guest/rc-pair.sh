#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# rc-pair ROUNDS DEVICE GID-INDEX DEVICE GID-INDEX: run both ends of
# verbs-traffic in this guest.
set -e

# A port stays taken for a while after its connection.
port=$(($(cat /tmp/rc-pair.port 2>/dev/null || echo 0) % 10000 + 1))
echo $port >/tmp/rc-pair.port
port=$((port + 20000))

# Debian 13's provider repeats a list's first SGE.
verbs-traffic -s 1 -r "$1" "$2" "$3" $port &
listening=$(printf ':%04X 0*:0000 0A' $port)
while ! grep -q "$listening" /proc/net/tcp && kill -0 $!; do
    sleep 0.02
done
verbs-traffic -s 1 -r "$1" "$4" "$5" $port 127.0.0.1
wait $!
