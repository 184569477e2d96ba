#!/usr/bin/python3
"""How large traces are, and how fast the views read them."""

import statistics
from pathlib import Path

import harness
from harness import FOOTFALL, Usage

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
    options = harness.arguments(__doc__, [*workloads, "listing", "seeking"], repeat=1)
    with harness.scratch() as folder:
        if names := [name for name in workloads if name in options.only]:
            views(names, folder, options.repeat)
        if "listing" in options.only:
            listing(folder, options.repeat)
        if "seeking" in options.only:
            seeking(folder, options.repeat)


if __name__ == "__main__":
    main()
