"""Reading perf.data beside perf itself, how reading scales, and what continuous profiling costs.

`--only soak` is the 15-minute run, which the others do not include. PAUSE=SECONDS in the
environment makes its processes rest that long after each round of work.
"""

import http.server
import itertools
import os
import re
import signal
import statistics
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from harness import (FOOTFALL, ROOT, Command, arguments, children_of, footfall_json, measure,
                     print_table, race, ratios, scratch, seconds, spread, workload)

INTERVAL = 10
FOLDED: Command = [FOOTFALL, "export", "-f", "folded"]

# One round of work each, which a shell for every CPU repeats.
TREES = {
    "compiler": f"gcc -O1 -c -o /dev/null -D_GNU_SOURCE {ROOT}/tests/programs/formats/work.c",
    "pipelines": "seq 20000 | sort -r | gzip | md5sum >/dev/null",
}


def compare_with_perf(repeat: int) -> None:
    rows = []
    for name, frequency in itertools.product(("sqlite", "python", "clang"), ("999", "9999")):
        with scratch() as folder:
            data = folder / "perf.data"
            measure(workload(name, "perf", "record", "-N", "-F", frequency, "--call-graph", "dwarf",
                             "-m", "2048", "-o", data, "--", scale=300))
            runs = race({"perf": ["perf", "script", "--no-inline", "-i", data],
                         "outer": [*FOLDED, "--no-inline", data], "inlined": [*FOLDED, data]},
                        repeat)
            rows.append([name, f"{footfall_json('info', data)['samples']:,}",
                         spread(seconds(runs["perf"])), spread(seconds(runs["outer"])),
                         *(spread(ratios(seconds(runs["perf"]), seconds(runs[ours])), 1)
                           for ours in ("outer", "inlined"))])
    print_table("perf.data with DWARF stacks: `perf script --no-inline`, and footfall to folded",
                ["workload", "samples", "perf, s", "footfall --no-inline, s", "times as fast",
                 "with inlined frames"], rows)


def write_script(path: Path, samples: int) -> None:
    """Stacks 20 deep, most of them different."""
    with open(path, "w") as text:
        for sample in range(samples):
            text.write(f"app 1 {sample / 1000:.6f}: 1000000 cpu-clock:\n")
            for depth in range(20):
                function = depth * 100 + (sample >> depth) % 4
                text.write(f"\t{function:x} function_{function}+0x4 (/bin/app)\n")


def measure_scaling(repeat: int) -> None:
    rows = []
    with scratch() as folder:
        for size, samples in ("small", 10000), ("large", 100000):
            write_script(folder / f"{size}.script", samples)
        for kind in "script", "folded", "pprof", "speedscope", "firefox":
            paths = [folder / f"{size}.{kind}" for size in ("small", "large")]
            for path in paths if kind != "script" else []:
                measure([FOOTFALL, "export", "-f", kind, "-o", path, path.with_suffix(".script")])
            small, large = race({path.name: [FOOTFALL, "info", path] for path in paths},
                                repeat).values()
            rows.append([kind, f"{paths[1].stat().st_size / 1e6:.1f}", spread(seconds(large)),
                         f"{large[0].peak_mb:.0f}",
                         spread(ratios(seconds(large), seconds(small)), 1)])
    print_table("Opening 100,000 samples, and beside 10,000",
                ["format", "file, MB", "s", "peak MB", "times as long"], rows)


class AcceptAll(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")


@dataclass(frozen=True)
class Reading:
    time: float
    cpu_seconds: float  # of footfall's own threads
    resident_mb: float
    peak_mb: float
    processes: int  # that the whole machine has started


def read_usage(pid: int) -> Reading:
    ticks = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
    sizes = dict(re.findall(r"(Vm\w+):\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))
    started = Path("/proc/stat").read_text().split("processes ")[1].split()[0]
    return Reading(time.monotonic(), sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"),
                   int(sizes["VmRSS"]) / 1024, int(sizes["VmHWM"]) / 1024, int(started))


def watch(work: str, intervals: int) -> tuple[list[Reading], str]:
    """Readings from the middle of each interval on, and footfall's summary."""
    pause = f"sleep {os.environ['PAUSE']};" if "PAUSE" in os.environ else ""
    tree = f"while :; do {work}; {pause} done & " * (os.cpu_count() or 1) + "wait"
    with scratch() as folder, http.server.HTTPServer(("127.0.0.1", 0), AcceptAll) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        recorder = subprocess.Popen(
            [FOOTFALL, "record", "-F", "99", "--every", str(INTERVAL), "--push",
             f"http://127.0.0.1:{server.server_port}", "--", "sh", "-c", tree],
            cwd=folder, stderr=subprocess.PIPE, text=True, start_new_session=True,
            env={**os.environ, "DEBUGINFOD_URLS": "", "no_proxy": "*", "TMPDIR": str(folder)})
        try:
            readings = []
            for interval in range(intervals + 1):
                time.sleep(INTERVAL if interval else INTERVAL / 2)
                readings.append(read_usage(children_of(recorder.pid)[0]))
        finally:
            os.killpg(recorder.pid, signal.SIGTERM)
        summary = recorder.communicate(timeout=60)[1]
        server.shutdown()
    return readings, summary


def describe(readings: list[Reading]) -> list[str]:
    first, last = readings[0], readings[-1]
    elapsed = last.time - first.time
    share = (last.cpu_seconds - first.cpu_seconds) / elapsed / (os.cpu_count() or 1)
    return [f"{(last.processes - first.processes) / elapsed:.0f}", f"{100 * share:.2f}",
            f"{statistics.median(reading.resident_mb for reading in readings[1:]):.0f}",
            f"{last.peak_mb:.0f}"]


COLUMNS = ["processes a second", "% of the machine", "resident MB", "peak MB"]


def measure_continuous() -> None:
    print_table(f"`record -F 99 --every {INTERVAL} --push` on a tree that keeps every CPU busy",
                ["tree", *COLUMNS], [[name, *describe(watch(work, 3)[0])]
                                     for name, work in TREES.items()])


def soak() -> None:
    step = 180 // INTERVAL
    readings, summary = watch("; ".join(TREES.values()), 5 * step)
    print_table("The same with both kinds of work, for 15 minutes", ["minutes", *COLUMNS],
                [[f"{3 * part}-{3 * part + 3}", *describe(readings[part * step:][:step + 1])]
                 for part in range(5)])
    print(f"\n{summary}")


def main() -> None:
    options = arguments(__doc__, ["perf", "scaling", "continuous", "soak"])
    if "perf" in options.only:
        compare_with_perf(options.repeat)
    if "scaling" in options.only:
        measure_scaling(options.repeat)
    if "continuous" in options.only:
        measure_continuous()
    if options.only == ["soak"]:
        soak()


if __name__ == "__main__":
    main()
