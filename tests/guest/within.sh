#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# within SECONDS COMMAND...: like timeout, but returns even if the command
# cannot be killed.
seconds=${1:?usage: within SECONDS COMMAND...}
shift
done=/tmp/within.$$
mkfifo "$done" || exit
{ "$@"; echo $? >"$done"; } &
if ! status=$(timeout "$seconds" cat "$done" 2>/dev/null); then
    echo "still running after $seconds s of guest time"
    exit 124
fi
rm "$done"
exit "$status"
