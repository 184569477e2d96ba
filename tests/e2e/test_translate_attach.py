"""Tracing a running process, and what becomes of a target whose recorder dies."""

import contextlib
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.running import as_ordinary_user, kill_recorder, started, wait_until

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="tracing needs x86-64")

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}


@contextlib.contextmanager
def serving(*command, **options):
    """It must end well once its input does."""
    with started(command, **PIPES, **options) as process:
        assert process.stdout.readline() == b"ready\n"
        yield process
        process.communicate(timeout=60)
        assert process.returncode == 0


def answers(process):
    process.stdin.write(b"?")
    return process.stdout.read(1) == b"."


def has_cache(pid):
    return "footfall (deleted)" in Path(f"/proc/{pid}/maps").read_text()


def traits(pid):
    status = Path(f"/proc/{pid}/status").read_text().splitlines()
    return ([line for line in status if line.startswith(("TracerPid", "SigCgt", "SigIgn"))],
            sorted(os.listdir(f"/proc/{pid}/fd")), has_cache(pid))


def may_suspend_filters():
    """That takes CAP_SYS_ADMIN, and no filter of one's own."""
    lines = Path("/proc/self/status").read_text().splitlines()
    status = dict(line.split(":\t", 1) for line in lines)
    return int(status["CapEff"], 16) >> 21 & 1 == 1 and status["Seccomp"] == "0"


@pytest.fixture
def server(compiled):
    return compiled("translate/server.c", "-O2", "-pthread")


@pytest.mark.parametrize("rounds", [5, pytest.param(200, marks=pytest.mark.slow)])
def test_attaching_leaves_nothing_behind(footfall, server, rounds):
    with serving(server) as process:
        wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/fd")) > 3, "its epoll descriptor")
        before = traits(process.pid)
        for _ in range(rounds):
            result = footfall("record", "--trace", "-p", process.pid, "-d", "0.05")
            assert "untraced" not in result.stderr
            assert traits(process.pid) == before and answers(process)
        footfall("record", "--trace", "-p", process.pid, "-d", "1")
    assert any("compute" in stack and "start_thread" in stack for stack in footfall.folded())


def test_a_stopped_process_stays_stopped(footfall, server):
    def state():
        return Path(f"/proc/{process.pid}/stat").read_text().rpartition(") ")[2][0]

    with started([server, "lenient"], **PIPES) as process:  # SIGSTOP fails its epoll_wait
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: state() == "T", "the stop")
        footfall("record", "--trace", "-p", process.pid, "-d", "0.05")
        wait_until(lambda: state() == "T", "the stop to hold")
        assert not has_cache(process.pid)
        process.send_signal(signal.SIGCONT)
        assert answers(process)


@pytest.mark.parametrize("rounds", [8, pytest.param(100, marks=pytest.mark.slow)])
def test_the_target_outlives_the_recorder(footfall, server, rounds):
    """The server is always waiting for translations, running a handler and forking."""
    chance = random.Random(1)
    for _ in range(rounds):
        with serving(server, "lenient") as process:
            with footfall.start("record", "--trace", "-q", "-p", process.pid) as recorder:
                wait_until(lambda: has_cache(process.pid), "the attach")
                time.sleep(chance.choice((0, 0.01, 0.2)) * chance.random())
                kill_recorder(recorder)
            if chance.random() < 0.5:
                again = footfall("record", "--trace", "-p", process.pid, "-d", "0.1")
                assert "untraced" not in again.stderr
            assert answers(process)


def test_a_command_outlives_the_recorder(footfall, server):
    with footfall.start("record", "--trace", "--", server, "lenient", **PIPES) as recorder:
        assert recorder.stdout.readline() == b"ready\n"
        wait_until(lambda: footfall.json("info")["branches"], "a first chunk")
        kill_recorder(recorder)
        assert answers(recorder)
        recorder.stdin.close()
        assert recorder.stdout.read() == b"done\n"
    assert not footfall.json("info")["finished"]
    assert footfall("branches", "--tail", "1").stdout


def test_a_thread_that_names_a_restartable_sequence_is_refused(footfall, compiled):
    with serving(compiled("translate/rseq.c", "-O2", "-Wl,-z,now"), "named") as process:
        wait_until(lambda: Path(f"/proc/{process.pid}/syscall").read_text().startswith("0 "),
                   "its read")
        result = footfall("record", "--trace", "-p", process.pid, status=125)
        assert not has_cache(process.pid)
    assert re.search("cannot trace process.*restartable sequences", result.stderr)


def test_a_thread_that_comes_to_a_restartable_sequence_is_let_go(footfall, compiled):
    with serving(compiled("translate/rseq.c", "-O2", "-Wl,-z,now"), "later") as process:
        with footfall.start("record", "--trace", "-p", process.pid, stderr=subprocess.PIPE,
                            text=True) as recorder:
            wait_until(lambda: has_cache(process.pid), "the attach")
            process.stdin.write(b"?")
            errors = recorder.communicate(timeout=60)[1]
        assert recorder.returncode == 0 and not has_cache(process.pid)
    assert re.search("ran on untraced.*restartable sequences", errors)


def test_a_filter_is_never_tripped(footfall, unprivileged, compiled):
    program = compiled("translate/filtered.c", "-O2", "-pthread")
    with serving(program, "319", "wait", **as_ordinary_user()) as process:  # 319 is memfd_create
        refusal = unprivileged("record", "--trace", "-p", process.pid, "-d", "0.05", status=125)
        assert "seccomp" in refusal.stderr or "ptrace_scope" in refusal.stderr
        result = footfall("record", "--trace", "-p", process.pid, "-d", "0.05",
                          status=0 if may_suspend_filters() else 125)
        assert ("seccomp" in result.stderr) != may_suspend_filters()
        assert not has_cache(process.pid)
