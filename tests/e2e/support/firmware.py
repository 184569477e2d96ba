"""Test firmware for each CPU, and the QEMUs and gdbservers that run programs behind a stub."""

import collections
import contextlib
import functools
import itertools
import os
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support.running import PROGRAMS, run, started, wait_until

SOURCES = PROGRAMS / "remote"
# Time passes only as instructions run, so interrupts come at the same places in every run.
ICOUNT = ("-icount", "shift=4,sleep=off")
BETWEEN = ("--start", "begin", "--stop", "finished")


@dataclass(frozen=True)
class Board:
    source: str
    base: int
    compiler_flags: str
    qemu: str


BOARDS = {
    "x86_64": Board("pc.c", 0x100000, "--target=x86_64-elf -mno-red-zone -mgeneral-regs-only",
                    "qemu-system-x86_64 -vga none -bios qboot.rom"),
    "i386": Board("pc.c", 0x100000, "--target=i386-elf -mgeneral-regs-only",
                  "qemu-system-i386 -vga none -bios qboot.rom"),
    "aarch64": Board("aarch64.c", 0x40100000, "--target=aarch64-elf -mgeneral-regs-only",
                     "qemu-system-aarch64 -M virt -cpu cortex-a53"),
    "arm": Board("arm.c", 0x40100000, "--target=armv7a-none-eabi -mcpu=cortex-a15 -mfloat-abi=soft",
                 "qemu-system-arm -M virt -cpu cortex-a15"),
    "cortex-m": Board("cortex_m.c", 0, "--target=thumbv7em-none-eabi -mfloat-abi=soft",
                      "qemu-system-arm -M mps2-an386 -semihosting"),
    "riscv32": Board("riscv.c", 0x80000000, "--target=riscv32 -march=rv32imac -mno-relax",
                     "qemu-system-riscv32 -M virt -bios none"),
    "riscv64": Board("riscv.c", 0x80000000,
                     "--target=riscv64 -march=rv64imac -mcmodel=medany -mno-relax",
                     "qemu-system-riscv64 -M virt -bios none"),
}


def link(output, flags, sources, *linker_flags):
    objects = [output.with_name(f"{source.stem}.o") for source in sources]
    for source, compiled in zip(sources, objects):
        run(["clang", "-g", "-O1", "-ffreestanding", "-fno-pic", "-fno-optimize-sibling-calls",
             *flags, "-c", source, "-o", compiled])
    run(["ld.lld", *linker_flags, *objects, "-o", output])
    return output


@functools.cache
def build(folder, name, *flags, base=None, source="firmware.c"):
    """The test firmware for a board, built once for each set of flags in a new part of `folder`."""
    board = BOARDS[name]
    return link(Path(tempfile.mkdtemp(dir=folder)) / "firmware.elf",
                [*board.compiler_flags.split(), *flags],
                [SOURCES / source, SOURCES / "boards" / board.source],
                f"--defsym=BASE={board.base if base is None else base}", "-n",
                "-T", SOURCES / "boards" / "ram.ld")


def qemu_command(name, image, *options):
    return [*BOARDS[name].qemu.split(), "-display", "none", "-monitor", "none", "-serial", "none",
            "-nic", "none", "-kernel", image, *options]


def is_listening(path):
    listening = "00010000"
    return any(line.split()[3] == listening and line.endswith(f" {path}")
               for line in Path("/proc/net/unix").read_text().splitlines())


@dataclass
class Stub:
    address: str
    process: subprocess.Popen


@contextlib.contextmanager
def serving(command_for, **options):
    """Runs command_for(path), which listens on a UNIX socket at that path."""
    with tempfile.TemporaryDirectory(prefix="stub-") as folder:
        path = os.path.join(folder, "socket")
        with started(command_for(path), **options) as process:
            wait_until(lambda: is_listening(path) or process.poll() is not None, "the stub")
            yield Stub(path, process)


def qemu_stub(name, image, *options):
    return serving(lambda path: qemu_command(name, image, *options, "-gdb",
                                             f"unix:{path},server=on,wait=off"),
                   stderr=subprocess.DEVNULL)


def gdbserver(*command):
    """The address of one that footfall starts. On a port, gdbserver would listen to everyone."""
    return f"stdio:exec gdbserver - {shlex.join(map(str, command))} 2>/dev/null"


def symbols(image):
    """{name: address}"""
    fields = (line.split() for line in run(["llvm-nm", image]).stdout.splitlines())
    return {parts[2]: int(parts[0], 16) for parts in fields if len(parts) == 3}


def trace_in_qemu(footfall, name, image, *options, qemu=ICOUNT, **settings):
    return footfall("record", *options, "--qemu", "--image", image, "--",
                    *qemu_command(name, image, *qemu), **settings)


def record_for_replay(footfall, name, image, *options):
    """Traces a run that QEMU records, and gives the options that replay it.

    The firmware must not power off. QEMU logs that ahead of the instructions that led up to it, so
    its replay would end at the interrupt before."""
    def icount(mode):
        return (ICOUNT[0], f"{ICOUNT[1]},rr={mode},rrfile={footfall.folder}/replay")

    trace_in_qemu(footfall, name, image, *options, qemu=icount("record"))
    return icount("replay")


def trace_through(footfall, address, image, *options, **settings):
    return footfall("record", *options, "--trace", "--remote", address, "--image", image,
                    **settings)


def stacks(footfall, *arguments):
    """{"a;b": count}, with each recursion shown once."""
    merged = collections.Counter()
    for stack, count in footfall.folded("--no-inline", *arguments).items():
        merged[";".join(name for name, _ in itertools.groupby(stack))] += count
    return merged


def addresses(footfall, *arguments):
    """Each instruction of a trace."""
    lines = footfall("steps", "-a", *arguments).stdout.splitlines()
    return [int(line.split()[0], 16) for line in lines]
