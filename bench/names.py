"""How fast footfall names addresses, with lines and inlined frames, beside llvm-symbolizer.

Both get the same 100,000 random addresses in a program's code, and their answers are compared.
The ceph part needs ceph-osd and ceph-osd-dbg: installed, or unpacked under $CEPH_ROOT.
"""

import os
import random
import sys
from pathlib import Path

import harness

sys.path.insert(0, str(harness.ROOT / "tests" / "e2e"))
from support import symbolizers  # type: ignore[import]  # noqa: E402

COUNT = 100_000


def random_addresses(program: Path) -> list[int]:
    start, size = symbolizers.text_section(program)
    return random.Random(1).sample(range(start, start + size), COUNT)


def compare(name: str, program: Path, debug_root: Path | None, repeat: int) -> list[object]:
    addresses = random_addresses(program)
    with harness.scratch() as folder:
        listed, ours, theirs = folder / "addresses", folder / "ours", folder / "theirs"
        listed.write_text("".join(f"{address:#x}\n" for address in addresses))
        footfall: list[str | Path] = [harness.FOOTFALL, "symbolize", "--image", program,
                                      "--addresses", listed]
        llvm: list[str | Path] = ["sh", "-c", 'exec "$@" <"$0"', listed, "llvm-symbolizer",
                                  f"--obj={program}"]
        if debug_root:
            footfall += ["--symbols", debug_root]
            llvm += [f"--debug-file-directory={debug_root}"]
        runs = harness.interleave({"footfall": lambda: harness.measure(footfall),
                                   "llvm": lambda: harness.measure(llvm)}, repeat)
        harness.measure([*footfall, "--mangled"], output=ours)
        harness.measure([*llvm, *symbolizers.LLVM_FLAGS], output=theirs)
        differences = symbolizers.differences(
            symbolizers.debug_file(program, debug_root) if debug_root else program,
            symbolizers.parse_footfall(ours.read_text()),
            symbolizers.parse_llvm(theirs.read_text()))
    for difference in differences[:5]:
        print(difference, file=sys.stderr)
    mine, other = runs["footfall"], runs["llvm"]
    return [name, harness.spread(harness.seconds(mine)), harness.spread(harness.seconds(other)),
            harness.spread(harness.ratios(harness.seconds(other), harness.seconds(mine)), 1),
            harness.spread(harness.ratios([run.cpu_seconds for run in other],
                                          [run.cpu_seconds for run in mine]), 1),
            f"{mine[0].peak_mb:.0f}", f"{other[0].peak_mb:.0f}", len(differences)]


def main() -> None:
    options = harness.arguments(__doc__, ["python", "ceph"])
    rows = []
    if "python" in options.only:
        rows.append(compare("python3.11-dbg", Path("/usr/bin/python3.11-dbg").resolve(), None,
                            options.repeat))
    root = Path(os.environ.get("CEPH_ROOT", "/"))
    if "ceph" in options.only and (root / "usr/bin/ceph-osd").exists():
        rows.append(compare("ceph-osd", root / "usr/bin/ceph-osd", root / "usr/lib/debug",
                            options.repeat))
    elif "ceph" in options.only:
        print("ceph-osd is not here, so it is left out", file=sys.stderr)
    harness.print_table(
        f"Naming {COUNT:,} addresses",
        ["Program", "footfall, s", "llvm-symbolizer, s", "Times as fast", "By CPU time",
         "footfall, MB", "llvm-symbolizer, MB", "Answers that differ"], rows)


if __name__ == "__main__":
    main()
