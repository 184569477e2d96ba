"""How long annotate and coverage take."""

import subprocess
from pathlib import Path

from harness import (FOOTFALL, arguments, footfall_json, measure, print_table, race, scratch,
                     seconds, spread, workload)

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


def main() -> None:
    options = arguments(__doc__, ["views"])
    with scratch() as folder:
        views(folder, options.repeat)


if __name__ == "__main__":
    main()
