#!/usr/bin/env python3
"""How much faster footfall's profiles make Lua and SQLite, beside each optimiser's instrumentation.

The programs are built from Debian's source packages, so apt needs a deb-src line. Each is trained
on one input and measured on another.
"""

import functools
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import harness
from harness import FOOTFALL, measure

LLVM = Path("/usr/lib/llvm-19/bin")
WORKLOADS = harness.ROOT / "bench" / "workloads"
FLAGS = ["-O2", "-g", "-fdebug-info-for-profiling", "-fno-pie", "-no-pie", "-Wl,-q", "-w"]
BOLT_FLAGS = ["-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions",
              "-split-all-cold"]
PLAIN = "-O2"
# Each of footfall's profiles, and the build that it is held against.
PEERS = {"clang, footfall's profile": "clang, instrumented",
         "BOLT, footfall's profile": "BOLT, instrumented"}


@dataclass(frozen=True)
class Program:
    sources: Sequence[str | Path]  # with the flags that they need
    training: Sequence[str | Path]  # arguments


def unpack(package: str, folder: Path) -> Path:
    measure(["apt-get", "source", "--download-only", package], folder)
    [archive] = folder.glob(f"{package}_*.orig.tar.*z")
    (folder / "source").mkdir()
    measure(["tar", "xf", archive, "--strip-components=1", "-C", "source"], folder)
    return folder / "source"


def lua(folder: Path) -> Program:
    sources = sorted((unpack("lua5.4", folder) / "src").glob("*.c"))
    # BOLT leaves a function with computed gotos as it is, and here that is the interpreter.
    return Program([*(path for path in sources if path.name != "luac.c"), "-DLUA_USE_POSIX",
                    "-DLUA_USE_JUMPTABLE=0", "-lm"], [WORKLOADS / "train.lua"])


def sqlite(folder: Path) -> Program:
    source = unpack("sqlite3", folder)
    measure(["make", "-f", "Makefile.linux-gcc", f"TOP={source}", "sqlite3.c", "shell.c"], source)
    return Program([source / "sqlite3.c", source / "shell.c", "-DSQLITE_THREADSAFE=0",
                    "-DSQLITE_OMIT_LOAD_EXTENSION", "-lm"],
                   ["-init", "/dev/null", ":memory:", f".read {WORKLOADS / 'train.sql'}"])


PROGRAMS = {"lua": lua, "sqlite": sqlite}


def build_all(program: Program, folder: Path) -> dict[str, Path]:
    def run(*command: str | Path) -> None:
        measure(command, folder, timeout=3600)

    def clang(name: str, *flags: str) -> Path:
        run(LLVM / "clang", *FLAGS, *flags, *program.sources, "-o", name)
        return folder / name

    def bolt(name: str, *flags: str) -> Path:
        run(LLVM / "llvm-bolt", "plain", *flags, "-o", name)
        return folder / name

    plain = clang("plain")
    run(FOOTFALL, "record", "--trace", "--counts", "--", plain, *program.training)
    run(FOOTFALL, "export", "-f", "llvm", "-o", "footfall.prof")
    run(FOOTFALL, "export", "-f", "bolt", "-o", "footfall.fdata")
    run(bolt("bolt-counting", "-instrument", f"-instrumentation-file={folder}/own.fdata"),
        *program.training)
    run(clang("clang-counting", f"-fprofile-generate={folder}"), *program.training)
    run(LLVM / "llvm-profdata", "merge", *folder.glob("*.profraw"), "-o", "own.profdata")
    return {
        PLAIN: plain,
        "clang, instrumented": clang("clang-own", "-fprofile-use=own.profdata"),
        "clang, footfall's profile": clang("clang-footfall", "-fprofile-sample-use=footfall.prof"),
        "BOLT, instrumented": bolt("bolt-own", "-data=own.fdata", *BOLT_FLAGS),
        "BOLT, footfall's profile": bolt("bolt-footfall", "-data=footfall.fdata", *BOLT_FLAGS),
    }


def command_of(name: str, *program: str | Path) -> list[str | Path]:
    """The workload, with this program in place of Debian's."""
    arguments = subprocess.check_output(harness.workload(name, "printf", r"%s\0"), text=True)
    return [*program, *arguments.split("\0")[1:-1]]


def work_of(name: str, binary: Path) -> list[int]:
    """Instructions and taken branches, which no load on the machine changes."""
    recording = binary.with_suffix(".rec")
    measure(command_of(name, FOOTFALL, "record", "--trace", "--counts", "-o", recording, "--",
                       binary), output=binary.with_suffix(".out"))
    info = harness.footfall_json("info", recording)
    return [info["instructions"], info["branches"]]


def compare(name: str, builds: dict[str, Path], repeat: int) -> None:
    work = {title: work_of(name, binary) for title, binary in builds.items()}
    if len({binary.with_suffix(".out").read_bytes() for binary in builds.values()}) != 1:
        sys.exit(f"the builds of {name} give different output")
    runs = harness.interleave({title: functools.partial(measure, command_of(name, binary))
                               for title, binary in builds.items()}, repeat)
    seconds = {title: [run.cpu_seconds for run in each] for title, each in runs.items()}
    times = {title: harness.ratios(each, seconds[PLAIN]) for title, each in seconds.items()}
    gains = {title: 1 - statistics.median(each) for title, each in times.items()}
    harness.print_table(
        f"{name}: against {PLAIN}, which takes {harness.spread(seconds[PLAIN])} s",
        ["Build", "CPU time", "Instructions", "Taken branches", "Share of its peer's gain"],
        [[title, harness.spread(times[title], 3),
          *(f"{count / plain:.3f}" for count, plain in zip(work[title], work[PLAIN])),
          f"{gains[title] / gains[PEERS[title]]:.0%}" if gains.get(PEERS.get(title, ""), 0) > 0
          else ""] for title in builds if title != PLAIN])


def main() -> None:
    options = harness.arguments(__doc__, list(PROGRAMS), repeat=21)
    for name in options.only:
        with harness.scratch() as folder:
            compare(name, build_all(PROGRAMS[name](folder), folder), options.repeat)


if __name__ == "__main__":
    main()
