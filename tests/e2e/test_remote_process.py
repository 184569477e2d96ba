"""Processes behind gdbserver, and in qemu-user by its stub and by the plugin."""

import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.firmware import (BETWEEN, SOURCES, addresses, gdbserver, link, serving, stacks,
                              symbols, trace_through)
from support.running import started, wait_until

BEGIN = "main;begin"


@pytest.fixture
def program(compiled):
    return compiled("remote/process.c", "-O1", "-fno-optimize-sibling-calls", "-Wl,-z,now")


def record(footfall, way, program, what, *options, qemu="qemu-x86_64", status=0):
    if way == "gdbserver":
        return trace_through(footfall, gdbserver(program, what), program, *options)
    if way == "plugin":
        return footfall("record", *options, "--qemu", "--image", program, "--", qemu, program, what,
                        status=status)
    with serving(lambda path: [qemu, "-g", path, program, what], cwd=footfall.folder,
                 stderr=subprocess.DEVNULL) as stub:
        result = trace_through(footfall, stub.address, program, *options)
        stub.process.wait(30)
    return result


def outcome(folder):
    return wait_until(lambda: (folder / "finished").exists() and (folder / "finished").read_text(),
                      "the program to finish")


def await_spinning(pid):
    wait_until(lambda: int(Path(f"/proc/{pid}/stat").read_text().split()[13]), "it to spin")


def steps(footfall, *arguments):
    return footfall("steps", *arguments).stdout.splitlines()


@pytest.mark.parametrize("what", ["sort", "signals"])
def test_gdbserver_agrees_with_ptrace(footfall, folder, program, what):
    record(footfall, "gdbserver", program, what, *BETWEEN)
    expected = outcome(folder)
    footfall("record", "-o", "ptrace.rec", "--trace", "--engine", "step", *BETWEEN, "--", program,
             what, status=7)
    assert expected == outcome(folder)
    assert steps(footfall) == steps(footfall, "ptrace.rec")
    assert stacks(footfall) == stacks(footfall, "ptrace.rec")


def test_a_child_under_gdbserver_inherits_no_breakpoint(footfall, folder, program):
    record(footfall, "gdbserver", program, "fork", *BETWEEN)
    assert outcome(folder) == f"0 signals, result {55 << 8}\n"


@pytest.mark.parametrize("what", ["sort", "signals", "fork", "crash"])
def test_qemu_user_by_stub_and_by_plugin(footfall, folder, program, what):
    record(footfall, "stub", program, what, "-o", "stub.rec", *BETWEEN)
    if what == "fork":
        assert outcome(folder) == f"0 signals, result {55 << 8}\n"  # the child was not harmed
    record(footfall, "plugin", program, what, *BETWEEN,
           status=128 + signal.SIGSEGV if what == "crash" else 0)
    assert steps(footfall) == steps(footfall, "stub.rec")
    assert stacks(footfall) == stacks(footfall, "stub.rec")
    assert all(stack.startswith("_start;") for stack in stacks(footfall))
    assert steps(footfall).count("on_signal") == (3 if what == "signals" else 0)


@pytest.mark.parametrize("way", ["gdbserver", "plugin"])
def test_threads(footfall, program, way):
    record(footfall, way, program, "threads", *BETWEEN)
    assert footfall.json("info")["threads"] == 3
    assert steps(footfall).count("fibonacci") == 2 * 67
    assert all(stack.endswith("worker;fibonacci") and not stack.startswith("[")
               for stack in stacks(footfall) if "fibonacci" in stack)


@pytest.mark.parametrize("way", ["gdbserver", "stub", "plugin"])
def test_start_in_a_library(footfall, program, way):
    record(footfall, way, program, "sort", "--start", "qsort", "--stop", "finished")
    assert steps(footfall)[0] == "qsort"
    assert any(re.search(f"{BEGIN};sort;qsort.*;compare$", stack) for stack in stacks(footfall))


@pytest.mark.parametrize("option", ["--start", "--stop"])
def test_an_unknown_symbol_is_reported_once_the_libraries_are_in(footfall, program, option):
    result = trace_through(footfall, gdbserver(program, "sort"), program, option, "absent",
                           status=125)
    assert "no function absent" in result.stderr


def test_the_end_of_a_process(footfall, program):
    record(footfall, "gdbserver", program, "sort", "--start", "_exit")
    assert footfall.json("info")["finished"] and steps(footfall)[-1].startswith("_exit(")
    result = record(footfall, "plugin", program, "sort", "--counts", status=7)
    assert "instructions" in result.stderr


@pytest.mark.parametrize("cpu, target", [("aarch64", "aarch64"), ("arm", "thumbv7a"),
                                         ("riscv64", "riscv64"), ("i386", "i386")])
def test_qemu_user_on_other_cpus(footfall, folder, cpu, target):
    program = link(folder / "bare", [f"--target={target}-linux-gnueabi", "-w", "-mno-relax"],
                   [SOURCES / "firmware.c", SOURCES / "boards" / "linux.c"])
    record(footfall, "stub", program, "", "-o", "stub.rec", qemu=f"qemu-{cpu}")
    record(footfall, "plugin", program, "", qemu=f"qemu-{cpu}")
    assert addresses(footfall) == addresses(footfall, "stub.rec")
    assert addresses(footfall).count(symbols(program)["fibonacci"] & ~1) == 3 * 41
    assert stacks(footfall) == stacks(footfall, "stub.rec")


@pytest.mark.parametrize("mode", [("--trace",), ("-F", 200)])
def test_an_attached_process_carries_on(footfall, folder, program, mode):
    with started([program, "spin"], cwd=folder) as process:
        await_spinning(process.pid)
        footfall("record", *mode, "-d", 0.5, "--image", program, "--remote",
                 f"stdio:exec gdbserver --attach - {process.pid} 2>/dev/null")
        (folder / "enough").touch()
        assert process.wait(30) == 7
    found = stacks(footfall)
    assert all(stack.startswith("_start;") for stack in found)
    assert found.most_common(1)[0][0].endswith(f"{BEGIN};spin;fibonacci")


def test_gdbserver_cannot_halt_a_process_in_anothers_group(footfall, folder, program):
    with started(["sh", "-c", f"{program} spin & echo $!; wait $!"], cwd=folder,
                 stdout=subprocess.PIPE) as shell:
        pid = int(shell.stdout.readline())
        await_spinning(pid)
        stub = f"stdio:exec gdbserver --attach - {pid} 2>/dev/null"
        result = footfall("record", "--remote", stub, "--image", program, status=125,
                          env={"FOOTFALL_REMOTE_TIMEOUT": "2"})
        (folder / "enough").touch()
        assert shell.wait(30) == 7
    assert "did not halt" in result.stderr and "setsid" in result.stderr


def test_qemu_user_cannot_be_sampled(footfall, folder, program):
    with serving(lambda path: ["qemu-x86_64", "-g", path, program, "sort"], cwd=folder) as stub:
        result = footfall("record", "--remote", stub.address, "--image", program, status=125)
    assert "cannot halt" in result.stderr


@pytest.mark.parametrize("way", ["gdbserver", "plugin"])
def test_a_second_image_that_is_loaded_late_and_an_exec(footfall, compiled, way):
    library = compiled("remote/late.c", "-DLIBRARY", "-shared", "-fPIC")
    program = compiled("remote/late.c", "-Wl,-z,now")
    renamed = shutil.copy(library, footfall.folder / "liblate.so")
    target = (["--trace", "--remote", gdbserver(program, renamed)] if way == "gdbserver"
              else ["--qemu", "--", "qemu-x86_64", program, renamed])
    footfall("record", "--start", "late", "--image", program, "--image", renamed, *target)
    ran = steps(footfall)
    assert ran[0] == "late" and ran[-1].startswith("execve(")
    assert any(stack.endswith("main;late") for stack in stacks(footfall))
