"""Firmware that faults, and never comes back from the handler."""

import pytest

from support.firmware import BOARDS, SOURCES, build, qemu_stub, trace_in_qemu, trace_through

WILD = 0xdeadbee0
# A PC without paging has memory everywhere.
FETCH_CAN_FAULT = [
    pytest.param(board, marks=pytest.mark.slow if board in ("arm", "aarch64") else ())
    for board in BOARDS if board != "i386"]


def line_with(text):
    lines = (SOURCES / "crash.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def trace(footfall, way, board, image, *options):
    options = ("--start", "main", "-d", 30, *options)
    if way == "plugin":
        return trace_in_qemu(footfall, board, image, *options)
    with qemu_stub(board, image, "-S") as stub:
        return trace_through(footfall, stub.address, image, *options)


def only_crash(footfall):
    crash, = footfall.json("info")["crashes"]
    return crash, [frame["name"] for frame in crash["stack"]]


@pytest.mark.parametrize("way", ["plugin", "stub"])
@pytest.mark.parametrize("board", FETCH_CAN_FAULT)
def test_a_call_through_a_corrupt_pointer(footfall, public_folder, way, board):
    image = build(public_folder, board, source="crash.c")
    result = trace(footfall, way, board, image, "--stop", "halt")
    crash, stack = only_crash(footfall)
    assert crash["fault"] == ("HardFault" if board == "cortex-m" else "a trap that never returned")
    assert int(crash["address"], 16) == WILD and stack == ["dispatch", "main", "reset"]
    assert f"in dispatch at crash.c:{line_with('/* the call */')} " in crash["summary"]
    assert crash["summary"] in result.stderr
    assert f"=> {WILD:#x}" in footfall("branches").stdout


def test_a_trace_that_stops_at_the_handler(footfall, public_folder):
    image = build(public_folder, "cortex-m", source="crash.c")
    trace_in_qemu(footfall, "cortex-m", image, "--start", "dispatch", "--stop", "fault_handler")
    assert only_crash(footfall)[1] == ["dispatch", "main", "reset"]


def test_a_jump_through_a_corrupt_pointer(footfall, public_folder):
    image = build(public_folder, "riscv32", "-DTAIL", source="crash.c")
    trace(footfall, "plugin", "riscv32", image, "--stop", "halt")
    crash, stack = only_crash(footfall)
    assert stack == ["dispatch", "main", "reset"] and crash["cause"].startswith("jump")
    assert crash["stack"][0]["line"] == line_with("/* the jump */")


@pytest.mark.parametrize("board", BOARDS)
def test_a_load_that_faults_is_a_crash_only_if_the_handler_stays(footfall, public_folder, board):
    trace(footfall, "plugin", board, build(public_folder, board, "-DLOADS", source="crash.c"),
          "--stop", "halt")
    assert only_crash(footfall)[1] == ["cause_fault", "dispatch", "main", "reset"]
    trace(footfall, "plugin", board, build(public_folder, board, "-DSURVIVES", source="crash.c"),
          "--stop", "halt")
    assert footfall.json("info")["crashes"] == []


def test_counts_keep_the_place_of_a_crash(footfall, public_folder):
    image = build(public_folder, "cortex-m", source="crash.c")
    trace(footfall, "plugin", "cortex-m", image, "--counts", "--stop", "halt")
    crash, stack = only_crash(footfall)
    assert stack == ["dispatch"] and crash["truncated"]


def test_sampling_a_board_that_has_crashed(footfall, public_folder):
    image = build(public_folder, "cortex-m", "-DLOADS", source="crash.c")
    with qemu_stub("cortex-m", image, "-S") as stub:
        trace_through(footfall, stub.address, image, "--start", "blink", "--stop", "halt")
        footfall("record", "--remote", stub.address, "--image", image, "-n", 3)
    crash, stack = only_crash(footfall)
    assert crash["fault"] == "HardFault" and stack == ["cause_fault", "dispatch", "main", "reset"]
