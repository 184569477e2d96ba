"""An RTOS's tasks and a kernel's processes are threads, each with its own call stack."""

import collections

import pytest

from support.firmware import (BOARDS, ICOUNT, SOURCES, build, link, qemu_command, qemu_stub,
                              record_for_replay, trace_in_qemu, trace_through)
from support.running import run

STEPS = {"sensor_task": "read_sensor", "motor_task": "drive_motor", "display_task": "draw_display"}
NAMES = {"Sensor": "sensor_task", "Motor": "motor_task", "Display": "display_task"}
BY_ENTRY = {entry: entry for entry in STEPS}
PREEMPTIVE = ("-DPREEMPTIVE", "-DTIMER_NS=6400")
every_scheduler = pytest.mark.parametrize("board, flags", [
    pytest.param(board, flags, id=board + ("-preemptive" if flags else ""),
                 marks=pytest.mark.slow if board in ("i386", "riscv64") else ())
    for flags in ((), PREEMPTIVE) for board in BOARDS if not (flags and board == "arm")])
WHOLE_RUN = ("--start", "main", "--stop", "finished", "-d", 30)


def tasks_image(folder, board, *flags):
    return build(folder, board, *flags, source="tasks.c")


def shares(footfall, names, *arguments):
    """Of each task, in percent of the three. Every stack must be whole, and the task's own."""
    totals = collections.Counter()
    found = footfall.folded("--by-thread", "--no-inline", *arguments)
    for (thread, *stack), count in found.items():
        if thread == "CPU 0":
            assert not {*STEPS, *STEPS.values()} & set(stack)
            continue
        entry = names[thread]
        assert {*STEPS, *STEPS.values()} & set(stack) <= {entry, STEPS[entry]}, (thread, stack)
        assert "filter" not in stack or stack[:3] == [entry, STEPS[entry], "filter"], stack
        assert "[truncated]" not in stack
        totals[thread] += count
    return [100 * totals[thread] / totals.total() for thread in names]


@every_scheduler
def test_equal_tasks_in_qemu_and_through_a_stub(footfall, public_folder, board, flags):
    """A replay keeps the timer in step with the instructions."""
    image = tasks_image(public_folder, board, *flags, "-DSLICES=12")
    replay = record_for_replay(footfall, board, image, "-o", "plugin.rec", *WHOLE_RUN)
    with qemu_stub(board, image, "-S", *replay) as stub:
        trace_through(footfall, stub.address, image, "-o", "stub.rec", *WHOLE_RUN)
    for recording in "plugin.rec", "stub.rec":
        found = shares(footfall, BY_ENTRY, recording)
        assert max(found) - min(found) < 2
        info = footfall.json("info", recording)
        assert (info["threads"], info["counters"]["task_switches"]) == (4, 12)
    assert footfall.folded("--by-thread", "plugin.rec") == \
        footfall.folded("--by-thread", "stub.rec")


@pytest.mark.parametrize("way", ["plugin", "stub"])
@pytest.mark.parametrize("board, rtos", [("cortex-m", "-DRTOS"), ("riscv64", "-DZEPHYR")])
def test_an_rtos_gives_the_names(footfall, public_folder, way, board, rtos):
    image = tasks_image(public_folder, board, rtos, "-DSLICES=12")
    if way == "plugin":
        trace_in_qemu(footfall, board, image, "--stop", "finished")
    else:
        with qemu_stub(board, image, "-S") as stub:
            trace_through(footfall, stub.address, image, "--stop", "finished")
    assert min(shares(footfall, NAMES)) > 30


def test_one_task_is_chosen_by_its_name(footfall, public_folder):
    image = tasks_image(public_folder, "cortex-m", *PREEMPTIVE, "-DRTOS")
    trace_in_qemu(footfall, "cortex-m", image, "--threads", "Motor", "--stop", "finished")
    assert shares(footfall, NAMES) == [0, 100, 0]


def test_tasks_that_began_before_the_trace_are_cut_and_not_mixed(footfall, public_folder):
    image = tasks_image(public_folder, "riscv32", "-DSLICES=18", "-DRTOS")
    with qemu_stub("riscv32", image, "-S") as stub:
        trace_through(footfall, stub.address, image, "--start", "draw_display",
                      "--stop", "finished")
    found = footfall.folded("--by-thread", "--no-inline")
    assert {stack[0] for stack in found} == set(NAMES)
    assert ("Motor", "[truncated]", "drive_motor", "filter") in found or \
        ("Motor", "[truncated]", "motor_task", "drive_motor", "filter") in found
    for thread, *stack in found:
        assert {*STEPS, *STEPS.values()} & set(stack) <= {NAMES[thread], STEPS[NAMES[thread]]}


@pytest.mark.parametrize("board, flags, names", [
    ("cortex-m", ("-DRTOS",), NAMES), ("riscv64", ("-DZEPHYR",), NAMES), ("riscv32", (), BY_ENTRY)])
def test_sampling_gives_the_running_task(footfall, public_folder, board, flags, names):
    image = tasks_image(public_folder, board, "-DPREEMPTIVE", "-DTIMER_NS=100000", "-DSLICES=-1u",
                        *flags)
    with qemu_stub(board, image, "-S", *ICOUNT) as stub:
        trace_through(footfall, stub.address, image, "--start", "draw_display", "--stop", "filter")
        footfall("record", "--remote", stub.address, "--image", image, "-F", 1000, "-n", 150)
    found = footfall.folded("--by-thread", "--no-inline")
    assert sum(found.values()) == 150
    assert {stack[:4] for stack in found if "filter" in stack and "[truncated]" not in stack} == \
        {(name, entry, STEPS[entry], "filter") for name, entry in names.items()}
    assert not [stack for stack in found if "[truncated]" in stack and {*STEPS} & {*stack[1:]}]


PROGRAMS = {"editor": 10, "shell": 20, "compiler": 30}


@pytest.fixture
def kernel(folder, public_folder):
    """The kernel, the programs, and the options with which QEMU loads them."""
    flags = BOARDS["riscv32"].compiler_flags.split()
    loaders = []
    for index, (name, work) in enumerate(PROGRAMS.items()):
        link(folder / name, [*flags, f"-DNAME={name}", f"-DWORK={work}"],
             [SOURCES / "user_program.c"], "--defsym=BASE=0x400000", "-n",
             "-T", SOURCES / "boards" / "ram.ld")
        run(["llvm-objcopy", "-O", "binary", folder / name, folder / f"{name}.bin"])
        address = 0x80400000 + index * 0x400000
        loaders += ["-device", f"loader,file={folder}/{name}.bin,addr={address},force-raw=on"]
    return build(public_folder, "riscv32", source="kernel.c"), loaders


@pytest.mark.parametrize("way", ["plugin", "stub"])
def test_programs_at_one_address(footfall, kernel, way):
    image, loaders = kernel
    images = [word for name in (image, *PROGRAMS) for word in ("--image", name)]
    if way == "plugin":
        footfall("record", "--qemu", *images, *WHOLE_RUN, "--",
                 *qemu_command("riscv32", image, *loaders))
    else:
        with qemu_stub("riscv32", image, "-S", *loaders) as stub:
            footfall("record", "--trace", "--remote", stub.address, *images, *WHOLE_RUN)
    found = footfall.folded("--by-thread", "--no-inline")
    for name, work in PROGRAMS.items():
        own = {stack[1:]: count for stack, count in found.items() if stack[0] == name}
        assert own["reset", f"{name}_work"] == 6 * (work + 1) + 5
        assert all(stack[:2] in (("reset",), ("reset", f"{name}_work")) for stack in own)
        assert ("reset", f"{name}_work", "user_trap", "schedule") in own
