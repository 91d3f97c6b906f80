# SPDX-License-Identifier: GPL-2.0-or-later
"""The device under a netvsc interface."""

import re
import shlex
from pathlib import Path

import manual
import pytest
from user import git, lab, machines, put_driver, verdicts

from mana_lab.base import process
from mana_lab.base.arch import ARM64, X86_64
from mana_lab.guest.guest import Guest
from mana_lab.images import guests, toolchain
from mana_lab.images.kernel.driver import MODULE_DIRECTORIES, Edit
from mana_lab.qemu import build
from mana_lab.suite import net, rigs
from mana_lab.suite.families import azure
from mana_lab.vm import migration, netvsc
from mana_lab.vm.booting import boot
from mana_lab.vm.machine import Machine

pytestmark = pytest.mark.usefixtures("in_a_path_with_spaces")
full = pytest.mark.full
with_netvsc = pytest.mark.usefixtures("_netvsc")

PAGE = "docs/how-to/run-under-netvsc.rst"
BUS = "-device hyperv-tcg"
DEAF = Edit(
    f"{MODULE_DIRECTORIES['mana_ib']}/device.c",
    "case NETDEV_CHANGEUPPER:",
    "case NETDEV_RESEND_IGMP:",
)


@pytest.fixture
def _netvsc():
    if reason := netvsc.absence(build.emulator(X86_64.name)):
        pytest.skip(reason)


def not_passed():
    return {name for name, verdict in verdicts(*machines()).items() if verdict != "pass"}


@with_netvsc
def test_the_pair_works():
    tests = "traffic,azure.pairing,azure.traffic,azure.mtu,azure.rdma"
    lab("run", "--topology", "azure", "--kernel", "latest", "--test", tests)
    assert not_passed() == set()


@full
@pytest.mark.parametrize(
    ("options", "skips"),
    [
        # Debian's kernels cannot stop short of a real suspend.
        ("--kernel stable --tier full", {"azure.suspend"}),
        ("--kernel latest --tier full", {"azure.suspend"}),
        ("--kernel latest-debug --page-size 64K", set()),
    ],
)
@with_netvsc
def test_released_drivers_pass_under_netvsc(options, skips):
    lab(*manual.block(PAGE, "--topology azure").split()[1:], *options.split())
    assert not_passed() == skips


@full
@with_netvsc
def test_a_kernel_that_cannot_find_hyperv_is_not_blamed():
    machine = ["--kernel", "6.12", "--page-size", "16K"]
    assert "give --kernel latest" in lab("run", "--topology", "azure", *machine, status=125)
    lab("run", *machine, "--test", "traffic,azure.pairing")
    assert verdicts(*machines())["azure.pairing"] == "skip"


@full
@with_netvsc
def test_review_takes_a_change_to_the_notifier_under_netvsc():
    git("init", "-q", "linux")
    for edits in ([], [DEAF]):
        put_driver("linux", *edits)
        git("-C", "linux", "add", ".")
        git("-C", "linux", "commit", "-qm", "change")
    options = ["--driver", "linux", "--kernel", "6.12", "--tier", "smoke", "--trust"]
    output = lab("review", "HEAD", *options, status=1)
    assert re.search(r"--test \S*azure\.rdma", output), output


@full
@with_netvsc
def test_a_sweep_under_netvsc():
    cases = ["port-up:CONFIG_VPORT_TX:1", "probe:QUERY_DEV_CONFIG:1"]
    assert "2 cases tried" in lab("sweep", "--topology", "azure", "--kernel", "latest", *cases)
    assert {"netvsc" in x.read_text() for x in Path("out").rglob("qemu.log")} == {True}


@with_netvsc
def test_the_pair_restarts_and_migrates_while_it_is_in_use():
    machine = rigs.with_peers(
        Machine(guests.named("latest-x86_64").get(), memory_mib=512), [("hubport,hubid=0",) * 2]
    )
    with boot(machine.under_netvsc({}), "azure-migration") as vm:
        # First, since QEMU crashes when it resets a virtio NIC that has migrated.
        net.of(Guest(vm))
        vm.restart()
        assert vm.netvsc_state()["data-path"] == "synthetic"
        cabling = net.of(guest := Guest(vm))
        with azure.tcp_stream(guest, cabling):
            for state, path in (("down", "synthetic"), ("up", "vf")):
                vm.run(f"ip link set {cabling.first} {state}")
                migration.migrate(vm)
                azure.await_stream(cabling)
                assert vm.netvsc_state()["data-path"] == path
        vm.run(f"ethtool -L {cabling.first.upper} combined 1")
        azure.expect_paired(guest, cabling)


@with_netvsc
def test_the_manuals_command_line():
    kernel = guests.named("stable-x86_64").get().also_loading(["hv_netvsc"])
    loading = "modprobe hv_netvsc; until [ -d /sys/class/net/eth0 ]; do :; done; modprobe mana"
    manual.write_leasing_initramfs(kernel, Path("initrd.img"), loading)
    words = shlex.split(manual.block(PAGE, "hyperv-tcg").replace("\\\n", ""))
    Path("disk.img").write_bytes(bytes(512))
    direct = ["-kernel", kernel.image, "-initrd", "initrd.img", "-append", "console=ttyS0"]
    output = process.run(["timeout", "600", build.emulator(X86_64.name), *words[1:], *direct])
    assert manual.LEASED in output
    assert "Data path switched to VF" in output


def test_a_guest_without_the_option_sees_no_hyperv():
    with boot(Machine(guests.named("latest-x86_64").get()), "azure-absent") as vm:
        assert "Hyper-V" not in vm.run("dmesg")


@with_netvsc
def test_vmbus_survives_a_hostile_guest():
    flags = "-O1 -Wall -Werror -ffreestanding -nostdlib -static -mstrict-align -mgeneral-regs-only"
    source = Path(__file__).with_name("hostile-vmbus.c")
    process.run([toolchain.gcc(ARM64), *flags.split(), "-Ttext=0x40200000", source, "-o", "guest"])
    options = f"-M {ARM64.machine} -cpu {ARM64.tcg_cpu} -nodefaults -display none -serial stdio"
    options += f" {BUS} -netdev hubport,id=n,hubid=0 -device netvsc,netdev=n -kernel guest"
    result = process.capture(["timeout", "600", build.emulator(ARM64.name), *options.split()])
    assert (result.returncode, result.stdout) == (0, "the bus has survived\n"), result.stderr
    assert "vmbus" not in result.stderr


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ("-device hyperv-tcg -device hyperv-tcg", "give this device once"),
        ("-smp 1,maxcpus=2 -device hyperv-tcg", "leave maxcpus out"),
        ("-cpu max,hypervisor=off -device hyperv-tcg", "give -cpu max"),
        (f"{BUS} -device netvsc,channels=17", "give 1 to 16"),
        (f"{BUS} -device netvsc,poll-us=1", "give 0, or at least 50"),
        (f"{BUS} -netdev hubport,id=n,hubid=0 -device netvsc,vf-netdev=n", "that no -netdev has"),
        (f"{BUS} -device netvsc,vf-netdev=vf -device mana,netdev=vf", "give both the same mac="),
    ],
)
@with_netvsc
def test_a_mistake_gets_its_remedy(options, remedy):
    command = f"-M q35 -nodefaults -display none -S -monitor stdio {options}"
    result = process.capture([build.emulator(X86_64.name), *command.split()], given=b"quit\n")
    assert remedy in result.stderr


@pytest.mark.parametrize(
    "command",
    [
        "run --test xdp.drop",
        "run --test xdp.*",
        "run --property mode=pf",
        "run --deterministic",
        "sweep --test xdp.tx",
        "sweep pf-probe",
        "review --case pf-probe:REGISTER_DEVICE:1",
    ],
)
def test_what_cannot_be_had_under_netvsc_is_refused(command):
    assert "leave out --topology" in lab(*command.split(), "--topology", "azure", status=2)


def test_the_list_has_what_would_run():
    listing = lab("run", "--list", "--tier", "standard", "--topology", "azure")
    assert {"azure.mtu", "mtu"} <= {*listing.split()}
    assert not {"azure.dpdk", "xdp.drop"} & {*listing.split()}
