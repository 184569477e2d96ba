"""What the benchmarks share: timing whole commands in turn, and printing tables.

The machine is noisy, so contenders run interleaved, several times, and figures are medians of the
ratios within each round.
"""

import argparse
import contextlib
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[1]
FOOTFALL = Path(os.environ.get("FOOTFALL_BUILD", ROOT / "build")).resolve() / "footfall"
SIX = ("sqlite", "lua", "python", "xz", "cc1", "clang")

Command = Sequence[str | Path]
Result = TypeVar("Result")


@dataclass(frozen=True)
class Usage:
    """What a command took, with all the processes that it waited for."""

    seconds: float
    cpu_seconds: float
    peak_mb: float  # of the largest of those processes


def arguments(description: str | None, parts: Sequence[str], repeat: int = 3) -> argparse.Namespace:
    """Parses --only (into a list of `parts`) and --repeat."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", type=lambda text: text.split(","), default=list(parts),
                        help="some of: " + ",".join(parts))
    parser.add_argument("--repeat", type=int, default=repeat)
    options = parser.parse_args()
    if unknown := set(options.only) - set(parts):
        parser.error(f"there is no part {', '.join(sorted(unknown))}")
    return options


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="footfall-bench-") as name:
        yield Path(name)


def children_of(pid: int) -> list[int]:
    """Those of its first thread. `footfall record` has one, which is the recorder."""
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def run_parts(description: str | None, parts: Mapping[str, Callable[[Path, int], None]]) -> None:
    """Calls each part that --only names, with a scratch folder and --repeat."""
    options = arguments(description, list(parts))
    with scratch() as folder:
        for name in options.only:
            parts[name](folder, options.repeat)


def workload(name: str, *prefix: str | Path, scale: int = 100) -> list[str | Path]:
    """The command that runs a workload under a tool. Its first run also makes its input."""
    return ["env", f"SCALE={scale}", ROOT / "bench" / "workloads" / f"{name}.sh", *prefix]


def measure(command: Command, cwd: Path | None = None, output: Path | None = None,
            env: Mapping[str, str] | None = None, timeout: float = 600) -> Usage:
    """Runs a command, which must succeed. Standard output goes to `output`, or nowhere."""
    with open(output or os.devnull, "wb") as sink, tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=cwd, stdin=subprocess.DEVNULL, stdout=sink,
                                   stderr=errors, start_new_session=True,
                                   env={**os.environ, "DEBUGINFOD_URLS": "", **(env or {})})
        limit = threading.Timer(timeout, os.killpg, (process.pid, signal.SIGKILL))
        limit.daemon = True
        limit.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        limit.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            sys.exit(f"{' '.join(map(str, command))} exited {process.returncode}:\n"
                     + errors.read().decode(errors="replace")[-2000:])
    return Usage(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def without_debug_files(part: str, repeat: int) -> bool:
    """Runs a part of this benchmark where no debug files are installed, unless that is so here."""
    folder = Path("/usr/lib/debug")
    if not any(folder.glob("*")):
        return False
    subprocess.run(["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else []),
                    "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', folder,
                    sys.executable, sys.argv[0], "--only", part, f"--repeat={repeat}"], check=True)
    return True


def footfall_json(view: str, *words: str | Path) -> Any:
    return json.loads(subprocess.check_output([FOOTFALL, view, "--json", *words]))


def interleave(contenders: Mapping[str, Callable[[], Result]],
               repeat: int) -> dict[str, list[Result]]:
    """Calls each contender once a round, starting each round with the next one."""
    names = list(contenders)
    results: dict[str, list[Result]] = {name: [] for name in names}
    for turn in range(repeat):
        for name in names[turn % len(names):] + names[:turn % len(names)]:
            results[name].append(contenders[name]())
    return results


def race(commands: Mapping[str, Command], repeat: int,
         cwd: Path | None = None) -> dict[str, list[Usage]]:
    def runner(command: Command) -> Callable[[], Usage]:
        return lambda: measure(command, cwd)

    return interleave({name: runner(command) for name, command in commands.items()}, repeat)


def seconds(runs: Sequence[Usage]) -> list[float]:
    return [run.seconds for run in runs]


def ratios(values: Sequence[float], baseline: Sequence[float]) -> list[float]:
    return [value / base for value, base in zip(values, baseline, strict=True)]


def spread(values: Sequence[float], digits: int = 2) -> str:
    """The median, then the least and the greatest: "1.52 (1.48-1.61)"."""
    median = f"{statistics.median(values):.{digits}f}"
    if len(values) == 1:
        return median
    return f"{median} ({min(values):.{digits}f}-{max(values):.{digits}f})"


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """In Markdown, as docs/performance.md has it."""
    print(f"\n{title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |")
    sys.stdout.flush()
