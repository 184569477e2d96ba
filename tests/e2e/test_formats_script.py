"""The text of `perf script`, whichever fields it has and whatever its threads are called."""

import collections
import random

import pytest

from support.running import run

NAMES = ["plain", "V8 Worker 3", "1234", "12 34", "dead beef", "cafe", "#1", "# note", "a:",
         "x: y:", "[003]", "pool 1/2", "1.5:", "f (g)", "a.c:12", "U", "kworker/0:1", "wörk",
         "fifteen-letters"]
OPTIONAL = ["comm", "pid", "tid", "cpu", "misc", "time", "period", "event", "addr", "dso", "symoff",
            "srcline", "iregs"]


def perf(folder, *arguments):
    return run(["perf", *arguments], cwd=folder, env={"HOME": str(folder)}).stdout


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, compiled):
    """The folder of a perf.data, and the thread and innermost function of each of its samples."""
    home = tmp_path_factory.mktemp("script")
    perf(home, "record", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-c", 1000000, "-g", "-d",
         "--sample-cpu", "--period", "--intr-regs", "-o", "perf.data", "--",
         compiled("formats/named_threads.c", "-O0"), *NAMES)
    lines = perf(home, "script", "-G", "-F", "comm,ip,sym").splitlines()
    samples = [(line.encode()[:16].decode().strip(), line.split()[-1]) for line in lines]
    assert {name for name, function in samples if function == "leaf"} == set(NAMES)
    return home, samples


def check_fields(footfall, recorded, fields, *options):
    home, samples = recorded
    text = perf(home, "script", "--no-inline", "-F", ",".join(fields), *options)
    (footfall.folder / "script").write_text(text)
    report = footfall.json("report", "script")
    assert report["total"] == len(samples)
    assert not any("neither samples nor frames" in note for note in report["caveats"])
    if "period" in fields:
        assert report["total_weight"] == 1000000 * len(samples)
    found = collections.Counter()
    for stack, count in footfall.folded("--by-thread", "script").items():
        if stack[-1] == "leaf":
            assert ("spend" in stack) == ("-G" not in options)
            found[stack[0] if "comm" in fields else ""] += count
    assert found == collections.Counter(name if "comm" in fields else ""
                                        for name, function in samples if function == "leaf")


def field_sets(count):
    chance = random.Random(20)
    yield from ([], ["comm"], OPTIONAL)
    for _ in range(count):
        yield [field for field in OPTIONAL
               if chance.random() < (0.15 if field == "srcline" else 0.5)]


@pytest.mark.parametrize("options", [[], ["-G"]], ids=["chains", "flat"])
@pytest.mark.parametrize("fields", list(field_sets(20)), ids=",".join)
def test_any_fields_give_the_same_samples(footfall, recorded, fields, options):
    check_fields(footfall, recorded, ["ip", "sym", *fields], *options)


def test_fields_without_frames_are_counted_and_explained(footfall, recorded):
    home, samples = recorded
    (footfall.folder / "script").write_text(perf(home, "script", "-F", "comm,tid,time,event"))
    report = footfall.json("report", "script")
    assert report["total"] == len(samples)
    assert any("add ip and sym" in note for note in report["caveats"])


def test_mangled_names_are_demangled(footfall, folder):
    (folder / "a").write_text("app 1 1.0: cycles:\n\t10 _ZN4shop4Cart5totalEv+0x4 (/app)\n"
                              "\t20 _RNvC6ledger3sum+0x8 (/app)\n\t30 start@@GLIBC_2.34 (/c.so)\n")
    assert footfall.folded("a") == {("start", "ledger::sum", "shop::Cart::total()"): 1}
