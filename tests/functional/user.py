# SPDX-License-Identifier: GPL-2.0-or-later
"""Run mana-lab as its user would, with results in ./out."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from mana_lab.base import process, sandbox
from mana_lab.base.errors import GoneError
from mana_lab.base.paths import BUILD, CHECKOUT
from mana_lab.images.kernel import built, driver

LAB = CHECKOUT / "scripts/mana-lab"


def lab(command, *arguments, status=0):
    common = [] if command in ("inspect", "inject") else ["--emulators", BUILD, "--output", "out"]
    result = subprocess.run([LAB, command, *common, *arguments], capture_output=True, text=True)
    if result.returncode == GoneError.status != status and GoneError.SIGN in result.stdout:
        raise GoneError(result.stdout)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def put(name, data):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)


def machines():
    return json.loads(Path("out/results.json").read_text())["machines"]


def verdicts(machine):
    return {each["name"]: each["verdict"] for each in machine["outcomes"]}


class Shell(subprocess.Popen):
    def __init__(self, *options):
        command = ["timeout", "600", LAB, "shell", "--emulators", BUILD, "--output", "out"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        super().__init__([*command, "--qmp", "qmp", *options], text=True, **pipes)

    def type(self, text):
        print(text, file=self.stdin, flush=True)

    def expect(self, pattern):
        seen = []
        for line in self.stdout:
            if found := re.search(pattern, line):
                return found
            seen.append(line)
        pytest.fail(f"the shell ended with no {pattern!r}:\n{''.join(seen)}")

    def __exit__(self, kind, *rest):
        if kind:
            self.terminate()
        super().__exit__(kind, *rest)


def put_driver(directory, *edits, series="6.12"):
    source = driver.read_source(built.source(series), [edit.file for edit in edits])
    for name, text in driver.edited(source, edits).items():
        put(f"{directory}/{name}", text)


def git(*arguments):
    settings = ["-c", "user.name=a", "-c", "user.email=a@b", "-c", "commit.gpgsign=false"]
    command = ["git", *settings, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def review(*options, status):
    has_sandbox = (
        process.capture([*sandbox.command([], Path.cwd(), Path("/a")), "true"]).returncode == 0
    )
    options += () if has_sandbox else ("--trust",)
    output = lab("review", "--driver", "linux", *options, status=status)
    return output, json.loads(Path("out/results.json").read_text())["patches"]
