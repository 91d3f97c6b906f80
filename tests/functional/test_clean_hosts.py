# SPDX-License-Identifier: GPL-2.0-or-later
"""Each way to install, on a host where no package is there by luck. This needs root."""

import os
import shlex
import shutil
import subprocess

import manual
import pytest

from mana_lab.base import debian, host, process
from mana_lab.base.paths import BUILD, CHECKOUT
from mana_lab.images import guests

pytestmark = pytest.mark.slow

INSTALLING, RECIPES = "docs/start/install.rst", "docs/how-to/use-your-own-vm.rst"
APT_INSTALL = "apt-get -qq update && apt-get -qq install --yes --no-install-recommends"
DEMO_PASSED = "region-page-count"


class Host:
    """A root file system with an ordinary user. It cannot see the checkout or our cache."""

    def __init__(self, root, suite, variant, packages=()):
        assert os.geteuid() == 0, "chroot needs root"
        host.install({"mmdebstrap": lambda: shutil.which("mmdebstrap") is not None})
        self.root = root
        options = [f"--variant={variant}", *(f"--include={name}" for name in packages)]
        options.append("--dpkgopt=force-unsafe-io")
        process.run(["mmdebstrap", *options, suite, root, debian.mirror()])
        self.as_root(
            """echo user:x:1000:1000::/home/user:/bin/sh >> /etc/passwd
            echo 'user:*:::::::' >> /etc/shadow; echo user:x:1000: >> /etc/group
            echo 127.0.0.1 localhost $(uname -n) > /etc/hosts
            install -d -o user /home/user /srv/vm"""
        )

    def _run(self, user, script, *, offline):
        """The namespaces take the mounts, and any daemon, with them."""
        enter = "mount -t proc proc proc; mount -r -t sysfs sysfs sys; mount --rbind /dev dev"
        enter += '; exec "$@"'
        enter = f"{host.sbin('ip')} link set lo up; {enter}" if offline else enter
        command = ["unshare", "--mount", "--pid", "--fork", "--kill-child", *["--net"] * offline]
        command += ["sh", "-ec", enter, "sh", host.sbin("chroot"), f"--userspec={user}:{user}", "."]
        command += ["env", "-i", "PATH=/usr/sbin:/usr/bin", "DEBIAN_FRONTEND=noninteractive"]
        command += [f"HOME={'/home/user' if user else '/root'}", "sh", "-ec", f"cd; {script}"]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "errors": "replace"}
        result = subprocess.run(command, cwd=self.root, stdin=subprocess.DEVNULL, **output)
        print(process.tail(result.stdout, 60))
        assert result.returncode == 0, script
        return result.stdout

    def as_root(self, script):
        return self._run(0, script, offline=False)

    def as_user(self, script, *, offline=False):
        return self._run(1000, script, offline=offline)


@pytest.fixture
def root(tmp_path):
    yield tmp_path / "root"
    shutil.rmtree(tmp_path / "root")


def test_the_package_on_debian_12(root):
    process.run(["ninja", "-C", BUILD, "deb"])
    clean = Host(root, "bookworm", "minbase")
    shutil.copy(BUILD / "qemu-mana.deb", root / "srv")
    clean.as_root(f"{APT_INSTALL} /srv/qemu-mana.deb")
    clean.as_user("mana-lab doctor")
    assert DEMO_PASSED in clean.as_user("cd /; mana-lab demo")
    assert DEMO_PASSED in clean.as_user("cd /usr; mana-lab demo", offline=True)


def test_the_tarball_without_apt(root):
    process.run(["sh", "-ec", manual.block(INSTALLING, "build tarball")], cwd=CHECKOUT)
    clean = Host(root, "bookworm", "essential", ["python3", "cpio", "kmod", "zstd"])
    assert not list(root.glob("usr/bin/apt*")) + list(root.glob("usr/lib/*/libglib*"))
    shutil.copy(BUILD / "qemu-mana.tar.zst", root / "home/user")
    summary = clean.as_user(manual.block(INSTALLING, "tar -xf"), offline=True)
    assert " 0 failed, " in summary

    kernel = guests.named("6.12-arm64-64k").get()
    shutil.copytree(kernel.tree / "usr", root / "srv/kernel")
    shutil.copy(kernel.image, root / "srv/kernel/Image")
    moved = "mv qemu-mana 'my lab'; 'my lab/bin/mana-lab' run --kernel /srv/kernel/Image --test rc"
    assert "2 passed, 0 failed" in clean.as_user(moved, offline=True)


@pytest.fixture(scope="module")
def debian_13(tmp_path_factory):
    """The demo has run from a clone, which then made the package and was removed."""
    clean = Host(tmp_path_factory.mktemp("trixie") / "root", "trixie", "minbase", ["git", "sudo"])
    process.run(["git", "clone", "--bare", "--no-local", CHECKOUT, clean.root / "srv/mana.git"])
    clean.as_root("chown -R user /srv; echo 'user ALL=NOPASSWD: ALL' > /etc/sudoers.d/user")
    demo = "cd /; ~/mana/scripts/mana-lab demo"
    assert DEMO_PASSED in clean.as_user(f"git clone file:///srv/mana.git; {demo}")
    assert DEMO_PASSED in clean.as_user(demo, offline=True)
    for words in ("build deb", "configure --prefix", "meson install"):
        clean.as_user(f"rm -rf .local; cd mana; {manual.block(INSTALLING, words)}")
        clean.as_user("/usr/bin/mana-lab -h" if words == "build deb" else ".local/bin/mana-lab -h")
    clean.as_root("rm -r /home/user/mana /etc/sudoers.d/user")
    yield clean
    shutil.rmtree(clean.root)


@pytest.mark.parametrize("prefix", ["/usr", "~/.local"])
def test_a_clone_and_what_it_installs_on_debian_13(debian_13, prefix):
    assert DEMO_PASSED in debian_13.as_user(f"cd /; {prefix}/bin/mana-lab demo", offline=True)


@pytest.fixture(scope="module")
def with_disk(debian_13):
    kernel, files = guests.named("6.12-x86_64").get(), debian_13.root / "srv/vm"
    manual.write_leasing_initramfs(kernel, files / "initrd")
    shutil.copy(kernel.image, files / "linux")
    (files / "syslinux.cfg").write_text("DEFAULT linux initrd=initrd console=ttyS0\n")
    debian_13.as_root(f"{APT_INSTALL} syslinux mtools")
    debian_13.as_user(
        """cd /srv/vm; mformat -C -T 262144 -h 16 -s 32 -i disk.img
        mcopy -i disk.img linux initrd syslinux.cfg ::; syslinux disk.img"""
    )
    return debian_13


def test_a_disk_image(with_disk):
    recipe = manual.block(RECIPES, "-snapshot")
    assert manual.LEASED in with_disk.as_user(f"cd /srv/vm; timeout 600 {recipe}", offline=True)


def test_libvirt(with_disk):
    with_disk.as_root(f"{APT_INSTALL} libvirt-daemon libvirt-daemon-driver-qemu libvirt-clients")
    console = with_disk.as_user(
        f"""cp /usr/share/doc/qemu-mana/examples/libvirt.xml .
        {manual.block(RECIPES, "virsh")}
        timeout 600 sh -c 'until grep -q "Power down" /srv/vm/console.log; do sleep 1; done'
        cat /srv/vm/console.log""",
        offline=True,
    )
    assert manual.LEASED in console


def test_virtme_ng(debian_13):
    debian_13.as_root(f"{APT_INSTALL} virtme-ng linux-image-amd64 busybox-static udev")
    recipe = manual.block(RECIPES, "vng --run")
    # vng refuses to run without a terminal.
    on_a_terminal = f"script --quiet --return --command {shlex.quote(recipe)} /dev/null"
    script = f"export KERNEL=$(echo /boot/vmlinuz-*); timeout 600 {on_a_terminal}"
    assert "enp1s0" in debian_13.as_user(script, offline=True)
