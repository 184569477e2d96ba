"""How `--qemu` finds QEMU, suits its version, and ends it."""

import os
import shlex
import shutil
import sys

import pytest

from support.firmware import BETWEEN, addresses, build, qemu_command, stacks, trace_in_qemu
from support.running import BUILD, run

BOARD = "cortex-m"


@pytest.mark.parametrize("board", [BOARD, "riscv32", "i386"])
def test_stop_at_a_function_that_sleeps(footfall, public_folder, board):
    image = build(public_folder, board, "-DIDLES")
    result = trace_in_qemu(footfall, board, image, "--start", "finished",
                           "--stop", "wait_for_interrupt", "-d", 60, qemu=())
    assert "before the target reached" not in result.stderr
    assert any(stack.endswith("main;finished") for stack in stacks(footfall))


@pytest.mark.parametrize("starter", ["make", "driver"])
def test_a_command_that_starts_qemu(footfall, folder, public_folder, starter):
    image = build(public_folder, BOARD, "-DROUNDS=1", "-DLINGERS")
    trace_in_qemu(footfall, BOARD, image, "-o", "direct.rec", *BETWEEN, qemu=())
    qemu = [str(word) for word in qemu_command(BOARD, image, "-pidfile", "pid")]
    (folder / "Makefile").write_text(f"qemu:\n\t{qemu[0]} --version\n\t{shlex.join(qemu)}\n")
    command = ["make", "qemu"] if starter == "make" else \
        [sys.executable, "-c", f"import subprocess; subprocess.run({qemu})"]
    footfall("record", *BETWEEN, "--qemu", "--image", image, "--", *command)
    assert addresses(footfall) == addresses(footfall, "direct.rec")
    assert not (folder / "pid").exists()


@pytest.mark.parametrize("release, version, is_known",
                         [("11.0.2", 2, True), ("11.1.0", 7, True), ("12.0.0", 7, False)])
def test_each_release_gets_its_interface(footfall, folder, compiled, release, version, is_known):
    qemu = compiled("remote/qemu_release.c", "-rdynamic", f'-DRELEASE="{release}"')
    assert int(run([qemu, BUILD / "plugins/qemu/footfall-qemu.so"]).stdout) == version
    shutil.copy(qemu, folder / "qemu-system-arm")
    said = footfall("doctor", env={"PATH": f"{folder}:{os.environ['PATH']}"}).stdout
    assert ("qemu-system-{arm}: newer than footfall knows" in said) != is_known
