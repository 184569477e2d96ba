#!/usr/bin/python3
"""Wall-clock sampling at 100 Hz: what it does to its target, what it costs and how right it is."""

import contextlib
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import harness
from harness import FOOTFALL, Command, footfall_json, print_table, spread

PROGRAMS = harness.ROOT / "tests" / "programs" / "wall"
ORDINARY_USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]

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
        self.deny = self.build("deny")
        self.recording = folder / "wall.rec"
        user: Command = ORDINARY_USER if os.geteuid() == 0 else []
        self.ways: dict[str, Command] = {"footfall, root": []} if user else {}
        self.ways["footfall, ordinary user"] = user
        self.ways["footfall, perf_event denied"] = [*user, self.deny, "perf"]
        self.user = user

    def build(self, name: str, *flags: str) -> Path:
        program = self.folder / "".join((name, *flags))
        subprocess.run(["gcc", "-g", "-O2", "-D_GNU_SOURCE", *flags, PROGRAMS / f"{name}.c",
                        "-o", program], check=True)
        return program

    def record(self, way: str, *words: str | Path) -> Command:
        for old in self.folder.glob("wall.rec*"):
            old.unlink()
        return [
            *self.ways[way], self.footfall, "record", "--wall", "-q", "-o", self.recording, *words
        ]

    def watcher(self, name: str, pid: int) -> Command:
        if name == "gdb":
            return ["gdb", "-nx", "-batch", "-p", str(pid), "-x", self.folder / "sampler.py"]
        if name == "eu-stack":
            return ["sh", "-c", f"while :; do eu-stack -p {pid}; sleep 0.01; done"]
        return self.record(name, "-p", str(pid)) if name in self.ways else ["sleep", "600"]

    @contextlib.contextmanager
    def running(self, command: Command,
                ending: int = signal.SIGKILL) -> Iterator["subprocess.Popen[str]"]:
        with subprocess.Popen(command, cwd=self.folder, stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True,
                              start_new_session=True, env={
                                  **os.environ, "DEBUGINFOD_URLS": ""
                              }) as process:
            try:
                yield process
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, ending)

    @contextlib.contextmanager
    def watching(self, name: str, pid: int) -> Iterator[None]:
        command: Command = ["sh", "-c", 'exec "$@" >/dev/null', "sh", *self.watcher(name, pid)]
        with self.running(command, signal.SIGTERM if name in self.ways else signal.SIGKILL):
            yield
        with contextlib.suppress(ProcessLookupError):  # a killed debugger may leave it stopped
            time.sleep(0.05)
            os.kill(pid, signal.SIGCONT)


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


def db_bench_command(bench: Bench, seconds: int) -> Command:
    return ["db_bench", "--benchmarks=fillrandom", "--threads=16", f"--duration={seconds}",
            "--ops_between_duration_checks=50", f"--db={bench.folder}/db"]


def db_bench_rate(bench: Bench, name: str) -> float:
    with bench.running([*bench.user, *db_bench_command(bench, 2)]) as target:
        with bench.watching(name, target.pid):
            rate = re.search(r"micros/op (\d+) ops/sec", target.communicate(timeout=60)[0])
    assert rate
    return float(rate[1])


def redis_commands(socket: Path) -> int:
    stats = subprocess.check_output(["redis-cli", "-s", socket, "info", "stats"], text=True)
    count = re.search(r"total_commands_processed:(\d+)", stats)
    assert count
    return int(count[1])


def redis_rate(bench: Bench, socket: Path, pid: int, name: str) -> float:
    with bench.watching(name, pid):
        time.sleep(1.5 if name == "gdb" else 0.2)
        before, started = redis_commands(socket), time.perf_counter()
        time.sleep(1)
        return (redis_commands(socket) - before) / (time.perf_counter() - started)


def losses(bench: Bench, rate: Callable[[str], float]) -> dict[str, str]:
    """Debuggers are far enough from the rest to need only one run."""
    rates = harness.interleave({name: partial(rate, name)
                                for name in ("none", *bench.ways)}, bench.repeat)
    rates |= {name: [rate(name)] for name in ("gdb", "eu-stack")}
    alone = rates.pop("none")
    return {name: spread([100 * (1 - value / base) for value, base in zip(values, alone)], 1)
            for name, values in rates.items()}


def throughput(bench: Bench) -> None:
    rocksdb = losses(bench, partial(db_bench_rate, bench))
    socket = bench.folder / "redis.sock"
    serve: Command = ["redis-server", "--port", "0", "--unixsocket", socket, "--save", "",
                      "--logfile", "/dev/null"]
    load: Command = ["redis-benchmark", "-s", socket, "-t", "set", "-n", "2000000000", "--csv"]
    with bench.running([*bench.user, *serve]) as server:
        while not socket.exists():
            assert server.poll() is None
            time.sleep(0.01)
        with bench.running(load):
            redis = losses(bench, partial(redis_rate, bench, socket, server.pid))
    print_table("Throughput lost, %", ("profiler", "db_bench fillrandom, 16 threads", "redis SET"),
                [(name, rocksdb[name], redis[name]) for name in rocksdb])


def idle_threads(bench: Bench) -> None:
    rows = []
    with bench.running([*bench.user, bench.build("pool"), "1000"]) as target:
        await_ready(target)
        for way in bench.ways:
            usage = harness.measure(bench.record(way, "-d", "4", "-p", str(target.pid)))
            info = footfall_json("info", bench.recording)
            rows.append((way, f"{info['counters']['rounds'] / info['duration_s']:.1f}",
                         f"{100 * usage.cpu_seconds / usage.seconds:.1f}", f"{usage.peak_mb:.0f}"))
    print_table("1,000 threads that each wake about once a second; attaching and naming included",
                ("profiler", "rounds a second", "% of one core", "peak MB"), rows)


def shares(bench: Bench) -> None:
    program = bench.build("shares")
    kinds = ["sleep", "mixed", "kernel"] + ["spin"] * min(len(os.sched_getaffinity(0)) + 1, 48)
    rows = []
    for way in bench.ways:
        harness.measure(bench.record(way, program, "10", *kinds), output=bench.folder / "truth")
        seen = {
            row["tid"]: row
            for row in footfall_json("report", "--by", "thread", bench.recording)["rows"]
        }
        errors = dict.fromkeys(kinds, 0.0)
        for line in (bench.folder / "truth").read_text().splitlines():
            kind, tid, *times = line.split()
            life, running, blocked = map(float, times)
            row = seen[int(tid)]
            for state, known in (("running", running), ("blocked", blocked),
                                 ("runnable", life - running - blocked)):
                errors[kind] = max(errors[kind], 100 * abs(row[state] / row["self"] - known / life))
        rows.append((way, *(f"{error:.2f}" for error in errors.values())))
    print_table(
        "Largest error in a state's share over 10 s, in points, with more busy threads than cores",
        ("profiler", "asleep", "3 ms of work, 7 asleep", "busy in the kernel", "spinning"), rows)


def stacks(bench: Bench) -> None:
    kinds = ["4", "sleep", "mixed", "kernel", "spin", "spin"]
    targets: dict[str, Command] = {
        "db_bench": db_bench_command(bench, 5),
        "test program, -O0": [bench.build("shares", "-O0"), *kinds]
    }
    rows = []
    for target, command in targets.items():
        for way in bench.ways:
            drop_root = [] if bench.ways[way] else bench.user  # so that all own the database
            harness.measure(bench.record(way, *drop_root, *command))
            info = footfall_json("info", bench.recording)
            with_stack = info["samples"] - info["stack_ends"].get("not_observed", 0)
            rows.append((target, way,
                         f"{100 * (with_stack - info['estimated_stacks']) / info['samples']:.1f}",
                         f"{100 * info['stack_ends']['complete'] / with_stack:.2f}"))
    print_table("Stacks, %", ("target", "profiler", "observed", "complete, of those with a stack"),
                rows)


def main() -> None:
    parts = {
        part.__name__: part
        for part in (interruptions, throughput, idle_threads, shares, stacks)
    }
    options = harness.arguments(__doc__, list(parts), repeat=5)
    with harness.scratch() as folder:
        bench = Bench(folder, options.repeat)
        for name in options.only:
            parts[name](bench)


if __name__ == "__main__":
    main()
