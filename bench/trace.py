#!/usr/bin/python3
"""What exact tracing costs, beside valgrind, callgrind and qemu-user. Whole commands are timed."""

import shutil
import statistics
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import harness
from harness import FOOTFALL, SIX, Command, print_table, ratios, seconds, spread, workload

TRACE = (FOOTFALL, "record", "--trace", "-q")
TOOLS: Mapping[str, Command] = {
    "--trace": (*TRACE, "-o", "trace.rec", "--"),
    "--counts": (*TRACE, "--counts", "-o", "counts.rec", "--"),
    "valgrind": ("valgrind", "-q", "--tool=none", "--trace-children=yes"),
    "qemu-user": ("qemu-x86_64",),
    "callgrind": ("valgrind", "-q", "--tool=callgrind", "--callgrind-out-file=callgrind.out"),
}
USUAL = ("--trace", "--counts", "valgrind")
PARTS = ("six", "peers", "large", "small", "start", "others")

JAVASCRIPT = """
const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2);
for (let round = 0; round < 200; round++)
  JSON.parse(JSON.stringify(Array.from({length: 2000}, (_, i) => ({key: `k${i}`, n: fib(10)}))));
"""
BUILD = "for i in $(seq 40); do echo 'int main(){}' | gcc -xc - -o built; done"
DATABASE = ("db_bench", "--benchmarks=fillrandom", "--threads=4", "--num=30000", "--db=db")

Runner = Callable[..., Command]


def megabytes(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:.2f}"


def compare(title: str, runners: Mapping[str, Runner], tools: Sequence[str], repeat: int,
            mean: bool = False) -> None:
    tools = [tool for tool in tools if shutil.which(TOOLS[tool][0])]
    files = {tool: f"{tool[2:]}.rec" for tool in tools if tool.startswith("--")}
    rows: list[list[object]] = []
    medians: dict[str, list[float]] = {tool: [] for tool in tools}
    for name, runner in runners.items():
        with harness.scratch() as folder:
            harness.measure(runner("true"), folder)  # makes its input
            commands = {tool: runner(*TOOLS[tool]) for tool in tools}
            runs = harness.race({"native": runner(), **commands}, repeat, folder)
            native = seconds(runs["native"])
            slowdowns = {tool: ratios(seconds(runs[tool]), native) for tool in tools}
            rows.append([name, spread(native, 3), *(spread(slowdowns[tool], 1) for tool in tools),
                         *(megabytes(folder / file) for file in files.values())])
        for tool in tools:
            medians[tool].append(statistics.median(slowdowns[tool]))
    if mean:
        rows.append(["geometric mean", "",
                     *(f"{statistics.geometric_mean(medians[tool]):.1f}" for tool in tools),
                     *[""] * len(files)])
    print_table(f"{title}: times native",
                ["workload", "native, s", *tools, *(f"{tool}, MB" for tool in files)], rows)


def workloads(names: Sequence[str], scale: int = 100) -> dict[str, Runner]:
    return {name: partial(workload, name, scale=scale) for name in names}


def command(*words: str) -> Runner:
    return lambda *prefix: [*prefix, *words]


def start(repeat: int) -> None:
    if harness.without_debug_files("start", repeat):
        return
    tools = ("--trace", "valgrind", "qemu-user")
    with harness.scratch() as folder:
        runs = harness.race({"native": ["/bin/true"],
                             **{tool: [*TOOLS[tool], "/bin/true"] for tool in tools}},
                            5 * repeat, folder)
    print_table("/bin/true, with no debug files: ms", list(runs),
                [[spread([1000 * time for time in seconds(made)], 1) for made in runs.values()]])


def main() -> None:
    options = harness.arguments(__doc__, PARTS)
    parts, repeat = options.only, options.repeat
    if "six" in parts:
        compare("The six workloads", workloads(SIX), USUAL, repeat, mean=True)
    if "peers" in parts:  # callgrind takes minutes
        compare("The six workloads beside slower peers", workloads(SIX),
                ("--counts", "callgrind", "qemu-user"), 1, mean=True)
    if "large" in parts:
        compare("The six workloads at ten times the size", workloads(SIX, 1000),
                ("--trace", "--counts"), 1, mean=True)
    if "small" in parts:
        compare("A tight loop, and a short program", workloads(("loop", "ls")),
                (*USUAL, "qemu-user"), repeat)
    if "start" in parts:
        start(repeat)
    if "others" in parts:
        others = {
            "xz -T2": command("xz", "-T2", "-3", "--block-size=1MiB", "-c", "/usr/bin/python3.11"),
            "db_bench, 4 threads": command(*DATABASE),
            "node": command("node", "-e", JAVASCRIPT),
            "a build of 200 processes": command("sh", "-c", BUILD),
        }
        compare("Threads, a JIT, and short processes", others, ("--trace", "--counts"), repeat)


if __name__ == "__main__":
    main()
