#!/usr/bin/python3
"""How large traces are, and how fast the views read them."""

import statistics
import sys
from pathlib import Path

import harness
from harness import FOOTFALL, Usage

sys.path.insert(0, str(harness.ROOT / "tests" / "e2e"))
from support import chunks  # type: ignore[import]  # noqa: E402

LONG_SCALES = {"python": 3500, "lua": 4000, "sqlite": 1000, "cc1": 1000}  # for 30 to 60 s each
SCATTER_JUMPS = 800_000_000  # a trace of about 1 GB
SCATTER_TARGETS = 200


def record(name: str, path: Path, *options: str, scale: int = 100) -> list[str | Path]:
    return harness.workload(name, FOOTFALL, "record", "--trace", "-q", *options, "-o", path, "--",
                            scale=scale)


def megabytes(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:.2f}"


def peak(runs: list[Usage]) -> str:
    return f"{max(run.peak_mb for run in runs):.0f}"


def views(names: list[str], folder: Path, repeat: int) -> None:
    rows = []
    path, counts = folder / "path.rec", folder / "counts.rec"
    for name in names:
        harness.measure(record(name, counts, "--counts"))
        recordings, reports = [], []
        for _ in range(repeat):
            recordings.append(harness.measure(record(name, path)))
            reports.append(harness.measure([FOOTFALL, "report", path]))
        tree = harness.measure([FOOTFALL, "tree", path])
        rows.append([name, f"{harness.footfall_json('info', path)['branches'] / 1e6:.0f}",
                     megabytes(path), megabytes(counts),
                     harness.spread(harness.ratios(harness.seconds(reports),
                                                   harness.seconds(recordings))),
                     peak(reports),
                     f"{tree.seconds / statistics.median(harness.seconds(recordings)):.2f}",
                     peak([tree])])
    harness.print_table("Trace sizes, and views as a ratio to the time of recording",
                        ["workload", "million branches", "MB", "MB with --counts", "report",
                         "report, peak MB", "tree", "tree, peak MB"], rows)


def long_traces(folder: Path, repeat: int) -> None:
    rows = []
    path, bare = folder / "long.rec", folder / "bare.rec"
    for name, scale in LONG_SCALES.items():
        recording = harness.measure(record(name, path, scale=scale), timeout=1800)
        totals = chunks.copy_without_totals(path, bare)
        row = [name, f"{recording.seconds:.0f}", megabytes(path), f"{totals / 1e6:.2f}"]
        for view in (["report"], ["export", "-f", "html"]):
            runs = harness.race({"totals": [FOOTFALL, *view, path],
                                 "path": [FOOTFALL, *view, bare]}, repeat)
            times = harness.seconds(runs["totals"])
            row += [harness.spread(times, 1),
                    harness.spread(harness.ratios(harness.seconds(runs["path"]), times), 1)]
        rows.append(row)
    harness.print_table("Long traces, beside copies without their stored totals",
                        ["workload", "seconds traced", "MB", "of which totals", "report, s",
                         "times faster", "the page, s", "times faster"], rows)


def listing(folder: Path, repeat: int) -> None:
    path = folder / "listing.rec"
    harness.measure(record("sqlite", path, scale=10))
    info = harness.footfall_json("info", path)
    runs = harness.race({view: [FOOTFALL, view, path] for view in ("branches", "steps")}, repeat)
    harness.print_table("Listing a trace of sqlite to /dev/null",
                        ["view", "million lines a second"],
                        [[view, harness.spread([info[key] / run.seconds / 1e6
                                                for run in runs[view]], 0)]
                         for view, key in (("branches", "branches"), ("steps", "instructions"))])


def scatter_program(folder: Path) -> Path:
    """Jumps that nothing predicts, so that each adds over a byte to a trace."""
    labels = range(SCATTER_TARGETS)
    source = folder / "scatter.c"
    source.write_text(
        "int main(void) {\n"
        f"    static void *targets[] = {{{', '.join(f'&&t{label}' for label in labels)}}};\n"
        f"    unsigned long x = 1, left = {SCATTER_JUMPS};\n"
        + "".join(f't{label}: __asm__ volatile("# {label}"); goto next;\n' for label in labels)
        + "next: x = x * 6364136223846793005 + 1;\n"
        f"    if (left--) goto *targets[(x >> 32) % {SCATTER_TARGETS}];\n"
        "}\n")
    harness.measure(["gcc", "-O1", source, "-o", folder / "scatter"])
    return folder / "scatter"


def seeking(folder: Path, repeat: int) -> None:
    path = folder / "long.rec"
    harness.measure([FOOTFALL, "record", "--trace", "-q", "-o", path, scatter_program(folder)],
                    timeout=1800)
    middle = harness.footfall_json("info", path)["duration_s"] / 2
    moment = f"{middle:.3f}-{middle + 0.01:.3f}"
    runs = harness.race({"branches --tail 100": [FOOTFALL, "branches", "--tail", "100", path],
                         "branches --time, 10 ms": [FOOTFALL, "branches", "--time", moment, path],
                         "report --time, 10 ms": [FOOTFALL, "report", "--time", moment, path]},
                        repeat)
    harness.print_table(f"Seeking in a trace of {megabytes(path)} MB", ["view", "seconds"],
                        [[view, harness.spread(harness.seconds(times))]
                         for view, times in runs.items()])


def main() -> None:
    workloads = [*harness.SIX, "loop"]
    options = harness.arguments(__doc__, [*workloads, "long", "listing", "seeking"], repeat=1)
    with harness.scratch() as folder:
        if names := [name for name in workloads if name in options.only]:
            views(names, folder, options.repeat)
        if "long" in options.only:
            long_traces(folder, options.repeat)
        if "listing" in options.only:
            listing(folder, options.repeat)
        if "seeking" in options.only:
            seeking(folder, options.repeat)


if __name__ == "__main__":
    main()
