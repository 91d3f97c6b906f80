# SPDX-License-Identifier: GPL-2.0-or-later
"""Live migration and snapshots of a running machine."""

import contextlib
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from ..base import process
from ..base.errors import LabError
from .qemu import Qemu
from .qmp import PATIENCE_SECONDS
from .running import Vm

# With no announcements, the only frames on a wire are the guest's.
_PARAMETERS = {"max-bandwidth": 1 << 40, "announce-rounds": 0}
_POLL_SECONDS = 0.02


def _await(vm: Vm, condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        vm.expect(time.monotonic() < deadline, f"waited in vain for {what}")
        time.sleep(_POLL_SECONDS)


def migrate(vm: Vm) -> None:
    """Move the running guest to a new QEMU, for which vm stands from then on."""
    # The path of a Unix socket has to be short, which one among the logs may not be.
    with tempfile.TemporaryDirectory() as directory, contextlib.ExitStack() as if_it_fails:
        target = Qemu(vm.machine, vm.files, is_first=False, is_incoming=True)
        if_it_fails.enter_context(target.agent_socket)
        if_it_fails.callback(target.close)
        address = {"uri": f"unix:{directory}/socket"}
        target.qmp("qmp_capabilities")
        for each, command in ((target, "migrate-incoming"), (vm.qemu, "migrate")):
            each.qmp("migrate-set-parameters", _PARAMETERS)
            each.qmp(command, address)

        def has_ended() -> bool:
            progress = vm.qmp("query-migrate")
            if progress["status"] == "failed":
                words = [f"the migration failed: {progress['error-desc']}", *vm.files.last_words()]
                raise vm.failure("\n".join(words))
            return bool(progress["status"] == "completed")

        _await(vm, has_ended, "the migration to end")
        _await(vm, lambda: target.qmp("query-status")["running"], "the guest to run again")
        if_it_fails.pop_all()
        vm.move_to(target)


def _transfer(vm: Vm, command: str, address: Mapping[str, object]) -> None:
    vm.qmp("migrate-set-parameters", _PARAMETERS)
    vm.qmp(command, {"channels": [{"channel-type": "main", "addr": address}]})
    while (progress := vm.qmp("query-migrate")).get("status") not in ("completed", "failed"):
        process.check_for_a_stop()
        time.sleep(_POLL_SECONDS)
    if progress["status"] == "failed":
        raise LabError(f"QEMU's {command} failed: {progress['error-desc']}; try --fresh-boot")


def save_to(vm: Vm, stream: Path) -> None:
    """The machine is left stopped."""
    vm.qmp("stop")
    plain = stream.with_suffix("")
    _transfer(vm, "migrate", {"transport": "file", "filename": str(plain), "offset": 0})
    process.run(["zstd", "-1", "--rm", plain, "-o", stream])


def load_from(vm: Vm, stream: Path) -> None:
    """Into a machine that is incoming."""
    vm.qmp("qmp_capabilities")
    unpacking = ["/usr/bin/env", "zstd", "--decompress", "--stdout", str(stream)]
    _transfer(vm, "migrate-incoming", {"transport": "exec", "args": unpacking})
    vm.qmp("cont")


def add_snapshot_store(vm: Vm, path: Path) -> None:
    """savevm needs a qcow2 image, though no guest has to see it."""
    path.write_bytes(b"")
    vm.qmp("blockdev-add", {"driver": "file", "node-name": "file", "filename": str(path)})
    image = {"driver": "qcow2", "file": "file"}
    vm.qmp("blockdev-create", {"job-id": "format", "options": {**image, "size": 0}})
    _await(vm, lambda: vm.qmp("query-jobs")[0]["status"] == "concluded", "the image")
    vm.qmp("job-dismiss", {"id": "format"})
    vm.qmp("blockdev-add", {**image, "node-name": "snapshots"})


def save(vm: Vm, tag: str) -> None:
    complaint = vm.hmp(f"savevm {tag}")
    vm.expect(not complaint, f"savevm failed: {complaint}")


def load(vm: Vm, tag: str) -> None:
    complaint = vm.hmp(f"loadvm {tag}")
    vm.expect(not complaint, f"loadvm failed: {complaint}")
