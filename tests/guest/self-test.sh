#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# self-test NAME: a test of "mana-lab run", without the host's help.
# ADAPTER is the device's directory in sysfs, and RDMA is that property of it.
# A test that is skipped prints why, and exits with 77.
set -e

gateway=10.0.2.2
huge_pages=/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages
driver=/sys/bus/pci/drivers/mana

skip() {
    echo "$1"
    exit 77
}

fail() {
    echo "$1"
    exit 1
}

# Print the name of the first directory, if it exists.
first_of() {
    [ -d "$1" ] && echo "${1##*/}"
}

load_ethernet() {
    modprobe mana
    port=$(first_of "${ADAPTER:?}"/net/*) ||
        fail "mana is loaded, but made no network interface"
}

has_driver() {
    grep -qs "\(^\|/\)$1.ko" /lib/modules/*/modules.dep /lib/modules/*/modules.builtin
}

load_rdma() {
    ip link set "$port" up
    [ "${RDMA-}" != off ] || skip "the device has rdma=off"
    for name in ib_uverbs mana_ib; do
        has_driver $name || skip "the kernel has no $name"
        modprobe $name
    done
    device=$(first_of "$ADAPTER"/infiniband/*) ||
        fail "mana_ib is loaded, but made no verbs device"
}

need_verb() {
    verbs-abi "$device" "$1" plain || [ $? != 77 ] || skip "the driver has no $2"
}

need_huge_pages() {
    [ -e $huge_pages ] ||
        skip "the kernel has no 2 MiB pages; set CONFIG_HUGETLBFS"
    echo 3 >$huge_pages
}

exchange() {
    dhcp-lease "$port"
    echo-check $gateway "$1"
}

load_ethernet
case $1 in
probe) ;;
traffic)
    exchange 200
    ;;
mtu)
    ! ip -details link show "$port" | grep -qw 'maxmtu 1500' ||
        skip "the driver has no jumbo frames"
    for size in 4000 9000 1500; do
        ip link set "$port" mtu $size
        exchange 4
    done
    ;;
verbs)
    load_rdma
    ibv_devinfo -v | grep -E '\sstate:.*\([04]\)' || fail "no port is active"
    ;;
regions)
    load_rdma
    need_huge_pages
    for path in "$ADAPTER"/infiniband/*; do
        verbs-regions "${path##*/}"
    done
    ;;
doorbells)
    load_rdma
    need_verb cq "RDMA CQs"
    verbs-arm-cqs "$device" 6
    ;;
rc)
    load_rdma
    need_verb rc-qp "RC QPs"
    need_huge_pages
    [ -e /proc/self/pagemap ] ||
        skip "the kernel has no page map; set CONFIG_PROC_PAGE_MONITOR"
    dhcp-lease "$port"
    gid=$(find-gid "$device" :ffff:0a00:020f)
    verbs-patterns "$device" "$gid" scattered spliced huge
    ;;
script)
    # The user's script comes next, and may do without RDMA.
    # As a condition, the subshell would go on after a failure.
    set +e
    (set -e; load_rdma)
    status=$?
    [ $status = 77 ] || exit $status
    ;;
reload)
    read -r modules </etc/mana-modules
    if [ -e $driver/module/initstate ]; then
        for name in $modules; do
            [ ! -d "/sys/module/$name" ] || rmmod "$name"
        done
    else
        echo "${ADAPTER##*/}" >$driver/unbind
        echo "${ADAPTER##*/}" >$driver/bind
    fi
    load_ethernet
    exchange 4
    ;;
*)
    skip "it needs the host to look at the device while the guest waits"
    ;;
esac
