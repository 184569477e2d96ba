"""Comparing the names that footfall gives to addresses with llvm-symbolizer's."""

import os
import re
import subprocess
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


def make_frame(function: str, place: str) -> Frame:
    path, line = place.split(" (discriminator")[0].rsplit(":", 1)
    known = int(line) > 0
    return function, os.path.normpath(path) if known else "", int(line)


def parse_footfall(text: str) -> Answers:
    answers: Answers = {}
    for row in text.splitlines():
        address, function, place = row.split("\t")[:3]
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


def differences(program: Path, ours: Answers, theirs: Answers) -> list[str]:
    """Where the frames differ in number, file, line or name."""
    assert ours.keys() == theirs.keys()
    return [f"{address:#x}: {ours[address]} but llvm-symbolizer has {frames}"
            for address, frames in theirs.items() if ours[address] != frames]
