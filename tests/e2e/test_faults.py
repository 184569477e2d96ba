"""In every mode: the target carries on unharmed, what was recorded opens, the cause is named."""

import contextlib
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.running import run, started, wait_until

pytestmark = pytest.mark.parametrize("mode", ["--cpu", "--wall", "--trace"])


def sized(everyday, full):
    return pytest.mark.parametrize("count", [everyday, pytest.param(full, marks=pytest.mark.slow)])


class Server:
    def __init__(self, process):
        self.process, self.pid = process, process.pid

    def answers(self):
        self.process.stdin.write(b"\n")
        self.process.stdin.flush()
        return self.process.stdout.readline().strip().isdigit()

    def is_untraced(self):
        return all("TracerPid:\t0\n" in status.read_text()
                   for status in Path(f"/proc/{self.pid}/task").glob("*/status"))


@contextlib.contextmanager
def serving(compiled):
    with started([compiled("faults/server.c", "-O2", "-pthread")], stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE) as process:
        server = Server(process)
        assert server.answers()
        yield server


@pytest.fixture
def server(compiled):
    with serving(compiled) as running:
        yield running
        assert running.answers() and running.is_untraced()
        running.process.stdin.close()
        assert running.process.wait(30) == 0


def has_content(footfall):
    result = footfall("info", "--json", status=None)
    return re.search(r'"(samples|instructions)":[1-9]', result.stdout)


@sized(5, 100)
def test_the_recorder_is_killed_at_a_random_moment(footfall, folder, compiled, mode, count):
    moments = random.Random(1)
    for _ in range(count):
        with serving(compiled) as server:
            with footfall.start("record", mode, "-q", "-p", server.pid) as recorder:
                wait_until((folder / "footfall.rec").exists, "the recording to begin")
                time.sleep(moments.random() ** 3)
                recorder.kill()
            assert server.answers() and server.is_untraced()
        assert footfall.json("info")["finished"] is False
        footfall("report")
        (folder / "footfall.rec").unlink()


def test_the_target_is_killed(footfall, compiled, mode):
    with serving(compiled) as server, \
            footfall.start("record", mode, "-q", "-p", server.pid) as recorder:
        wait_until(lambda: has_content(footfall), "something to be saved")
        server.process.send_signal(signal.SIGKILL)
        assert server.process.wait(60) == -signal.SIGKILL
        assert recorder.wait(60) == 0
    assert footfall.json("info")["finished"]
    assert any("ask" in stack for stack in footfall.folded())


def limited(footfall, limit, *arguments):
    return run(["prlimit", limit, footfall.program, *arguments], cwd=footfall.folder, status=None)


def test_the_file_can_grow_no_further(footfall, server, mode):
    size = 20000 if mode == "--trace" else 1500  # a little more than an empty recording
    result = limited(footfall, f"--fsize={size}", "record", mode, "-p", server.pid, "-d", "90")
    assert result.returncode == 125
    assert "cannot write footfall.rec: File too large" in result.stderr
    assert footfall.json("info")["finished"] is False


@pytest.mark.parametrize("limit, values, cause", [
    ("--nofile", [5, 6, 8, 10, 13, 18, 64], "(?i)too many open files|descriptor"),
    ("--as", [size << 20 for size in [16, 24, 40, 80, 160, 400, 64 << 10]], "(?i)memory|resource")])
def test_too_little_of_something(footfall, folder, server, mode, limit, values, cause):
    statuses = []
    for value in values:
        result = limited(footfall, f"{limit}={value}", "record", mode, "-q", "-p", server.pid,
                         "-d", "0.1")
        statuses.append(result.returncode)
        assert result.returncode == 0 or \
            (result.returncode == 125 and re.search(cause, result.stderr)), (value, result)
        assert server.answers() and server.is_untraced()
        if (folder / "footfall.rec").exists():
            footfall("report")
    assert (statuses[0], statuses[-1]) == (125, 0)


@sized(300, 5000)
def test_many_threads(footfall, compiled, mode, count):
    crowd = compiled("faults/crowd.c", "-O2", "-pthread")
    assert footfall("record", mode, crowd, "threads", count).stdout == f"{count}\n"
    assert footfall.json("info")["threads"] == count + 1


@sized(200, 10000)
def test_many_short_processes(footfall, compiled, mode, count):
    crowd = compiled("faults/crowd.c", "-O2", "-pthread")
    assert footfall("record", mode, crowd, "processes", count, timeout=900).stdout == f"{count}\n"
    assert footfall.json("info")["processes"] == count + 1


@sized(8, 200)
def test_attaching_again_and_again(footfall, server, mode, count):
    def footprint():
        process = Path(f"/proc/{server.pid}")
        return (process / "maps").read_text(), sorted((process / "fd").iterdir())

    before = footprint()
    for _ in range(count):
        footfall("record", mode, "-q", "-p", server.pid, "-d", "0.03")
        assert server.answers()
    assert footprint() == before
    assert footfall.json("info")["threads"] == 3
