#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# The guest's first process.  It leaves loading the drivers to the tests.
set -e
export PATH=/usr/local/bin:/usr/sbin:/usr/bin

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t debugfs debugfs /sys/kernel/debug
modprobe -a virtio_pci virtio_console
# SUSE's kernels have these as modules.
modprobe -qa af_packet unix || :
ip link set lo up

# The kernel's command line may name PCI functions that a test will bind.
for function in $(echo "${unbound-}" | tr , ' '); do
    echo none >"/sys/bus/pci/devices/$function/driver_override"
done

# The host announces its port some time after the driver has loaded.
until port=$(grep -ls '^mana-lab$' /sys/class/virtio-ports/*/name); do
    sleep 0.05
done
port=${port%/name}
port=/dev/${port##*/}

# A run that has to repeat exactly brings its commands with it.
if [ -f /unattended ]; then
    exec agent "$port" /unattended
fi
exec agent "$port"
