"""Tracing firmware through QEMU's stub and inside QEMU, on every CPU."""

import itertools
import json
import shutil
import socket

import pytest

from support.firmware import (BETWEEN, BOARDS, addresses, build, qemu_stub, record_for_replay,
                              stacks, symbols, trace_in_qemu, trace_through)
from support.guest import cloud_kernel
from support.running import ROOT, run, wait_until

every_board = pytest.mark.parametrize("board", BOARDS)
WORK = "reset;main;begin;work"


def gdb_steps(folder, address, image):
    script = folder / "steps.py"
    script.write_text(f"""
gdb.execute("target remote {address}")
gdb.execute("tbreak *begin")
gdb.execute("continue")
stop = int(gdb.parse_and_eval("(unsigned long)&finished")) & ~1
while (pc := gdb.selected_frame().pc()) != stop:
    print("at", pc)
    gdb.execute("stepi", to_string=True)
""")
    lines = run(["gdb-multiarch", "-nx", "-batch", "-x", script, image]).stdout.splitlines()
    steps = (int(line[3:]) for line in lines if line.startswith("at "))
    return [pc for pc, _ in itertools.groupby(steps)]  # gdb stops at each round of a `rep`


def assert_same_trace(footfall, first, second):
    assert addresses(footfall, first) == addresses(footfall, second)
    assert footfall("branches", "--kernel", first).stdout == \
        footfall("branches", "--kernel", second).stdout
    assert footfall.folded(first) == footfall.folded(second)


@every_board
def test_both_ways_agree_with_gdb(footfall, folder, public_folder, board):
    image = build(public_folder, board, "-DROUNDS=1", "-DLINGERS")
    trace_in_qemu(footfall, board, image, "-o", "plugin.rec", *BETWEEN)
    with qemu_stub(board, image, "-S") as stub:
        trace_through(footfall, stub.address, image, "-o", "stub.rec", *BETWEEN)
    with qemu_stub(board, image, "-S") as stub:
        expected = gdb_steps(folder, stub.address, image)
    assert len(expected) > 500
    assert addresses(footfall, "stub.rec") == expected
    assert_same_trace(footfall, "stub.rec", "plugin.rec")
    folded = footfall.folded("--no-inline", "plugin.rec")
    assert max(stack.count("fibonacci") for stack in folded) == 7
    assert all(stack[:2] == ("reset", "main") for stack in folded)


@every_board
def test_timer_interrupts_come_at_the_same_instructions(footfall, public_folder, board):
    # Stepping moves QEMU's clock even under -icount, unless it replays a run.
    image = build(public_folder, board, "-DTIMER", "-DTIMER_NS=2300", "-DLINGERS")
    replay = record_for_replay(footfall, board, image, "-o", "plugin.rec", *BETWEEN)
    with qemu_stub(board, image, "-S", *replay) as stub:
        trace_through(footfall, stub.address, image, "-o", "stub.rec", *BETWEEN)
    assert_same_trace(footfall, "stub.rec", "plugin.rec")

    ticks = addresses(footfall, "plugin.rec").count(symbols(image)["count_tick"] & ~1)
    counters = footfall.json("info", "plugin.rec")["counters"]
    assert counters["interrupts"] == ticks > 10
    assert "uncertain_interrupts" not in counters
    handled = [stack for stack in stacks(footfall, "plugin.rec") if "count_tick" in stack]
    assert any(stack.startswith(f"{WORK};fibonacci;") for stack in handled)
    assert all(stack.startswith("reset;main;begin;") and stack.count("on_timer") == 1
               for stack in handled)


@pytest.mark.parametrize("board, flags", [
    *((board, ()) for board in BOARDS),
    *((board, ("-DFAULT_LAST",)) for board in BOARDS if board != "i386")])
def test_a_fault_cuts_its_block_short(footfall, public_folder, board, flags):
    image = build(public_folder, board, "-DFAULTS", "-DROUNDS=2", *flags)
    trace_in_qemu(footfall, board, image, "-o", "plugin.rec", *BETWEEN)
    with qemu_stub(board, image, "-S") as stub:
        trace_through(footfall, stub.address, image, "-o", "stub.rec", *BETWEEN)
    assert_same_trace(footfall, "stub.rec", "plugin.rec")
    ran, known = addresses(footfall, "plugin.rec"), symbols(image)
    assert known["faulting"] & ~1 not in ran
    assert ran.count(known["on_exception"] & ~1) == 4
    callers = {stack.split(";")[4] for stack in stacks(footfall, "plugin.rec")
               if stack.endswith("on_exception")}
    assert callers == {"cause_fault", "call_system"}


@pytest.mark.parametrize("board, options", [("cortex-m", ("-icount", 0)),
                                            ("riscv32", ()), ("x86_64", ())])
def test_firmware_that_sleeps_and_has_a_fast_timer_gets_on(footfall, public_folder, board,
                                                           options):
    image = build(public_folder, board, "-DTIMER", "-DTIMER_NS=20000", "-DSLEEPS", "-DLINGERS")
    begins = symbols(image)["wait_for_interrupt"] & ~1
    with qemu_stub(board, image, "-S", *options) as stub:
        result = trace_through(footfall, stub.address, image, *BETWEEN)
    assert "some were delayed" in result.stderr
    assert addresses(footfall).count(begins) == 3


@pytest.mark.parametrize("board", ["cortex-m", "aarch64", "x86_64"])
def test_an_interrupt_ends_a_wait(footfall, public_folder, board):
    image = build(public_folder, board, "-DTIMER", "-DTIMER_NS=300000000", "-DSLEEPS", "-DROUNDS=1")
    trace_in_qemu(footfall, board, image, "-o", "plugin.rec", "--start", "wait_for_interrupt",
                  "--stop", "count_tick", qemu=())
    with qemu_stub(board, image, "-S") as stub:
        trace_through(footfall, stub.address, image, "-o", "stub.rec", "--start",
                      "wait_for_interrupt", "--stop", "count_tick")
    assert_same_trace(footfall, "stub.rec", "plugin.rec")
    assert any(stack.startswith(f"{WORK};wait_for_interrupt;") and stack.endswith("on_timer")
               for stack in stacks(footfall, "stub.rec"))


@pytest.mark.parametrize("way", ["stub", "plugin"])
def test_several_cpus(footfall, public_folder, way):
    image = build(public_folder, "riscv64", "-DOTHERS=2", "-DROUNDS=1", "-DLINGERS")
    if way == "plugin":
        trace_in_qemu(footfall, "riscv64", image, "--stop", "finished", qemu=("-smp", 3))
    else:
        with qemu_stub("riscv64", image, "-S", "-smp", 3) as stub:
            trace_through(footfall, stub.address, image, "--stop", "finished")
    assert footfall.json("info")["threads"] == 3
    fibonacci = symbols(image)["fibonacci"]
    calls = [addresses(footfall, "--threads", f"CPU {cpu}").count(fibonacci) for cpu in range(3)]
    assert calls == [41, 25, 25]


def test_a_cpu_that_is_powered_off_does_not_hold_up_the_rest(footfall, public_folder):
    image = build(public_folder, "aarch64", "-DROUNDS=1", "-DLINGERS")
    with qemu_stub("aarch64", image, "-S", "-smp", 2) as stub:
        trace_through(footfall, stub.address, image, "-o", "stub.rec", *BETWEEN)
    trace_in_qemu(footfall, "aarch64", image, "-o", "plugin.rec", *BETWEEN)
    assert addresses(footfall, "stub.rec") == addresses(footfall, "plugin.rec")


def test_code_outside_the_images_is_traced_by_address(footfall, public_folder):
    image = build(public_folder, "riscv32", "-DROUNDS=1", "-DLINGERS")
    trace_in_qemu(footfall, "riscv32", image, "-o", "plugin.rec", "--stop", "begin")
    with qemu_stub("riscv32", image, "-S") as stub:
        trace_through(footfall, stub.address, image, "-o", "stub.rec", "--stop", "begin")
    assert_same_trace(footfall, "stub.rec", "plugin.rec")
    steps = footfall("steps", "stub.rec").stdout.split()
    assert int(steps[0], 16) == 0x1000 and "reset" in steps  # from QEMU's boot ROM


def test_a_pc_is_followed_from_real_mode(footfall, public_folder):
    image = build(public_folder, "x86_64", "-DROUNDS=1", "-DLINGERS")
    with qemu_stub("x86_64", image, "-S") as stub:
        trace_through(footfall, stub.address, image, "-o", "stub.rec", "-d", 1)
    trace_in_qemu(footfall, "x86_64", image, "-o", "plugin.rec", "--stop", "main")
    # The ROM is also at the top of the first megabyte, which is all that the stub's cs shows.
    stepped, logged = ([pc & 0xfffff for pc in addresses(footfall, name)[:150]]
                       for name in ("stub.rec", "plugin.rec"))
    assert stepped == logged[:len(stepped)] != []
    assert footfall.json("info", "plugin.rec")["counters"]["interrupts"] == 0


def test_a_moved_image_with_only_symbols(footfall, folder, public_folder):
    image = build(public_folder, "riscv64", "-DROUNDS=1", "-DLINGERS", "-fno-jump-tables")
    linked = build(public_folder, "riscv64", "-DROUNDS=1", "-DLINGERS", "-fno-jump-tables",
                   base=0x40000000)
    run(["llvm-strip", "--strip-debug", linked, "-o", folder / "moved.elf"])
    trace_in_qemu(footfall, "riscv64", image, "-o", "plain.rec", *BETWEEN)
    with qemu_stub("riscv64", image, "-S") as stub:
        trace_through(footfall, stub.address, "moved.elf@0x80000000", *BETWEEN)
    assert footfall("steps").stdout == footfall("steps", "plain.rec").stdout


def test_thumb_code_over_the_ends_of_pages(footfall, public_folder):
    image = build(public_folder, "cortex-m", source="pages.c")
    trace_in_qemu(footfall, "cortex-m", image, "--stop", "power_off")
    assert stacks(footfall)["reset;main;over_pages"] == 12 + 511 + 2
    assert footfall.json("info")["counters"]["interrupts"] == 0


def test_counts_and_last_in_qemu(footfall, public_folder):
    image = build(public_folder, "cortex-m", "-DROUNDS=2000", "-DTIMER", "-DTIMER_NS=50000")
    for name, options in {"all": (), "counts": ("--counts",), "last": ("--last", 100)}.items():
        trace_in_qemu(footfall, "cortex-m", image, "-o", name, *BETWEEN, *options)
    assert footfall.json("info", "counts")["instructions"] == \
        footfall.json("info", "all")["instructions"] > 1_000_000
    reports = [[(row["name"], row["self"]) for row in footfall.json("report", name)["rows"]]
               for name in ("all", "counts")]
    assert sorted(filter(lambda row: row[1], reports[0])) == \
        sorted(filter(lambda row: row[1], reports[1]))
    assert footfall("branches", "--tail", 100, "last").stdout == \
        footfall("branches", "--tail", 100, "all").stdout


def test_qemu_is_ended_after_a_time(footfall, public_folder):
    image = build(public_folder, "aarch64", "-DROUNDS=-1u")
    trace_in_qemu(footfall, "aarch64", image, "-d", 1, "--counts", qemu=())
    assert footfall.json("info")["finished"] and footfall.json("info")["instructions"] > 0


def test_the_target_is_left_running(footfall, folder, public_folder):
    image = build(public_folder, "cortex-m", "-DROUNDS=1")
    with qemu_stub("cortex-m", image, "-S") as stub:
        trace_through(footfall, stub.address, image, "--start", "work", "--stop", "copy")
        assert stub.process.wait(30) == 0  # it powered itself off


def test_interrupting_the_wait_for_the_start(footfall, folder, public_folder):
    image = build(public_folder, "cortex-m", "-DROUNDS=-1u")
    monitor = folder / "monitor"
    with qemu_stub("cortex-m", image, "-S", "-qmp", f"unix:{monitor},server=on,wait=off") as stub:
        result = trace_through(footfall, stub.address, image, "--start", "finished", "-d", 0.2)
        wait_until(monitor.exists, "the monitor")
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(monitor))
            connection.sendall(b'{"execute":"qmp_capabilities"}{"execute":"query-status"}')
            replies = map(json.loads, connection.makefile())
            assert next(reply for reply in replies if reply.get("return"))["return"]["running"]
    assert "never reached finished" in result.stderr


def test_the_boot_of_a_linux_kernel(footfall):
    footfall("record", "--qemu", "--", "qemu-system-x86_64", "-nodefaults", "-display", "none",
             "-no-reboot", "-serial", "file:console", "-kernel", cloud_kernel(), "-append",
             "console=ttyS0 nokaslr panic=-1 cryptomgr.notests no_timer_check", timeout=600)
    assert "Unable to mount root" in (footfall.folder / "console").read_text()
    info = footfall.json("info")
    counters = info["counters"]
    assert info["finished"] and info["instructions"] > 100_000_000
    assert counters.get("uncertain_interrupts", 0) < counters["interrupts"] / 4
    hottest = footfall.json("report", "--by", "address")["rows"][:50]
    assert any("0xffffffff81" in row["name"] for row in hottest)


def test_the_example(footfall, folder):
    shutil.copytree(ROOT / "examples" / "firmware", folder, dirs_exist_ok=True)
    run(["make", "-B", "-C", folder])
    footfall("record", "--qemu", "--image", "thermostat.elf", "--stop", "report", "--",
             "qemu-system-arm", "-M", "mps2-an385", "-display", "none", "-icount", "5", "-kernel",
             "thermostat.elf")
    assert footfall.json("info")["counters"]["interrupts"] == 100
    assert stacks(footfall).most_common(1)[0][0] == "reset;regulate;median;sort"


@pytest.mark.parametrize("board", ["x86_64", "aarch64", "cortex-m", "riscv32"])
def test_a_longjmp_ends_the_calls_that_it_leaves(footfall, public_folder, board):
    image = build(public_folder, board, "-O0", source="jumps.c")
    trace_in_qemu(footfall, board, image, *BETWEEN)
    probes = {stack.partition("main;")[2]: count for stack, count in stacks(footfall).items()
              if stack.endswith("probe")}
    once = probes.get("begin;probe", 0)
    assert probes == {"begin;probe": once, "begin;attempt;probe": 5 * once}
