#!/usr/bin/env python3
"""What --timed adds to a call, beside uftrace. Both keep the arguments and the result."""

import functools
from pathlib import Path

import harness
from harness import FOOTFALL, Command, measure

SOURCE = harness.ROOT / "bench" / "workloads" / "calls.c"
CALLS = {"number": 5_000_000, "text": 100_000}


def nanoseconds(command: Command, folder: Path) -> list[float]:
    """Of one call, by the clock and of the program's own CPU time."""
    measure(command, folder, folder / "output")
    return [float(word) for word in (folder / "output").read_text().split()]


def compare(kind: str, folder: Path, repeat: int) -> list[list[str]]:
    name, words = f"timed_{kind}", [kind, str(CALLS[kind])]
    trace: Command = [FOOTFALL, "record", "-q", "--trace"]
    commands: dict[str, Command] = {
        "native": ["./plain", *words],
        "traced": [*trace, "./plain", *words],
        "footfall": [*trace, "--timed", name, "./plain", *words],
        "uftrace": ["uftrace", "record", "--no-libcall", "--no-event", "-A", name, "-R", name,
                    "./instrumented", *words]}
    runs = harness.interleave({tool: functools.partial(nanoseconds, command, folder)
                               for tool, command in commands.items()}, repeat)
    return [[kind, tool, *(harness.spread([timed[clock] - base[clock] for timed, base
                                           in zip(runs[tool], runs[baseline], strict=True)], 0)
                           for clock in (0, 1))]
            for tool, baseline in (("footfall", "traced"), ("uftrace", "native"))]


def main() -> None:
    options = harness.arguments(__doc__, list(CALLS), repeat=5)
    with harness.scratch() as folder:
        measure(["gcc", "-O2", "-g", SOURCE, "-o", "plain"], folder)
        measure(["gcc", "-O2", "-g", "-pg", SOURCE, "-o", "instrumented"], folder)
        rows = [row for kind in options.only for row in compare(kind, folder, options.repeat)]
    harness.print_table("Nanoseconds that timing adds to a call",
                        ["Argument", "Tool", "By the clock", "Of the thread's CPU time"], rows)


if __name__ == "__main__":
    main()
