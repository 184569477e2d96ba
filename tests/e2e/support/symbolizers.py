"""Comparing the names that footfall gives to addresses with llvm-symbolizer's."""

import os
import re
import subprocess
from bisect import bisect_right
from pathlib import Path

LLVM_FLAGS = ["--no-demangle", "--output-style=GNU", "--addresses"]

Frame = tuple[str, str, int]  # function, file and line, with "" and 0 where they are not known
Answers = dict[int, list[Frame]]  # innermost first


def text_section(program: Path) -> tuple[int, int]:
    """The address and size of .text."""
    sections = subprocess.check_output(["readelf", "-SW", program], text=True)
    match = re.search(r" \.text +\w+ +(\w+) \w+ (\w+)", sections)
    assert match, f"{program} has no .text"
    return int(match[1], 16), int(match[2], 16)


def debug_file(program: Path, root: Path = Path("/usr/lib/debug")) -> Path:
    """Where a program's separate debug file belongs, by its build id."""
    notes = subprocess.check_output(["readelf", "-n", program], text=True)
    match = re.search(r"Build ID: (\w\w)(\w+)", notes)
    assert match, f"{program} has no build id"
    return root / ".build-id" / match[1] / f"{match[2]}.debug"


def make_frame(function: str, place: str) -> Frame:
    path, line = place.split(" (discriminator")[0].rsplit(":", 1)
    known = int(line) > 0
    return function, os.path.normpath(path) if known else "", int(line)


def parse_footfall(text: str) -> Answers:
    answers: Answers = {}
    for row in text.splitlines():
        address, function, place = row.split("\t")[:3]
        function = "" if re.search(r"\+0x[0-9a-f]+$", function) else function
        answers.setdefault(int(address, 16), []).append(make_frame(function, place))
    return answers


def parse_llvm(text: str) -> Answers:
    answers: Answers = {}
    rows = iter(text.splitlines())
    for row in rows:
        if row.startswith("0x"):
            frames = answers[int(row, 16)] = []
        else:
            frames.append(make_frame("" if row == "??" else row, next(rows)))
    return answers


def symbol_ranges(program: Path) -> dict[str, list[range]]:
    """Where nm says that each function is. A label reaches to the next symbol."""
    rows = [row.split(" ") for row in subprocess.run(
        ["llvm-nm", "-nS", "--defined-only", program], text=True, capture_output=True,
        check=True).stdout.splitlines()]
    starts = [int(row[0], 16) for row in rows] + [2**64]
    ranges: dict[str, list[range]] = {}
    for start, row in zip(starts, rows):
        end = start + int(row[1], 16) if int(row[1], 16) else starts[bisect_right(starts, start)]
        ranges.setdefault(row[-1].split("@")[0], []).append(range(start, end))
    return ranges


def same_place(mine: Frame, other: Frame) -> bool:
    """With DWARF 5, LLVM 14 joins a unit's folder to itself if it is relative: io/io/read.c."""
    folder, name = os.path.split(mine[1])
    return mine[2] == other[2] and other[1] in (mine[1], os.path.join(folder, folder, name))


def same_name(mine: Frame, other: Frame) -> bool:
    """Where GCC gives an inlined function no linkage name, footfall adds its scopes."""
    return mine[0] == other[0] or mine[0].endswith(f"::{other[0]}")


def differences(symbol_file: Path, ours: Answers, theirs: Answers) -> list[str]:
    """Where the frames differ in number, file, line or name.

    Code can have several names (aliases, or f and f.cold), so the outermost frame may also go by
    any symbol that covers the address.
    """
    assert ours.keys() == theirs.keys()
    ranges = symbol_ranges(symbol_file)

    def agree(address: int, mine: list[Frame], other: list[Frame]) -> bool:
        covers = any(address in extent for extent in ranges.get(mine[-1][0], []))
        return (len(mine) == len(other) and all(map(same_place, mine, other))
                and all(map(same_name, mine[:-1], other[:-1]))
                and (covers or mine[-1][0] == other[-1][0]))

    return [f"{address:#x}: {ours[address]} but llvm-symbolizer has {frames}"
            for address, frames in theirs.items() if not agree(address, ours[address], frames)]
