# SPDX-License-Identifier: GPL-2.0-or-later
"""A user's driver, on a kernel that was built elsewhere."""

import re
import shutil
from pathlib import Path

import packing
import pytest
import stand_ins
from user import lab, machines, put, put_driver, verdicts

from mana_lab.base import cache, process
from mana_lab.base.arch import ARM64
from mana_lab.base.debian import Suite
from mana_lab.bugs import descriptions
from mana_lab.guest import upstream
from mana_lab.images import guests
from mana_lab.images.kernel import archive, driver, fitting
from mana_lab.images.kernel.driver import Edit
from mana_lab.images.kernel.modules import module_name

pytestmark = pytest.mark.usefixtures("in_a_path_with_spaces")
full = pytest.mark.full

HARMLESS = ("excused", "rule-warning")
PAGE_TYPE_SHIFT = descriptions.load("page-type-shift").edits


def put_newest(directory, *edits):
    source = driver.read_source(fitting.drivers_of(archive.latest()))
    for name, text in driver.edited(source, edits).items():
        put(f"{directory}/{name}", text)


def outcome(name):
    return next(each for each in machines()[0]["outcomes"] if each["name"] == name)


def test_a_planted_bug_fails_on_debians_x86_64_kernel():
    file = f"{stand_ins.ETHERNET}/mana_en.c"
    put_newest("linux", Edit(file, "\tint err;\n", "\tint err = WARN_ON(1);\n", "mana_change_mtu"))
    output = lab("run", "--kernel", "latest", "--driver", "linux", "--test", "mtu,rc", status=1)
    assert verdicts(*machines()) == {"probe": "pass", "mtu": "fail", "rc": "pass"}
    assert outcome("mtu")["findings"][0]["file"] == file
    assert "built against Debian's linux-headers" in output
    assert "Building Linux" not in output


@full
def test_a_page_size_bug_fails_on_debians_16k_kernel():
    put_newest("good")
    put_newest("bad", *PAGE_TYPE_SHIFT)
    table = lab(
        "compare", "--kernel", "latest", "--page-size", "16K", "bad", "good", "--tier=smoke"
    )
    assert re.search(r"^\| regions \| \*\*FAIL.*region-page-.* \| pass \|$", table, re.MULTILINE)
    assert "Building Linux" not in table


def fetch_packages(directory):
    """Debian's own for arm64, whose tools are arm64 programs too."""
    suite = Suite("trixie", ARM64.debian)
    release = archive.releases(suite.package_names("linux-"), r"6\.12", "arm64-16k")[-1]
    version = release.partition("-")[0]
    names = [f"image-{release}", f"headers-{release}", f"headers-{version}-common"]
    suite._apt_get(["download", *(f"linux-{x}" for x in [*names, f"kbuild-{version}"])], directory)


@pytest.fixture(scope="module")
def debs():
    return cache.entry("linux-packages", [], fetch_packages)


@pytest.fixture(scope="module")
def installation(debs, tmp_path_factory):
    """As on a host that has them installed, less the modules that no test loads."""
    root = tmp_path_factory.mktemp("installed")
    for package in debs.glob("*.deb"):
        process.run(["dpkg-deb", "--extract", package, root])
    loaded = guests.named("6.12-arm64-16k").get().modules
    for module in list(root.glob("usr/lib/modules/**/*.ko.xz")):
        if module_name(module) not in loaded:
            module.unlink()
    return root


def expect_the_bug(*options):
    put_driver("linux", *PAGE_TYPE_SHIFT)
    output = lab("run", "--driver", "linux", "--test", "regions", *options, status=1)
    assert "region-page-" in outcome("regions")["detail"]
    return output


@full
def test_debian_packages_bring_their_headers(debs):
    assert "built against linux-headers" in expect_the_bug("--kernel", debs)


@full
def test_an_installed_kernel_has_its_headers_found(installation):
    assert f"against {installation}" in expect_the_bug("--kernel", *installation.glob("boot/vm*"))


@full
def test_rpms_with_a_kernel_devel_and_then_a_kmod(installation):
    (modules,) = installation.glob("usr/lib/modules/*")
    shutil.copytree(modules, home := Path("root/lib/modules", modules.name), symlinks=True)
    shutil.copy(*installation.glob("boot/vmlinuz-*"), home / "vmlinuz")
    process.run(["find", home, "-name", "mana*", "-prune", "-exec", "rm", "-r", "{}", "+"])
    devel = Path("root/usr/src/kernels", modules.name)
    devel.mkdir(parents=True)
    for pattern in ("*-16k", "*-common"):
        (part,) = installation.glob(f"usr/src/linux-headers-{pattern}")
        process.run(["cp", "--recursive", "--dereference", f"{part}/.", devel])
    core = packing.rpm("rpms/kernel-core-1.rpm", "root", "lib", payload="w1.bzdio")
    headers = packing.rpm("kernel-devel-1.rpm", "root", "usr")
    expect_the_bug("--kernel", core, "--headers", headers)

    # With a stable ABI, a module serves other releases than the one that it was built for.
    other = modules.name.replace("16k", "old")
    for name, path in machines()[0]["symbols"].items():
        module = Path(path).read_bytes().replace(modules.name.encode(), other.encode())
        put(f"kmod/lib/modules/{other}/extra/mana/{name}.ko", module)
    kmod = packing.rpm("kmod-mana-1.rpm", "kmod", "lib")
    lab("run", "--kernel", core, "--modules", kmod, "--test", "regions", status=1)
    assert "region-page-" in outcome("regions")["detail"]


@full
@pytest.mark.parametrize(("transport", "rdma"), [("mana", "mana_ib"), ("azure_nic", "azure_rdma")])
def test_a_driver_that_is_split_into_a_core_and_a_transport(transport, rdma):
    stand_ins.put_split_driver("linux", transport, rdma)
    lab("run", "--kernel", "6.12", "--driver", "linux", "--test", "rc,reload", "--coverage")
    (machine,) = machines()
    assert set(verdicts(machine).values()) == {"pass"}
    assert machine["drivers"] == ["gdma_core", transport, rdma]
    assert {*machine["drivers"]} <= machine["build_ids"].keys()
    record = Path("out/coverage.info").read_text()
    assert "FNDA:1,mana_gd_remove\n" in record
    assert "__pfx_" not in record


@full
@pytest.mark.parametrize("has_jumbo_frames", [True, False])
def test_an_old_enterprise_driver_passes_and_skips_what_it_lacks(has_jumbo_frames):
    stand_ins.put_enterprise_driver("linux", has_jumbo_frames=has_jumbo_frames)
    lab("run", "--kernel", "6.12", "--driver", "linux", "--tier", "smoke")
    (machine,) = machines()
    found, sent = verdicts(machine), machine["coverage"]["command_versions"]
    assert [found[name] for name in ("traffic", "verbs", "regions", "rc")] == [
        *["pass"] * 3,
        "skip",
    ]
    assert found["mtu"] == ("pass" if has_jumbo_frames else "skip")
    assert sent["CONFIG_VPORT_RX"] == [1]
    assert sent["CREATE_ADAPTER"] == sent["GET_ADAPTER_CAP"] == sent["QUERY_HWC_TIMEOUT"] == []


@full
def test_an_old_enterprise_driver_fails_only_for_fixes_that_it_could_take():
    stand_ins.put_enterprise_driver("linux", has_jumbo_frames=True)
    assert "Backport " in lab("run", "--kernel", "6.12", "--driver", "linux", status=1)
    findings = [each for outcome in machines()[0]["outcomes"] for each in outcome["findings"]]
    failures = [x for x in findings if not x["is_known"] and x["kind"] not in HARMLESS]
    assert [each for each in failures if not each["bug"]] == []
    assert all(upstream.bugs()[each["bug"]].fix for each in failures)
