"""diff: exact between traces, honest about noise between samples, and where two paths part."""

import re
import shutil

import pytest

from support.marked_source import marks
from support.running import started

GRADES = marks("source/grades.c")


def rows(diff):
    return {row["name"]: row for row in diff["rows"]}


@pytest.fixture
def traced(footfall, compiled):
    def trace(name, count, *flags):
        footfall("record", "--trace", "--start", "main", "-o", name,
                 compiled("source/grades.c", *flags), count)
        return name

    return trace


def test_traces_differ_exactly_across_rebuilds(footfall, traced):
    old, new = traced("old.rec", "10"), traced("new.rec", "20", "-Wl,-Ttext-segment=0x700000")
    before, after = ({row["name"]: row["self"] for row in footfall.json("report", name)["rows"]}
                     for name in [old, new])
    diff = footfall.json("diff", old, new)
    grade = rows(diff)["grade"]
    assert diff["exact"] and (grade["old_calls"], grade["new_calls"]) == (10, 20)
    assert grade["self"]["change"] == after["grade"] - before["grade"] == before["grade"]
    assert sum(row["self"]["change"] for row in diff["rows"]) == diff["total"]["change"]

    growth = diff["total"]["change_percent"]
    footfall("diff", "--fail-above", growth + 0.001, old, new)
    assert "grew" in footfall("diff", "--fail-above", growth - 0.001, old, new, status=3).stderr
    footfall("diff", "--fail-above", "0", new, old)


def test_the_same_run_twice_is_no_change(footfall, traced):
    old, new = traced("old.rec", "50"), traced("new.rec", "50")
    assert "No function changed" in footfall("diff", "--fail-above", "0", old, new).stdout
    assert footfall.json("diff", "--path", old, new)["own_code"]["parted"] is False


def test_noise_is_marked(footfall, folder):
    (folder / "old.folded").write_text("main;same 1000\nmain;slow.part.0 100\nmain;gone 50\n")
    (folder / "new.folded").write_text("main;same 1040\nmain;slow 200\n")
    changes = rows(footfall.json("diff", "-o", "d.svg", "old.folded", "new.folded"))
    assert {name: (row["self"]["change"], row["self"]["within_noise"])
            for name, row in changes.items() if name != "main"} == \
        {"slow": (100, False), "gone": (-50, False), "same": (40, True)}
    assert re.search(r"noise .* same\n", footfall("diff", "old.folded", "new.folded").stdout)
    colours = dict(re.findall(r"<title>(\w+) \(.*?fill=\"(hsl\(\d+|#\w+)",
                              (folder / "d.svg").read_text()))
    assert (colours["slow"], colours["same"]) == ("hsl(5", "#ddd")


def test_samples_at_different_rates_compare_as_time(footfall, compiled):
    spin = compiled("source/spin.c", "-O2")
    footfall("record", "-e", "cpu-clock", "-F", "2000", "-o", "old.rec", spin, "100", "50")
    footfall("record", "-e", "cpu-clock", "-F", "500", "-o", "new.rec", spin, "100", "300")
    diff = footfall.json("diff", "--no-inline", "old.rec", "new.rec")
    assert diff["unit"] == "nanoseconds"
    assert diff["rows"][0]["name"] == "varying" and not diff["rows"][0]["self"]["within_noise"]
    before, after = (footfall.json("report", "--focus", "^steady$", name)["total_weight"]
                     for name in ("old.rec", "new.rec"))
    assert before > 0 and after > 0
    if before == after:  # a function that has not changed at all has no row
        assert "steady" not in rows(diff) or rows(diff)["steady"]["self"]["within_noise"]
    else:
        assert rows(diff)["steady"]["self"]["within_noise"]


def test_where_paths_part(footfall, traced):
    old, new = traced("old.rec", "102"), traced("new.rec", "103")
    parting = footfall.json("diff", "--path", old, new)
    assert parting["parted"] and parting["old"]["taken"] != parting["new"]["taken"]
    assert parting["new"]["from"]["line"] == GRADES["call"] - 1
    assert (parting["old"]["to"]["line"], parting["new"]["to"]["line"]) == \
        (GRADES["decide"], GRADES["call"])
    assert [frame["function"] for frame in parting["new"]["stack"]][0] == "main"
    assert "| if (honours > 5)" in footfall("diff", "--path", old, new).stdout
    assert "never enters a function named appeal" in \
        footfall("diff", "--path", "--start", "appeal", old, new, status=1).stderr


def test_a_parting_in_a_library_also_shows_the_programs_own(footfall, traced):
    parting = footfall.json("diff", "--path", traced("old.rec", "9"), traced("new.rec", "10"))
    assert "libc" in parting["new"]["from"]["module"]
    assert "main" in [frame["function"] for frame in parting["new"]["stack"]]
    assert parting["own_code"]["new"]["from"]["function"] == "main"


def test_unlike_recordings_are_refused(footfall, traced):
    footfall("record", "-o", "samples.rec", "true")
    assert "same mode" in footfall("diff", "samples.rec", traced("t.rec", "1"), status=1).stderr


def test_a_parting_names_the_inlined_function(footfall, compiled):
    lines, program = marks("diff/inlined.c"), compiled("diff/inlined.c", "-O2")
    footfall("record", "--trace", program, 1)
    footfall("record", "--trace", program, 1, 2)
    new = footfall.json("diff", "--path")["new"]
    assert (new["from"]["function"], new["from"]["inlined"], new["from"]["line"]) == \
        ("check_range", True, lines["decide"])
    assert [(frame["function"], frame["line"]) for frame in new["stack"][:2]] == \
        [("check_range", lines["decide"]), ("main", lines["call"])]
    assert re.search(rf"check_range \(inlined\).*inlined.c:{lines['decide']}",
                     footfall("diff", "--path").stdout)


def test_without_files_the_last_two_recordings_are_compared(footfall, traced):
    traced("footfall.rec", "10")
    assert "record twice" in footfall("diff", status=1).stderr
    traced("footfall.rec", "20")
    assert footfall.json("diff") == footfall.json("diff", "footfall.rec.old", "footfall.rec")
    assert rows(footfall.json("diff"))["grade"]["new_calls"] == 20


def test_rows_can_be_sorted_by_total(footfall, folder):
    (folder / "old.folded").write_text("main;outer;a 10\nmain;outer;b 10\nmain;c 50\n")
    (folder / "new.folded").write_text("main;outer;a 40\nmain;outer;b 30\nmain;c 10\n")
    for order, names in ("self", "c a b outer main"), ("total", "outer c a b main"):
        assert list(rows(footfall.json("diff", "--sort", order, "old.folded", "new.folded"))) == \
            names.split()


def test_stretches_of_a_run_compare_by_rate_and_whole_runs_by_total(footfall, compiled):
    with started(["sleep", "600"]) as target:
        for seconds in 0.5, 1:
            footfall("record", "--wall", "-p", target.pid, "-d", seconds)
    diff = footfall.json("diff")
    assert diff["compared_by"] == "rate" and abs(diff["total"]["change_percent"]) < 15
    assert diff["total"]["new_count"] > 1.5 * diff["total"]["old_count"]
    assert "compared by rate" in footfall("diff", "--fail-above", 15).stdout
    for milliseconds in 100, 200:
        footfall("record", "-e", "cpu-clock", compiled("source/spin.c", "-O2"), milliseconds, 0)
    assert footfall.json("diff")["total"]["change_percent"] > 60
    assert "compared by total" in footfall("diff").stdout


def test_one_name_in_two_programs_stays_apart(footfall, folder, compiled):
    for name, rounds in ("short", 10), ("long", 1000):
        shutil.copy(compiled("diff/rows.c", f"-DROUNDS={rounds}"), folder / name)
    for script in "./short; ./short; ./long", "./short; ./long; ./long":
        footfall("record", "--trace", "--counts", "sh", "-c", script)
    assert {row["module"]: row["self"]["change_percent"] for row in footfall.json("diff")["rows"]
            if row["name"] == "checksum"} == {"short": -50, "long": 100}
    assert "checksum in long" in footfall("diff").stdout


def test_a_function_is_found_again_in_a_renamed_and_optimised_build(footfall, folder, compiled):
    for name, level in ("rows-1", "-O0"), ("rows-2", "-O2"):
        footfall("record", "--trace", shutil.copy(compiled("diff/rows.c", level), folder / name))
    calls = [(row["old_calls"], row["new_calls"]) for row in footfall.json("diff")["rows"]
             if row["name"] == "checksum"]
    assert calls == [(100, 100)]


@pytest.mark.parametrize("options", [[], ["--path"]])
def test_a_crash_is_said_first(footfall, compiled, options):
    footfall("record", "--trace", compiled("diff/rows.c"))
    footfall("record", "--trace", compiled("diff/rows.c"), "crash", status=139)
    assert "SIGSEGV" in footfall("diff", *options).stdout.splitlines()[0]
    diff = footfall.json("diff", *options)
    assert diff["new_run"]["crashes"] and not diff["old_run"].get("crashes")
