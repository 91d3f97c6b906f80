# SPDX-License-Identifier: GPL-2.0-or-later
"""Real drivers on the cycle model, and runs that repeat."""

import contextlib
import hashlib
import json
import re
import shlex
import shutil
import subprocess

import pytest

from mana_lab.base import process
from mana_lab.base.paths import BUILD, CHECKOUT
from mana_lab.guest import health, modules
from mana_lab.images import guests
from mana_lab.suite import catalogue, ethernet
from mana_lab.suite.definition import Tier
from mana_lab.timeline.reader import Timeline
from mana_lab.vm.booting import boot
from mana_lab.vm.machine import Adapter, Machine

LAB = CHECKOUT / "scripts/mana-lab"
SMALL = ("--kernel", "6.12", "--page-size", "64K")  # boots in a second or two
full = pytest.mark.full


def test_traffic_flows_from_doorbell_to_interrupt():
    adapter = Adapter(properties={"timing": "on", "jitter-cycles": "500"}, timeline=True)
    with boot(Machine(guests.named("latest-x86_64").get(), [adapter]), "timing") as vm:
        ethernet.get_lease(vm, modules.load_ethernet(vm))
        ethernet.transfer_files(vm)
        health.check(vm)
        state = vm.state()
    assert state["timing"]["stages"]["wire-tx"]["uses"] == state["ports"][0]["sent"]["frames"]

    flows = {"doorbell": set(), "wire-tx": set(), "interrupt": set()}
    for use in Timeline(vm.files.timeline(0)):
        flows.get(use.stage, set()).add(use.flow)
    assert set.intersection(*flows.values())


def run(output, *arguments, status=0):
    common = [] if "--replay" in arguments else ["--emulators", BUILD, "--output", output]
    result = subprocess.run([LAB, "run", *common, *arguments], capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def outcomes(output):
    (machine,) = json.loads((output / "results.json").read_text())["machines"]
    return {each["name"]: each for each in machine["outcomes"]}


def passed(output):
    return {name for name, each in outcomes(output).items() if each["verdict"] == "pass"}


def digests(output):
    """Of all that the guest and the device wrote. The timeline is large, so it is removed."""
    (logs,) = output.glob("*.logs")
    names = ("timeline0.jsonl", "mana0.jsonl", "console.log", "commands.log")
    found = {name: hashlib.sha256((logs / name).read_bytes()).hexdigest() for name in names}
    assert b'"wire-tx"' in (logs / names[0]).read_bytes()
    (logs / names[0]).unlink()
    return found


def script(directory, text):
    (directory / "script").write_text(text)
    return "--script", directory / "script"


def busy_host():
    """Take every CPU, in fits and starts."""
    stack = contextlib.ExitStack()
    for _ in range(process.JOBS):
        loop = "for _ in $(seq 9999); do timeout 0.3 sha256sum /dev/zero; sleep 0.05; done"
        stack.enter_context(process.spawn(["sh", "-c", loop]))
    return stack


@pytest.mark.parametrize(
    ("kernel", "runs", "loaded"),
    [
        (("--kernel", "latest"), 2, ()),
        pytest.param(SMALL, 10, (2, 5, 8), marks=full),
    ],
    ids=["x86_64", "arm64-ten-times"],
)
def test_deterministic_runs_are_identical(tmp_path, kernel, runs, loaded):
    results = []
    for number in range(runs):
        output = tmp_path / ("out" + "-longer" * number)
        # Each way in which the host's time or chance could get in
        chance = script(
            tmp_path, "date; ls -l --full-time $0; od -N8 /dev/urandom; cat /proc/$$/maps"
        )
        with busy_host() if number in loaded else contextlib.nullcontext():
            run(output, *kernel, "--deterministic", "--test", "traffic,rc", *chance)
        assert passed(output) == {"probe", "traffic", "rc", "script"}
        results.append(digests(output))
    assert results == results[:1] * runs


@full
def test_a_deterministic_run_blames_the_right_test_and_survives_a_crash(tmp_path):
    """The first RDMA CQ only asks for the verb. The next is refused, and the script crashes."""
    crash = script(tmp_path, "echo kept > /results/file; echo c > /proc/sysrq-trigger")
    (tmp_path / "faults").write_text('[{"command": "CREATE_CQ", "nth": 2, "action": "fail"}]')
    run(tmp_path, *SMALL, "--deterministic", "--faults", tmp_path / "faults", *crash,
        "--test", "mtu,rings,verbs,regions,doorbells,reload", status=1)  # fmt: skip
    found = outcomes(tmp_path)
    assert passed(tmp_path) == {"probe", "mtu", "verbs", "regions", "reload"}
    assert "ibv_create_cq" in found["doorbells"]["detail"]
    assert found["script"]["detail"].startswith("the kernel panicked")
    assert found["rings"]["verdict"] == "skip"


# It takes for granted that an answer never needs longer than its first one did.
RACE = """
dhcp-lease $INTERFACE; ping -c 1 10.0.2.2
ping -c 5 -i 0.01 10.0.2.2 | awk -F 'time=| ms' '/time=/ { print; if (n++ == 1) first = $2 }
    n > 2 && $2 > first + 0.02 { print "the answer came late"; exit 1 }'
"""


@full
def test_a_search_finds_a_race_and_its_seed_repeats(tmp_path):
    race = script(tmp_path, RACE)
    run(tmp_path, *SMALL, *race, "--deterministic")
    steady = digests(tmp_path)

    text = run(
        tmp_path, *SMALL, *race, "--property", "jitter-cycles=200000", "--seeds", "40", status=1
    )
    assert "the answer came late" in outcomes(tmp_path)["script"]["output"]
    failed = digests(tmp_path)
    assert failed["timeline0.jsonl"] != steady["timeline0.jsonl"]

    program, *arguments = shlex.split(re.search(r"Seed \d+ failed.*\n(.*)", text)[1])
    assert program == "mana-lab"
    assert subprocess.run([LAB, *arguments], capture_output=True).returncode == 1
    assert digests(tmp_path) == failed


@pytest.mark.parametrize(
    "kernel", [pytest.param(SMALL, marks=full), ("--kernel", "latest")], ids=["arm64", "x86_64"]
)
def test_a_recording_replays(tmp_path, kernel):
    """TCP from the host arrives when it will. The fault gives the report something to say."""
    (tmp_path / "faults").write_text('[{"point": "tx-wqe", "nth": 9, "action": "stall", "ms": 1}]')
    output = tmp_path / "out, 1"
    run(output, *kernel, "--record", "--test", "traffic", "--faults", tmp_path / "faults")
    logs = next(output.glob("*.logs")).rename(tmp_path / "moved 'logs'")
    assert "matches" in run(None, "--replay", logs)
    for name in ("mana0.jsonl", "timeline0.jsonl"):
        assert (logs / "replay" / name).read_bytes() == (logs / name).read_bytes() != b""
    shutil.rmtree(logs)


@full
@pytest.mark.parametrize("preset", ["slow", "fast"])
def test_the_smoke_tier_passes_on_the_cycle_model(tmp_path, preset):
    run(tmp_path, *SMALL, "--timing", preset, "--tier", "smoke")
    assert passed(tmp_path) == {test.name for test in catalogue.pick([], Tier.SMOKE)}
    assert outcomes(tmp_path)["rc"]["costs"]["translation-misses"]
    for timeline in tmp_path.glob("*.logs/timeline0.jsonl"):
        timeline.unlink()
