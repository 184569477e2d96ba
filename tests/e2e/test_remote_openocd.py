"""Recording through the real OpenOCD."""

import signal

import pytest

from support.firmware import ICOUNT, build, symbols, trace_through
from support.openocd import behind_openocd
from support.running import wait_until

RTOS = "chip.cpu configure -rtos FreeRTOS"
STACKS = {"Sensor": ("sensor_task", "read_sensor"), "Motor": ("motor_task", "drive_motor"),
          "Display": ("display_task", "draw_display")}


def rtos_image(folder, *flags):
    return build(folder, "cortex-m", "-DLISTS", "-DPREEMPTIVE", "-DTIMER_NS=1000000",
                 "-DSLICES=-1u", *flags, source="tasks.c")


@pytest.fixture
def image(public_folder):
    return rtos_image(public_folder)


def test_the_board_runs_after_every_ending(footfall, folder, public_folder, image):
    counter = symbols(image)["slices"]
    with behind_openocd(folder, image, qemu=ICOUNT) as board:
        target = ("--remote", board.address, "--image", image)
        for ending in [("-n", 2), ("-d", 0.2), ("--trace", "-d", 0.2),
                       ("--trace", "--start", "finished", "-d", 0.2)]:
            footfall("record", *target, *ending)
            board.wait_until_it_runs(counter)

        halts = board.halts()
        with footfall.start("record", "-q", "--trace", *target) as recorder:
            wait_until(lambda: board.halts() > halts + 3, "some steps")
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(60) == 0
        board.wait_until_it_runs(counter)

        other = build(public_folder, "cortex-m")
        assert "differs" in footfall("record", *target[:3], other, status=125).stderr
        board.wait_until_it_runs(counter)


def test_every_task_with_wall_and_else_the_one_that_runs(footfall, folder, image):
    with behind_openocd(folder, image, RTOS, qemu=ICOUNT) as board:
        board.wait_until_it_runs(symbols(image)["slices"])
        target = ("--remote", board.address, "--image", image, "-n", 4)
        footfall("record", "--wall", *target, "-o", "wall.rec")
        footfall("record", *target)
    assert footfall.json("info")["samples"] == 4
    assert {stack[0] for stack in footfall.folded("--by-thread")} <= set(STACKS)

    assert footfall.json("info", "wall.rec")["samples"] == 4 * 4
    found = footfall.folded("--by-thread", "--no-inline", "wall.rec")
    assert {stack[:3] for stack in found if "filter" in stack} == \
        {(name, *stack) for name, stack in STACKS.items()}
    blocked = footfall.folded("--by-thread", "--state", "blocked", "wall.rec")
    assert {stack[:2] for stack in blocked} == {("Logger", "logger_task")}


@pytest.mark.slow
def test_stepping_from_task_to_task(footfall, folder, public_folder):
    image = rtos_image(public_folder, "-DPENDS", "-DWORK=1")
    with behind_openocd(folder, image, RTOS) as board:
        board.wait_until_it_runs(symbols(image)["slices"])
        # From here on OpenOCD knows the tasks, and steps only the one that runs.
        footfall("record", "--wall", "--remote", board.address, "--image", image, "-n", 1)
        trace_through(footfall, board.address, image, "--start", "read_sensor",
                      "--stop", "drive_motor")
    found = footfall.folded("--by-thread", "--no-inline")
    assert {stack[0] for stack in found} == {"Sensor", "Motor"}
    assert ("Sensor", *STACKS["Sensor"], "filter", "pend_handler", "next_stack") in found
    assert ("Motor", "[truncated]", "motor_task") in found


def test_sampling_without_halting(footfall, folder, image):
    with behind_openocd(folder, image, "chip.cpu configure -event gdb-attach {echo attached}",
                        qemu=ICOUNT) as board:
        board.wait_until_it_runs(symbols(image)["slices"])
        result = footfall("record", "--no-halt", "--remote", board.address, "--image", image,
                          "-n", 40)
        board.wait_until_it_runs(symbols(image)["slices"])
        assert board.halts() == 0
    assert "no callers" in result.stderr
    found = footfall.folded("--no-inline")
    assert sum(found.values()) == 40 and found["[truncated]", "filter"] > 20
