"""How long annotate and coverage take, and what recording for coverage costs beside callgrind."""

import statistics
import subprocess
from pathlib import Path

from harness import (FOOTFALL, SIX, arguments, footfall_json, measure, print_table, race, ratios,
                     scratch, seconds, spread, workload)

DEBUG_PYTHON = "/usr/bin/python3.11-dbg"


def views(folder: Path, repeat: int) -> None:
    measure(workload("clang", FOOTFALL, "record", "-o", "cpu.rec", "--"), folder)
    measure(workload("clang", FOOTFALL, "record", "--trace", "--counts", "-o", "counts.rec", "--"),
            folder)
    measure([FOOTFALL, "record", "--trace", "--counts", "-o", "python.rec", "--", DEBUG_PYTHON,
             "-S", "-c", "import json, re"], folder)
    hottest = next(row["name"] for row in footfall_json("report", folder / "cpu.rec")["rows"]
                   if "LLVM" in row["module"])
    sections = subprocess.check_output(["size", "-A", DEBUG_PYTHON], text=True).splitlines()
    debug_mb = sum(int(line.split()[1]) for line in sections if line.startswith(".debug")) / 1e6
    runs = race({
        "`annotate` of one function, clang, samples":
            [FOOTFALL, "annotate", "--function", hottest, "cpu.rec"],
        "The same from `--counts`": [FOOTFALL, "annotate", "--function", hottest, "counts.rec"],
        f"`coverage` of all of python3.11-dbg ({debug_mb:.0f} MB of debug information)":
            [FOOTFALL, "coverage", "--include", "*", "--exclude", "/usr/include", "python.rec"],
    }, repeat, folder)
    print_table("Views of source", ["", "Seconds"],
                [[name, spread(seconds(usages))] for name, usages in runs.items()])


def counts(folder: Path, repeat: int) -> None:
    speedups = {}
    for name in SIX:
        measure(workload(name), folder)
        runs = race({"footfall": workload(name, FOOTFALL, "record", "--trace", "--counts", "--"),
                     "callgrind": workload(name, "valgrind", "--tool=callgrind")}, repeat, folder)
        speedups[name] = ratios(seconds(runs["callgrind"]), seconds(runs["footfall"]))
    mean = statistics.geometric_mean(map(statistics.median, speedups.values()))
    print_table("`--trace --counts`, times as fast as callgrind", [*SIX, "geometric mean"],
                [[*(spread(speedups[name], 1) for name in SIX), f"{mean:.1f}"]])


def main() -> None:
    parts = {"views": views, "counts": counts}
    options = arguments(__doc__, list(parts))
    with scratch() as folder:
        for part in options.only:
            parts[part](folder, options.repeat)


if __name__ == "__main__":
    main()
