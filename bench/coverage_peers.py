"""Holds coverage against each language's own instrumentation, on a project that is at hand.

    coverage_peers.py c FOLDER 'BUILD' 'RUN' FILE...   BUILD is given $CC, $CXX and $FLAGS
    coverage_peers.py go PACKAGE_FOLDER
    coverage_peers.py rust CRATE_FOLDER                needs the llvm-cov of rustc's own LLVM

Without arguments it takes a package of Go's library. The truth is always an unoptimised,
instrumented build. docs/source.md has the table that it prints.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator

from harness import FOOTFALL, print_table, scratch

Place = tuple[str, int]


@dataclass
class Coverage:
    lines: dict[Place, bool] = field(default_factory=dict)
    functions: dict[Place, bool] = field(default_factory=dict)  # by first line
    total: float | None = None  # where the tool counts something other than lines
    undecided: int = 0

    def within(self, paths: list[Path]) -> "Coverage":
        def keep(places: dict[Place, bool]) -> dict[Place, bool]:
            return {place: ran for place, ran in places.items()
                    if any(Path(place[0]).is_relative_to(path) for path in paths)}
        return Coverage(keep(self.lines), keep(self.functions))

    def percent(self) -> float:
        return self.total or 100 * sum(self.lines.values()) / len(self.lines)


def add(places: dict[Place, bool], path: str | Path, line: int, ran: bool) -> None:
    place = (os.path.realpath(path), line)
    places[place] = places.get(place, False) or ran


def shell(command: str, folder: Path, **variables: str) -> str:
    return subprocess.run(command, shell=True, cwd=folder, env={**os.environ, **variables},
                          check=True, stdout=subprocess.PIPE, text=True, errors="replace").stdout


def ours(command: str, folder: Path, options: str = "") -> Coverage:
    shell(command.replace("RECORD", f"{FOOTFALL} record -q --trace --counts --"), folder)
    result = Coverage()
    for file in json.loads(shell(f"{FOOTFALL} coverage --json {options}", folder))["files"]:
        result.undecided += len(file["undecided_lines"])
        for row in file["line_counts"]:
            add(result.lines, file["path"], row["line"], row["count"] > 0)
        for row in file["function_counts"]:
            add(result.functions, file["path"], row["line"], row["calls"] > 0)
    return result


def with_gcov(folder: Path, build: str, run: str, *names: str) -> Iterator[tuple[str, Coverage]]:
    shell(f"{build} && {run}", folder, CC="gcc", CXX="g++", FLAGS="-g -O0 --coverage")
    truth = Coverage()
    for report in shell("gcov -jt $(find . -name '*.gcno') 2>/dev/null", folder).splitlines():
        for file in json.loads(report)["files"]:
            path = folder / file["file"]
            for row in file["lines"]:
                add(truth.lines, path, row["line_number"], row["count"] > 0)
            for row in file["functions"]:
                add(truth.functions, path, row["start_line"], row["execution_count"] > 0)
    yield "gcov", truth.within([folder / name for name in names])
    for c, cxx in [("gcc", "g++"), ("clang", "clang++")]:
        for level in ["-O0", "-O2"]:
            shell(build, folder, CC=c, CXX=cxx, FLAGS=f"-g {level}")
            yield f"{c} {level}", ours(f"RECORD sh -c {shlex.quote(run)}", folder,
                                       " ".join(f"--include {name}" for name in names))


def with_go(folder: Path) -> Iterator[tuple[str, Coverage]]:
    if not (folder / "go.mod").exists():
        (folder / "go.mod").write_text("module example.org/package\ngo 1.19\n")
    shell("go test -vet=off -coverprofile=cover.out", folder)
    truth = Coverage()
    blocks = re.findall(r"([^/\n]+):(\d+)\.(\d+),(\d+)\.\d+ (\d+) (\d+)\n",
                        (folder / "cover.out").read_text())
    for name, first, column, last, _, count in blocks:
        text = (folder / name).read_bytes().splitlines()
        for line in range(int(first), int(last) + 1):
            code = text[line - 1][int(column) - 1 if line == int(first) else 0:]
            if code.split(b"//")[0].strip(b"{} \t") or text[line - 1].startswith(b"func"):
                add(truth.lines, folder / name, line, count != "0")
    for name, line, share in re.findall(r"([^/\n]+):(\d+):.*\t([\d.]+)%",
                                        shell("go tool cover -func=cover.out", folder)):
        add(truth.functions, folder / name, int(line), float(share) > 0)
    truth.total = (100 * sum(int(block[4]) for block in blocks if block[5] != "0") /
                   sum(int(block[4]) for block in blocks))
    yield "go test -cover", truth
    for name, flags in [("-N -l", "-gcflags='-N -l' -ldflags='-s=false -w=false'"),
                        ("-N -l, no DWARF", "-gcflags='-N -l'"), ("optimised", "")]:
        yield name, ours(f"go test -vet=off {flags} -exec 'RECORD'", folder)


def with_rust(folder: Path) -> Iterator[tuple[str, Coverage]]:
    def build(flags: str) -> list[str]:
        rows = shell("cargo test --offline --no-run --tests --message-format json 2>/dev/null",
                     folder, RUSTFLAGS=flags).splitlines()
        return [row["executable"] for row in map(json.loads, rows) if row.get("executable")]

    programs = build("-C instrument-coverage")
    shell(" && ".join(programs) + " && llvm-profdata merge *.profraw -o all.profdata",
          folder, LLVM_PROFILE_FILE="%p.profraw")
    truth, path = Coverage(), ""
    starts: dict[str, int] = {}
    for row in shell("llvm-cov export -format=lcov -instr-profile all.profdata " +
                     " -object ".join(programs), folder).splitlines():
        kind, _, value = row.partition(":")
        first, _, second = value.partition(",")
        path = value if kind == "SF" else path
        if kind == "DA":
            add(truth.lines, folder / path, int(first), second != "0")
        elif kind == "FN":
            starts[second] = int(first)
        elif kind == "FNDA":
            add(truth.functions, folder / path, starts[second], first != "0")
    yield "-C instrument-coverage", truth.within([folder / "src"])
    for name, flags in [("unoptimised", ""), ("optimised", "-C opt-level=3")]:
        yield name, ours(f"RECORD sh -c '{' && '.join(build(flags))}'", folder, "--include src")


def compare(truth: Coverage, result: Coverage, verbose: bool) -> list[str]:
    shared = truth.lines.keys() & result.lines.keys()
    wrong = sorted(place for place in shared if truth.lines[place] != result.lines[place])
    ran = [{place for place, ran in side.functions.items() if ran} for side in (truth, result)]
    wrong_functions = sorted(ran[0] ^ ran[1])
    for path, line in wrong + wrong_functions if verbose else []:
        text = Path(path).read_text(errors="replace").splitlines()[line - 1].strip()
        print({True: "run", False: "not run", None: "absent"}[result.lines.get((path, line))],
              "function" * ((path, line) in wrong_functions), f"{Path(path).name}:{line}", text)
    if verbose:
        print()
    falsely_run = sum(result.lines[place] for place in wrong)
    return [f"{len(ran[0] & ran[1])} of {len(ran[0])}", str(len(ran[1] - ran[0])), str(len(shared)),
            str(falsely_run), str(len(wrong) - falsely_run), str(result.undecided),
            f"{result.percent():.1f}%", f"{truth.percent():.1f}%"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-v", "--verbose", action="store_true", help="list the lines that differ")
    parser.add_argument("language", choices=["c", "go", "rust"], nargs="?", default="go")
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("rest", nargs="*")
    options = parser.parse_args()
    if not options.folder:
        options.folder = Path(shell("go env GOROOT", Path()).strip()) / "src/encoding/csv"
    with scratch() as temporary:
        folder = Path(shutil.copytree(options.folder, temporary / "project"))
        results = (with_gcov(folder, *options.rest) if options.language == "c" else
                   with_go(folder) if options.language == "go" else with_rust(folder))
        peer, truth = next(results)
        print_table(f"{options.folder.name} beside {peer}",
                    ["Build", "Functions run", "Others", "Lines in both", "Falsely run",
                     "Falsely not run", "Undecided", "Total", "The peer's"],
                    [[name, *compare(truth, result, options.verbose)] for name, result in results])


if __name__ == "__main__":
    main()
