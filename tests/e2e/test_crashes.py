"""A crash is the first thing that a recording says."""

import os
import signal

import pytest

from support.running import BUILD, PROGRAMS
from support.terminal import terminal_running

MODES = [["--cpu"], ["--wall"]]
TRACES = [["--trace"], ["--trace", "--last", "1000"]] if os.uname().machine == "x86_64" else []


def line_of(mark):
    lines = (PROGRAMS / "views/crash.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if mark in line)


@pytest.fixture
def program(compiled):
    return compiled("views/crash.c", "-O1")


@pytest.mark.parametrize("mode", MODES + TRACES, ids=" ".join)
def test_every_view_opens_with_the_crash(footfall, folder, program, mode):
    summary = footfall("record", *mode, program, "fault", status=128 + signal.SIGSEGV).stderr
    crash, = footfall.json("info")["crashes"]
    assert (crash["process"], crash["signal"]) == ("crash", "SIGSEGV")
    for text in (summary, footfall("info").stdout, footfall("report").stdout):
        assert text.splitlines()[0] == crash["summary"]
    with terminal_running([BUILD / "footfall", "view"], folder) as terminal:
        terminal.expect("crashed with SIGSEGV")


@pytest.mark.parametrize("mode", TRACES, ids=" ".join)
def test_a_trace_knows_the_address_and_the_stack(footfall, program, mode):
    footfall("record", *mode, program, "child")
    crash, = footfall.json("info")["crashes"]
    assert crash["address"] == "0x1234"
    assert [frame["name"] for frame in crash["stack"][:3]] == ["value_of", "look_up", "main"]
    assert f"value_of at crash.c:{line_of('the fault')}" in crash["summary"]

    footfall("record", *mode, program, "abort", status=128 + signal.SIGABRT)
    crash, = footfall.json("info")["crashes"]
    assert f"main at crash.c:{line_of('the abort')}" in crash["summary"]


@pytest.mark.parametrize("mode", MODES + TRACES[:1], ids=" ".join)
@pytest.mark.parametrize("way, status", [("recover", 0), ("terminate", 128 + signal.SIGTERM)])
def test_what_is_no_crash(footfall, program, mode, way, status):
    assert "crashed" not in footfall("record", *mode, program, way, status=status).stderr
    assert footfall.json("info")["crashes"] == []
