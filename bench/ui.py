#!/usr/bin/python3
"""How fast the terminal browser and the web report open and answer, at 1,000,000 samples."""

import math
import shlex
import sys
import time
from pathlib import Path
from typing import Any

import harness

sys.path.insert(0, str(harness.ROOT))
from tests.e2e.support.chromium import chromium, open_report  # noqa: E402
from tests.e2e.support.terminal import terminal_running  # noqa: E402

SAMPLES = 1_000_000

Times = dict[str, tuple[float, float]]  # by step: milliseconds on the clock, and of CPU time

# Each gives the milliseconds until the browser has drawn the next frame.
TIMED = """const done = arguments[0], start = performance.now();
const press = (key) => document.activeElement.dispatchEvent(
    new KeyboardEvent("keydown", {key, bubbles: true, cancelable: true}));
const search = (text) => {
    const box = document.getElementById("search");
    box.value = text;
    box.dispatchEvent(new Event("input"));
};
%s;
requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));"""
OPENED = 'return performance.getEntriesByName("ready")[0].startTime'
WEB_STEPS = {
    "move": 'press("ArrowDown")',
    "zoom in": 'press("Enter")',
    "zoom out": 'press("Escape")',
    "search": 'search("alloc")',
    "clear the search": 'search("")',
    "invert": 'press("i")',
    "function table": 'press("3")',
    "search the table": 'search("free")',
    "source": 'press("s")',
}
# Keys, and what is on the screen only once they have been acted on.
TERMINAL_STEPS = {
    "first flame graph": (["3"], "Space zoom"),
    "begin a search": (["/sqlite3V"], r"^/sqlite3V"),
    "search, one more key": (["d"], r"^/sqlite3Vd"),
    "end the search": (["Enter"], "Space zoom"),
    "zoom in": (["Space"], r"^▏sqlite3VdbeExec *$"),
    "invert": (["i"], "inverted"),
}


def record(path: Path) -> int:
    """Real samples of the six workloads, run over and over. Gives their number."""
    for name in harness.SIX:
        harness.measure(harness.workload(name))
    once = "; ".join(shlex.join(map(str, harness.workload(name))) for name in harness.SIX)
    passes, samples = 1, 0
    while samples < SAMPLES:
        harness.measure([harness.FOOTFALL, "record", "-q", "-F", "25000", "-o", path, "--",
                         "sh", "-c", "; ".join([once] * passes)])
        samples = harness.footfall_json("info", path)["samples"]
        passes = math.ceil(1.02 * passes * SAMPLES / samples)
    return samples


def time_terminal(path: Path) -> Times:
    """From starting or typing until tmux has the result, tmux's own share included."""
    times = {}
    command: list[str | Path] = ["sh", "-c", 'echo ready $$.; read -r _; exec "$0" view "$1"',
                                 harness.FOOTFALL, path]
    with terminal_running(command, path.parent, columns=160, rows=50) as terminal:
        schedule = Path("/proc") / terminal.expect(r"ready (\d+)\.")[1] / "schedstat"

        def clocks() -> tuple[float, float]:
            return 1000 * time.perf_counter(), int(schedule.read_text().split()[0]) / 1e6

        for step, (keys, pattern) in {"open": (["Enter"], "q quit"), **TERMINAL_STEPS}.items():
            before = clocks()
            terminal.press(*keys)
            terminal.expect(pattern)
            after = clocks()
            times[step] = (after[0] - before[0], after[1] - before[1])
    return times


def time_page(driver: Any, path: Path) -> Times:
    """The CPU time is that of the page's main thread."""
    def cpu_time() -> float:
        metrics = driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
        return float(next(1000 * m["value"] for m in metrics if m["name"] == "ThreadTime"))

    driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
    open_report(driver, path)
    times = {"open": (driver.execute_script(OPENED), cpu_time())}
    for step, script in WEB_STEPS.items():
        time.sleep(0.2)
        before = cpu_time()
        times[step] = (driver.execute_async_script(TIMED % script), cpu_time() - before)
    return times


def time_page_afresh(path: Path) -> Times:
    with chromium() as driver:
        return time_page(driver, path)


def print_times(title: str, runs: list[Times]) -> None:
    harness.print_table(title, ["Step", "ms", "CPU ms"], [
        [step, *(harness.spread([run[step][clock] for run in runs], 0) for clock in (0, 1))]
        for step in runs[0]])


def main() -> None:
    options = harness.arguments(__doc__, ["terminal", "web"])
    with harness.scratch() as folder:
        recording, page = folder / "large.rec", folder / "large.html"
        size = f"{record(recording):,} samples"
        if "terminal" in options.only:
            print_times(f"`footfall view`, {size}",
                        [time_terminal(recording) for _ in range(options.repeat)])
        if "web" in options.only:
            export = harness.measure([harness.FOOTFALL, "export", "-o", page, recording])
            print_times(f"The web report in Chromium, {size}: {page.stat().st_size / 1e6:.1f} MB, "
                        f"written in {export.seconds:.1f} s",
                        [time_page_afresh(page) for _ in range(options.repeat)])


if __name__ == "__main__":
    main()
