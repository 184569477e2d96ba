#!/usr/bin/python3
"""CPU sampling beside perf: complete stacks, lost samples, file size, and what it all costs."""

import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import harness
from harness import FOOTFALL, SIX, Command, footfall_json, print_table, ratios, spread, workload

PERF = ("perf", "record", "--no-bpf-event", "-B", "-N")
SCALE = 100

# Runs the target, and notes when it ran and what CPU time it and the recorder used meanwhile.
STOPWATCH = """
recorder() {
    used=0
    for thread in /proc/$PPID/task/*; do
        read -r name <$thread/comm && read -r ns _ <$thread/schedstat &&
            [ "$name" != footfall-names ] && used=$((used + ns))
    done
}
recorder; before=$used; begin=$EPOCHREALTIME
"$@" || exit
end=$EPOCHREALTIME; recorder
{ echo $begin $end $((used - before)); times; } >"$0"
"""

JAVASCRIPT = """
const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2);
for (const end = Date.now() + 1500; Date.now() < end;)
  JSON.parse(JSON.stringify(
    Array.from({length: 2000}, (_, i) => ({key: `k${i * 7919 % 2003}`, n: fib(8)}))))
    .filter(item => /1$/.test(item.key)).sort((a, b) => a.key.localeCompare(b.key));
"""

JAVA = """
import java.util.*;
public class Work {
    public static void main(String[] words) {
        for (long end = System.nanoTime() + 1_500_000_000L; System.nanoTime() < end;) {
            Map<String, Integer> counts = new TreeMap<>();
            for (int i = 0; i < 20000; i++)
                counts.merge("k" + i * 7919 % 2003, 1, Integer::sum);
        }
    }
}
"""

REDIS = ('redis-server --port 0 --unixsocket redis.sock --save "" --logfile /dev/null & '
         "until [ -S redis.sock ]; do sleep 0.02; done; "
         "redis-benchmark -s redis.sock -q -n 30000 -t set,get,lpush,zadd; "
         "redis-cli -s redis.sock shutdown; wait")


@dataclass(frozen=True)
class Run:
    target_seconds: float
    target_cpu_seconds: float
    recorder_cpu_seconds: float  # while the target ran, so without starting and naming
    after_exit_seconds: float
    recorder_mb: float


def recorder_peak_kb(pid: int) -> int:
    """perf records in the process that was started, and footfall in a child of it."""
    try:
        for child in harness.children_of(pid):
            if Path(f"/proc/{child}/comm").read_text() == "ff-recorder\n":
                pid = child
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    except OSError:  # it has just ended
        return 0
    return int(found[1]) if found else 0


def timed(folder: Path, name: str, *recorder: str | Path, scale: int = SCALE) -> Run:
    notes, peak = folder / "stopwatch", 0
    command = workload(name, *recorder, "bash", "-c", STOPWATCH, notes, scale=scale)
    with tempfile.TemporaryFile("w+") as errors, subprocess.Popen(
            command, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors) as process:
        while process.poll() is None:
            peak = max(peak, recorder_peak_kb(process.pid))
            time.sleep(0.01)
        finished = time.time()
        errors.seek(0)
        text = errors.read()
    assert process.returncode == 0, text
    clock, _, children = notes.read_text().splitlines()
    begin, end, recorder_ns = map(float, clock.split())
    used = sum(60 * int(whole) + float(rest)
               for whole, rest in re.findall(r"(\d+)m(.*?)s", children))
    return Run(end - begin, used, recorder_ns / 1e9, finished - end, peak / 1024)


def record(rate: int, *options: str) -> Command:
    return [FOOTFALL, "record", "-q", "-F", str(rate), *options, "--"]


def perf_record(rate: int) -> Command:
    return [*PERF, "-F", str(rate), "--call-graph", "dwarf,65528", "-z", "-o", "perf.data", "--"]


def completeness(recording: Path) -> str:
    info = footfall_json("info", recording)
    rest = ", ".join(f"{count} {reason}" for reason, count in info["stack_ends"].items()
                     if reason != "complete")
    return f"{100 * (1 - info['truncated_stacks'] / info['samples']):.2f}% of {info['samples']}" \
        + (f" ({rest})" if rest else "")


def cost(folder: Path, repeat: int) -> None:
    rows = []
    for name in SIX:
        runs = harness.interleave({tool: partial(timed, folder, name, *prefix) for tool, prefix in
                                   {"native": [], "footfall": record(999),
                                    "perf": perf_record(999)}.items()}, repeat)
        seconds = {tool: [run.target_seconds for run in made] for tool, made in runs.items()}
        sizes = [(folder / file).stat().st_size for file in ("footfall.rec", "perf.data")]
        rows.append((name, *(spread(ratios(seconds[tool], seconds["native"]))
                             for tool in ("footfall", "perf")),
                     *(spread([100 * run.recorder_cpu_seconds / run.target_cpu_seconds
                               for run in runs[tool]], 1) for tool in ("footfall", "perf")),
                     f"{sizes[0] / 1000:.0f}", f"{sizes[1] / 1000:.0f}"))
    print_table("At 999 Hz, beside perf record --call-graph dwarf,65528 -z",
                ("workload", "times native", "perf", "recorder's CPU, % of the target's", "perf",
                 "file, kB", "perf"), rows)


def fast(folder: Path, repeat: int) -> None:
    """Once only: perf's reports are slow, and far from footfall's."""
    rows = []
    for name in SIX:
        ours = timed(folder, name, *record(9999))
        our_wait = ours.after_exit_seconds + harness.measure([FOOTFALL, "report"], folder).seconds
        theirs = timed(folder, name, *perf_record(9999))
        their_wait = theirs.after_exit_seconds + harness.measure(
            ["perf", "report", "--stdio", "--no-inline"], folder).seconds
        counts = subprocess.check_output(["perf", "report", "--stats"], cwd=folder, text=True)
        their_loss = re.search(r"stats:.*stats:.*LOST_SAMPLES events: +(\d+)", counts, re.S)
        rows.append((name, footfall_json("info", folder / "footfall.rec")["lost"],
                     their_loss[1] if their_loss else 0, f"{our_wait:.2f}", f"{their_wait:.2f}",
                     f"{ours.recorder_mb:.0f}", f"{theirs.recorder_mb:.0f}"))
    print_table("At 9,999 Hz; perf reports with --stdio --no-inline",
                ("workload", "lost", "perf", "from exit to report, s", "perf", "recorder's MB",
                 "perf"), rows)


def real_programs(folder: Path) -> dict[str, Command]:
    (folder / "work.js").write_text(JAVASCRIPT)
    (folder / "Work.java").write_text(JAVA)
    harness.measure(["javac", "Work.java"], folder)
    programs = harness.ROOT / "tests" / "programs"
    harness.measure(["gcc", "-O2", "-D_GNU_SOURCE", f"-I{programs}", programs / "cpu" / "deep.c",
                     "-o", "deep"], folder)
    sources = sorted((harness.ROOT / "src" / "base").glob("*.c"))
    (folder / "Makefile").write_text(
        f"VPATH = {sources[0].parent}\nCFLAGS = -O2 -g -D_GNU_SOURCE -I{harness.ROOT}/src\n"
        f"CC = /usr/bin/gcc\nall: {' '.join(source.stem + '.o' for source in sources)}\n")
    return {
        "db_bench": ["db_bench", "--benchmarks=fillrandom,readrandom", "--num=40000", "--threads=4",
                     f"--db={folder}/db"],
        "redis": ["sh", "-c", REDIS],
        "node": ["node", "work.js"],
        "java": ["java", "-cp", ".", "Work"],
        "make -j4": ["make", "-sBj4"],
        "recursion 3,000 deep": ["./deep", "recursion", "1000"],
        "frames of 100 KB": ["./deep", "large_frames", "1000"],
        "alternate signal stack": ["./deep", "other_stack", "1000"],
    }


def stacks(folder: Path, repeat: int) -> None:
    others, rows = real_programs(folder), []
    for name in (*SIX, *others):
        cells, lost = [], 0
        # As for an ordinary user: a sample in the kernel stops nothing, so a deep one stays cut.
        mode = ("-e", "cpu-clock:u") if others.get(name, [""])[0] == "./deep" else ()
        for recorder in (record(999, *mode), record(999, *mode, "--deep-stacks")):
            command = [*recorder, *others[name]] if name in others else workload(name, *recorder)
            harness.measure(command, folder)
            cells.append(completeness(folder / "footfall.rec"))
            lost += footfall_json("info", folder / "footfall.rec")["lost"]
        rows.append((name, *cells, lost))
    print_table("Complete stacks at 999 Hz, and why the rest are cut",
                ("program", "by default", "with --deep-stacks", "lost"), rows)


def start(folder: Path, repeat: int) -> None:
    if harness.without_debug_files("start", repeat):
        return
    runs = harness.race({"footfall": [FOOTFALL, "record", "--", "/bin/true"],
                         "perf": [*PERF, "--", "/bin/true"]}, 5 * repeat, folder)
    print_table("Recording /bin/true, with no debug files", ("recorder", "ms"),
                [(tool, spread([1000 * run.seconds for run in made], 0))
                 for tool, made in runs.items()])


def memory(folder: Path, repeat: int) -> None:
    rows = []
    for scale in (SCALE // 2, 5 * SCALE):
        run = timed(folder, "lua", *record(9999), scale=scale)
        rows.append((footfall_json("info", folder / "footfall.rec")["samples"],
                     f"{run.recorder_mb:.0f}"))
    print_table("The recorder's memory as samples add up (lua)", ("samples", "MB"), rows)


def main() -> None:
    parts = {part.__name__: part for part in (stacks, cost, fast, start, memory)}
    harness.run_parts(__doc__, parts)


if __name__ == "__main__":
    main()
