# SPDX-License-Identifier: GPL-2.0-or-later
import signal
import subprocess
import sys
import threading

import pytest

from mana_lab.base import process
from mana_lab.base.errors import LabError
from mana_lab.base.paths import CHECKOUT

SLEEP_IN_A_WORKER = """
    from mana_lab.base import process
    def job():
        with process.spawn(["sleep", "600"]) as child:
            print(child.pid)
            child.wait()
    process.run_main("lab", lambda: process.together(job))
"""
HEARING = ("env", "--default-signal=HUP")  # the tests may themselves be under nohup


def run_main(expression, *through):
    code = f"from mana_lab.base.process import *; run_main('lab', lambda: {expression})"
    command = [*through, sys.executable, "-c", code]
    return subprocess.run(
        command, cwd=CHECKOUT / "scripts", capture_output=True, text=True, timeout=60
    )


def test_failure_shows_the_command_and_its_output():
    with pytest.raises(LabError, match=r"(?s)sh -c .* status 3:\nwhy$"):
        process.run(["sh", "-c", "echo why >&2; exit 3"])


def test_missing_program_is_named():
    with pytest.raises(LabError, match="cannot run no-such-program"):
        process.run(["no-such-program"])


def test_leaving_the_block_ends_the_program():
    with process.spawn(["sleep", "600"]) as child:
        pass
    assert child.returncode == -signal.SIGTERM


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_interruption_ends_the_workers_programs(kill_lab, number):
    assert kill_lab(SLEEP_IN_A_WORKER, number) == 128 + number


def test_programs_end_even_when_the_lab_is_killed(kill_lab):
    assert kill_lab(SLEEP_IN_A_WORKER, signal.SIGKILL) == -signal.SIGKILL


def test_first_failure_stops_the_other_jobs_and_is_the_one_reported():
    result = run_main("together(lambda: run(['sleep', '600']), lambda: run(['false']))")
    assert (result.returncode, result.stderr) == (125, "lab: false failed with status 1:\n\n")


def test_programs_get_no_setting_that_would_change_a_build(monkeypatch):
    for name in ("MAKEFLAGS", "KCONFIG_CONFIG", "GIT_DIR", "KCFLAGS", "https_proxy"):
        monkeypatch.setenv(name, "the user's")
    inherited = [line for line in process.run(["env"]).splitlines() if "the user's" in line]
    assert inherited == ["https_proxy=the user's"]


def test_nohup_protects_a_run():
    hang_up = "os.kill(os.getpid(), signal.SIGHUP) or 0"
    assert run_main(hang_up, *HEARING).returncode == 128 + signal.SIGHUP
    assert run_main(hang_up, "nohup").returncode == 0


def test_a_reader_that_leaves_changes_no_status():
    piped = ["bash", "-o", "pipefail", "-c", '"$@" | head -1', "-"]
    assert run_main("print('line\\n' * 1000000) or 0", *piped).returncode == 0


def test_a_stop_does_not_wait_for_a_worker_that_is_blocked(kill_lab):
    code = SLEEP_IN_A_WORKER.replace("child.wait()", "process.threading.Event().wait()")
    assert kill_lab(code, signal.SIGINT) == 128 + signal.SIGINT


def test_a_program_that_starts_during_a_stop_is_ended_too(monkeypatch):
    start, started = subprocess.Popen, []

    def start_as_another_job_fails(command, **options):
        started.append(start(command, **options))
        process._stopping.set()
        return started[-1]

    process.run(["true"])  # past the one-off trial of setpriv
    monkeypatch.setattr(process, "_stopping", threading.Event())
    monkeypatch.setattr(subprocess, "Popen", start_as_another_job_fails)
    with pytest.raises(KeyboardInterrupt), process.spawn(["sleep", "600"]):
        pass
    assert [child.returncode for child in started] == [-signal.SIGTERM]


def test_crash_of_the_lab_does_not_blame_the_driver():
    assert run_main("1 / 0").returncode == 125


def test_a_signal_that_another_thread_takes_stops_the_lab():
    code = """if True:
        import signal, threading, time
        from mana_lab.base import process

        def job():
            time.sleep(0.2)  # for the main thread to fall asleep
            signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
            process.run(["sleep", "20"])
            print("finished", flush=True)

        process.run_main("lab", lambda: process.together(job))
    """
    result = process.capture([sys.executable, "-c", code], cwd=CHECKOUT / "scripts")
    assert (result.returncode, result.stdout) == (128 + signal.SIGTERM, "")
