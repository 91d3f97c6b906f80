#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Stands in for modprobe and insmod, and tells the console where the drivers'
# code is.  Devices are probed only after that, since a probe may never end.
buses="/sys/bus/pci /sys/bus/auxiliary"

autoprobe() {
    for bus in $buses; do
        [ ! -d "$bus" ] || echo "$1" >"$bus/drivers_autoprobe"
    done
}

loaded() {
    for name in $drivers; do
        [ ! -d "/sys/module/$name" ] || echo "$name"
    done
}

names_a_driver() {
    for name in mana $drivers; do
        case $1 in *"$name"*) return ;; esac
    done
    false
}

read -r drivers </etc/mana-modules
names_a_driver "$*" || exec busybox "${0##*/}" "$@"

before=$(loaded)
autoprobe 0
busybox "${0##*/}" "$@"
status=$?
autoprobe 1
[ "$before" != "$(loaded)" ] || exit $status

for name in $(loaded); do
    cd "/sys/module/$name/sections" || continue
    sections=$(grep -s 0x .text* .*.text | tr '\n' ' ')
    echo "<4>mana-lab: sections of $name: $sections" >/dev/kmsg
done
for bus in $buses; do
    for device in "$bus"/devices/*; do
        [ ! -e "$device" ] || [ -e "$device/driver" ] ||
            echo "${device##*/}" >"$bus/drivers_probe"
    done
done
exit $status
