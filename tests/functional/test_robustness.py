# SPDX-License-Identifier: GPL-2.0-or-later
"""The device's core under libFuzzer and Valgrind."""

import random
import re

import manual
import pytest

from mana_lab.base import process
from mana_lab.base.paths import CHECKOUT, QEMU_BUILD
from mana_lab.dev import fuzzing
from mana_lab.dev.bench import alone
from mana_lab.qemu.programs import REPLAY

RUNS = 150


def write_inputs(directory, count):
    generator = random.Random(1)
    paths = [directory / str(number) for number in range(count)]
    for path in paths:
        path.write_bytes(generator.randbytes(600))
    return paths


def test_the_lab_knows_each_target():
    listing = process.capture([fuzzing.fuzzer("commands")], env={"MANA_FUZZ_TARGET": ""}).stderr
    assert tuple(re.findall(r"^  (\w+)$", listing, re.MULTILINE)) == fuzzing.MANA_TARGETS


@pytest.mark.parametrize("target", fuzzing.guided_targets())
def test_a_short_run_finds_nothing(target, tmp_path):
    write_inputs(tmp_path, 4)
    outcome = fuzzing.run(fuzzing.fuzzer(target), target, tmp_path, "-seed=1", f"-runs={RUNS}")
    assert outcome.finding == ""
    assert outcome.inputs == RUNS


@pytest.mark.parametrize("target", ["commands", "wqes", "frames"])
def test_no_uninitialised_byte_reaches_the_guest_or_the_wire(target, tmp_path):
    command = ["valgrind", "--quiet", "--error-exitcode=1", QEMU_BUILD / REPLAY]
    digest = process.run([*command, *write_inputs(tmp_path, 25)], env=fuzzing.environment(target))
    assert int(digest, 16)


@pytest.mark.parametrize(("load", "usual"), [("regions", 1000), ("pages", 50000), ("qps", 100)])
def test_ten_times_as_many_cost_about_ten_times_as_much(load, usual):
    few, many = (alone.instructions(load, count) for count in (usual, 10 * usual))
    assert 5 * few < many < 11 * few
    few, many = (alone.cost(load, count).device_bytes for count in (usual, 10 * usual))
    assert 5 * few < many < 11 * few


@pytest.mark.parametrize("load", ["send", "receive", "write-warm", "idle"])
def test_the_benchmarks_driver_keeps_the_rules(load):
    assert alone.cost(load, 64).device_bytes


@pytest.mark.slow
def test_fuzzing_and_coverage():
    script = manual.block("docs/develop/testing.rst", "mana-lab fuzz")
    briefly = script.replace("--minutes 20", "--minutes 1")
    output = process.run(["sh", "-ec", briefly], cwd=CHECKOUT)
    assert output.count("no finding") == len(fuzzing.built_targets())
    assert re.search(r"lines reached \(9\d", output)
    assert re.search(r"^mem/region.c +\d+ +\d+ +\d+%", output, re.MULTILINE)
