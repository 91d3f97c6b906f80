# SPDX-License-Identifier: GPL-2.0-or-later
"""A real driver on the cycle model."""

from mana_lab.guests import GUESTS
from mana_lab.suite import ethernet, health, modules
from mana_lab.timeline import Timeline
from mana_lab.vm.machine import Adapter, Machine, escape
from mana_lab.vm.runner import boot


def test_traffic_flows_from_doorbell_to_interrupt(tmp_path):
    path = tmp_path / "timeline.jsonl"
    machine = Machine(
        GUESTS["7.3-x86_64"].get(),
        [Adapter(properties={"timing": "on", "timeline": "timeline", "jitter-cycles": "500"})],
        qemu_args=["-chardev", f"file,id=timeline,path={escape(path)}"],
    )
    with boot(machine, "timing") as vm:
        ethernet.get_lease(vm, modules.load_ethernet(vm))
        ethernet.transfer_files(vm)
        health.check(vm)
        state = vm.state()
    assert state["timing"]["stages"]["wire-tx"]["uses"] == state["ports"][0]["sent"]["frames"]

    flows = {"doorbell": set(), "wire-tx": set(), "interrupt": set()}
    for use in Timeline(path):
        flows.get(use.stage, set()).add(use.flow)
    assert set.intersection(*flows.values())
