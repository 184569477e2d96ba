#!/usr/bin/python3
"""Wall-clock sampling: how right it is, what it does to its target, and what it costs."""

import contextlib
import itertools
import math
import os
import signal
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import harness
from harness import FOOTFALL, Command, children_of, footfall_json, print_table

PROGRAMS = harness.ROOT / "tests" / "programs" / "wall"
ORDINARY_USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
STATES = ("running", "runnable", "blocked")
WINDOW = 0.25  # seconds over which a rate is measured

# What a profiler built on GDB does: stop everything, walk each stack, run for 10 ms.
GDB_SAMPLER = """
import os, signal, subprocess
gdb.execute("handle SIGURG stop nopass")
while True:
    for thread in gdb.selected_inferior().threads():
        thread.switch()
        frame = gdb.newest_frame()
        while frame:
            frame.name()
            frame = frame.older()
    subprocess.Popen(["sh", "-c", f"sleep 0.01; kill -URG {gdb.selected_inferior().pid}"])
    gdb.execute("continue", to_string=True)
"""


class Bench:
    def __init__(self, folder: Path, repeat: int) -> None:
        self.folder = folder
        self.repeat = repeat
        folder.chmod(0o777)
        self.footfall = folder / "footfall"  # where an ordinary user can run it
        self.footfall.write_bytes(FOOTFALL.read_bytes())
        self.footfall.chmod(0o755)
        (folder / "sampler.py").write_text(GDB_SAMPLER)
        self.recording = folder / "wall.rec"
        self.user: Command = ORDINARY_USER if os.geteuid() == 0 else []
        self.ways: dict[str, Command] = {"root": []} if self.user else {}
        self.ways["owner"] = self.user
        self.ways["perf_event denied"] = [*self.user, self.build("deny"), "perf"]

    def build(self, name: str) -> Path:
        program = self.folder / name
        subprocess.run(["gcc", "-g", "-O2", "-D_GNU_SOURCE", PROGRAMS / f"{name}.c", "-o", program],
                       check=True)
        return program

    def record(self, way: str, *words: str | Path) -> Command:
        for old in self.folder.glob("wall.rec*"):
            old.unlink()
        return [
            *self.ways[way], self.footfall, "record", "--wall", "-q", "-o", self.recording, *words
        ]

    @contextlib.contextmanager
    def running(self, command: Command,
                ending: int = signal.SIGKILL) -> Iterator["subprocess.Popen[str]"]:
        with subprocess.Popen(command, cwd=self.folder, stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True,
                              process_group=0, env={
                                  **os.environ, "DEBUGINFOD_URLS": ""
                              }) as process:
            try:
                yield process
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, ending)

    @contextlib.contextmanager
    def watching(self, name: str, pid: int, *options: str) -> Iterator[int]:
        """Under footfall in one of its ways, a debugger, or "nothing". Gives that one's pid."""
        others: dict[str, Command] = {
            "gdb": ["gdb", "-nx", "-batch", "-p", str(pid), "-x", self.folder / "sampler.py"],
            "eu-stack": ["sh", "-c", f"while :; do eu-stack -p {pid}; sleep 0.01; done"],
            "nothing": ["sleep", "600"],
        }
        command = others.get(name) or self.record(name, *options, "-p", str(pid))
        with self.running(["sh", "-c", 'exec "$@" >/dev/null', "sh", *command],
                          signal.SIGKILL if name in others else signal.SIGTERM) as watcher:
            while name in self.ways and not self.recording.exists():
                assert watcher.poll() is None
                time.sleep(0.01)
            yield watcher.pid
        if name in others:
            time.sleep(0.05)
            os.kill(pid, signal.SIGCONT)  # a killed debugger may leave it stopped


def await_ready(process: "subprocess.Popen[str]") -> None:
    assert process.stdout and process.stdout.readline() == "ready\n"


def interruptions(bench: Bench) -> None:
    fragile = bench.build("fragile")
    rows = []
    for name in (*bench.ways, "gdb", "eu-stack"):
        with bench.running([*bench.user, fragile, "64"]) as target:
            await_ready(target)
            with bench.watching(name, target.pid):
                time.sleep(2)
            counts = dict(line.split()
                          for line in target.communicate("", timeout=30)[0].splitlines())
        rows.append((name, counts["calls"], counts["interrupted"]))
    print_table("64 threads in epoll_wait, semtimedop, sigtimedwait and timed recv, for 2 s",
                ("profiler", "calls", "failed with EINTR"), rows)


def rate_of(progress: Callable[[], int]) -> float:
    before, started = progress(), time.perf_counter()
    time.sleep(WINDOW)
    return (progress() - before) / (time.perf_counter() - started)


def print_losses(bench: Bench, title: str, pid: int, progress: Callable[[], int]) -> None:
    """Attaches to one run again and again. Each rate is set against those just before and after."""
    cases = [["nothing"], *([way] for way in bench.ways)]
    cases += [["root", "-F1000"], ["root", "--wakers"]] if "root" in bench.ways else []
    losses: list[list[float]] = [[] for _ in cases]
    costs: list[list[float]] = [[] for _ in cases]
    before = rate_of(progress)
    for _, (place, (name, *options)) in itertools.product(range(4 * bench.repeat),
                                                          enumerate(cases)):
        with bench.watching(name, pid, *options) as watcher:
            time.sleep(WINDOW)  # for it to load the unwind tables
            used, started = seconds_used(watcher), time.perf_counter()
            watched = rate_of(progress)
            costs[place].append(100 * (seconds_used(watcher) - used)
                                / (time.perf_counter() - started))
        after = rate_of(progress)
        losses[place].append(100 * (1 - 2 * watched / (before + after)))
        before = after
    print_table(f"Throughput lost, %: {title}",
                ("profiler", "median", "its standard error", "the profiler's % of one core"),
                [(" ".join(case), f"{statistics.median(values):.1f}", f"{error_of(values):.1f}",
                  f"{statistics.median(cost):.1f}")
                 for case, values, cost in zip(cases, losses, costs)])


def error_of(values: list[float]) -> float:
    """Of their median, from the interquartile range."""
    lower, _, upper = statistics.quantiles(values)
    return 0.93 * (upper - lower) / math.sqrt(len(values))


def db_bench(bench: Bench) -> None:
    database = bench.folder / "db"
    with contextlib.ExitStack() as stack:
        logs: dict[Path, int] = {}

        def bytes_logged() -> int:
            for path in set(database.glob("*.log")) - set(logs):
                with contextlib.suppress(FileNotFoundError):
                    logs[path] = stack.enter_context(path.open("rb")).fileno()
            return sum(os.fstat(log).st_size for log in logs.values())

        target = stack.enter_context(bench.running([
            *bench.user, "db_bench", "--benchmarks=fillrandom", "--threads=16", "--duration=3600",
            f"--db={database}"
        ]))
        while not bytes_logged():
            assert target.poll() is None
            time.sleep(0.1)
        print_losses(bench, "db_bench fillrandom, 16 threads", target.pid, bytes_logged)


def pair(bench: Bench) -> None:
    """On one CPU, where the pair is fastest and steadiest."""
    turns = bench.folder / "turns"
    cpu = str(min(os.sched_getaffinity(0)))
    with bench.running([*bench.user, "taskset", "-c", cpu, bench.build("pair"), turns]) as target:
        await_ready(target)
        print_losses(bench, "two threads that only wake each other", target.pid,
                     lambda: int.from_bytes(turns.read_bytes(), "little"))


def seconds_used(pid: int) -> float:
    """By a process, with its ended threads, and by its descendants."""
    clock = ~pid << 3 | 2  # as clock_getcpuclockid() gives it
    return time.clock_gettime(clock) + sum(map(seconds_used, children_of(pid)))


def idle_threads(bench: Bench) -> None:
    rows = []
    with bench.running([*bench.user, bench.build("pool"), "1000"]) as target:
        await_ready(target)
        for way in bench.ways:
            command = bench.record(way, "-p", str(target.pid))
            with bench.running(command, signal.SIGTERM) as recorder:
                time.sleep(1.5)
                before = seconds_used(recorder.pid)
                time.sleep(3)
                used = seconds_used(recorder.pid) - before
            info = footfall_json("info", bench.recording)
            rows.append((way, f"{info['counters']['rounds'] / info['duration_s']:.1f}",
                         f"{100 * used / 3:.1f}"))
    print_table("1,000 threads that each wake about once a second",
                ("profiler", "rounds a second", "% of one core"), rows)


def errors_of_run(bench: Bench, way: str, microseconds: int) -> dict[tuple[str, str], float]:
    """In points of the thread's time, by function and state. "all" is the sum of either, and the
    function "named" is the percentage of the state that has a function."""
    command = bench.record(way, "-F1000", bench.folder / "timed", "2", str(microseconds))
    lines = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).splitlines()
    truth = {(name, state): float(seconds)
             for name, *times in map(str.split, lines) for state, seconds in zip(STATES, times)}
    reports = {
        state: footfall_json("report", "--threads=timed", "--exclude-threads=main",
                             f"--state={state}", bench.recording) for state in STATES
    }
    counts = Counter({(row["name"], state): row["total"]
                      for state in STATES for row in reports[state]["rows"]})
    total = sum(report["total"] for report in reports.values())
    errors = {key: 100 * (counts[key] / total - truth[key] / sum(truth.values())) for key in truth}
    for name, _ in truth:
        errors[name, "all"] = sum(errors[name, state] for state in STATES)
    for state in STATES:
        errors["named", state] = 100 * counts["go_round", state] / max(reports[state]["total"], 1)
    return errors


def shares(bench: Bench) -> None:
    bench.build("timed")
    rows = []
    for way, busy, microseconds in itertools.product(
            bench.ways, (0, 2 * len(os.sched_getaffinity(0))), (20, 300, 5000, 100000)):
        with contextlib.ExitStack() as stack:
            for _ in range(busy):
                stack.enter_context(bench.running(["sh", "-c", "while :; do :; done"]))
            runs = [errors_of_run(bench, way, microseconds) for _ in range(bench.repeat)]
        medians = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
        named = [f"{medians.pop(('named', state)):.0f}" for state in STATES]
        rows.append((way, busy, microseconds, f"{max(medians.values()):+.1f}",
                     f"{min(medians.values()):+.1f}", *named))
    print_table(
        "Five functions that time themselves, at 1,000 Hz: the worst error of a function's share "
        "in any state, in points, and how much of each state has a stack, in %",
        ("profiler", "busy loops", "waits, µs", "too high", "too low", *STATES), rows)


def main() -> None:
    parts = {part.__name__: part for part in (shares, interruptions, db_bench, pair, idle_threads)}
    options = harness.arguments(__doc__, list(parts), repeat=5)
    with harness.scratch() as folder:
        bench = Bench(folder, options.repeat)
        for name in options.only:
            parts[name](bench)


if __name__ == "__main__":
    main()
