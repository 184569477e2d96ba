"""coverage, against known counts and against gcov, and its exports against their readers."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.coverage import calls, files, line_counts
from support.marked_source import marks
from support.running import PROGRAMS, ROOT, run

GRADES = marks("source/grades.c")
BUILDS = [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O0"), ("clang", "-O2")]


@pytest.fixture
def grades(compiled):
    return compiled("source/grades.c")


@pytest.mark.parametrize("compiler, level", BUILDS)
def test_known_counts(footfall, compiled, compiler, level):
    program = compiled("source/grades.c", level, "-w", compiler=compiler)
    footfall("record", "--trace", "--counts", program, "50")
    covered = files(footfall.json("coverage"))
    assert set(covered) == {"grades.c", "clamp.h"}
    counts = line_counts(covered["grades.c"])
    assert [counts[GRADES[mark]] for mark in ["fail", "pass", "appeal"]] == [30, 20, 0]
    assert not counts.get(GRADES["honours"])
    clamped = marks("source/clamp.h")["clamped"]
    if level == "-O0":
        assert line_counts(covered["clamp.h"])[clamped] == 20
    else:  # its test was worked out in advance, and left no branch to show which way it went
        assert clamped in covered["clamp.h"]["undecided_lines"]
    assert calls(covered["grades.c"]) == {"grade": 50, "appeal": 0, "main": 1}
    assert calls(covered["clamp.h"]) == {"clamp": 20}
    assert [sorted([row["taken"], row["not_taken"]]) for row in covered["grades.c"]["branch_counts"]
            if row["line"] == GRADES["grade"]] == [[20, 30]]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_each_instance_of_a_template_is_a_function(footfall, compiled, level):
    footfall("record", "--trace", compiled("source/shapes.cc", level))
    covered = files(footfall.json("coverage"))
    assert set(covered) == {"shapes.cc"}
    instances = {re.search(r"<(\w+)>", name)[1]: count
                 for name, count in calls(covered["shapes.cc"]).items() if "add_all" in name}
    assert instances == {"int": 1, "double": 0}
    lines, shapes = line_counts(covered["shapes.cc"]), marks("source/shapes.cc")
    assert (lines[shapes["add"]], lines[shapes["never"]]) == (7, 0)
    assert "stl_vector.h" in files(footfall.json("coverage", "--include", "*/c++/*"))


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_each_lambda_is_a_function(footfall, compiled, compiler):
    footfall("record", "--trace", "--counts", compiled("source/lambdas.cc", compiler=compiler))
    file, at = files(footfall.json("coverage"))["lambdas.cc"], marks("source/lambdas.cc")
    by_line = {row["line"]: row["calls"] for row in file["function_counts"]}
    assert (by_line[at["called"] - 1], by_line[at["uncalled"] - 1]) == (3, 0)
    assert line_counts(file)[at["never"]] == 0


def test_a_header_adds_up_over_the_files_that_use_it(footfall, compiled):
    program = compiled("source/header/main.c", PROGRAMS / "source/header/small.c")
    footfall("record", "--trace", "--counts", program)
    header = files(footfall.json("coverage"))["limit.h"]
    assert calls(header) == {"limit": 2}
    assert [(row["true"], row["false"]) for row in header["branch_counts"]] == [(1, 1)]


def test_minus_shows_what_only_one_run_did(footfall, grades):
    for count in ["10", "50", "103"]:
        footfall("record", "--trace", "--counts", "-o", f"{count}.rec", grades, count)
    only = files(footfall.json("coverage", "--minus", "10.rec", "--minus", "50.rec", "103.rec"))
    assert {name: line_counts(file) for name, file in only.items()} == \
        {"grades.c": {GRADES["honours"]: 3}}
    only = files(footfall.json("coverage", "--minus", "10.rec", "50.rec"))
    assert calls(only["clamp.h"]) == {"clamp": 20}
    text = footfall("coverage", "--minus", "10.rec", "50.rec").stdout
    assert re.search(r" 20 +\d+ +passes \+=", text)
    assert "nothing ran here" in footfall("coverage", "--minus", "103.rec", "10.rec").stdout
    footfall("coverage", "--minus", "10.rec", "--fail-under", "5", "50.rec", status=2)


def test_processes_recordings_and_binaries_merge(footfall, compiled, grades):
    footfall("record", "--trace", "--counts", "-o", "a.rec",
             "sh", "-c", f"{grades} 10; {grades} 40")
    footfall("record", "--trace", "-o", "b.rec", compiled("source/grades.c", "-no-pie"), "110")
    assert calls(files(footfall.json("coverage", "a.rec"))["grades.c"])["grade"] == 50
    merged = files(footfall.json("coverage", "a.rec", "b.rec"))["grades.c"]
    assert calls(merged) == {"grade": 160, "appeal": 1, "main": 3}
    assert merged["lines"]["run"] == merged["lines"]["total"]
    assert merged["branches"] == {"run": 9, "total": 10}


def test_source_filters_and_the_gate(footfall, grades):
    footfall("record", "--trace", "--counts", grades, "50")
    text = footfall("coverage", "--source").stdout
    assert re.search(r"\n +50 +\d+ +if \(score < 30\).*\[true 30, false 20\]\n +30 ", text)
    assert re.search(r"\n +##### +\d+ +honours\+\+", text)
    assert set(files(footfall.json("coverage", "--exclude", "*.h"))) == {"grades.c"}
    assert set(files(footfall.json("coverage", "--include", "source/clamp.h"))) == {"clamp.h"}
    assert footfall.json("coverage")["lines"] == {"run": 18, "total": 24}
    footfall("coverage", "--fail-under", "75")
    assert "under 75.1%" in footfall("coverage", "--fail-under", "75.1", status=3).stderr
    assert "--include nothing matches no source file" in \
        footfall("coverage", "--fail-under", "1", "--include", "nothing", status=1).stderr


def test_without_debug_information(footfall, compiled):
    program = compiled("source/grades.c", "-s")
    results = []
    for count in ["50", "110"]:
        footfall("record", "--trace", "--counts", program, count)
        (module,) = footfall.json("coverage")["modules"]
        assert module["path"] == str(program)
        results.append(module)
    few, many = results
    assert many["functions"] == {**few["functions"], "run": few["functions"]["run"] + 1}
    assert few["instructions"]["run"] < many["instructions"]["run"] < many["instructions"]["total"]


def test_samples_are_refused_with_the_remedy(footfall):
    footfall("record", "true")
    assert "record --trace --counts" in footfall("coverage", status=1).stderr


def test_exports(footfall, folder, grades):
    for name, count in [("a.rec", "20"), ("b.rec", "50")]:
        footfall("record", "--trace", "--counts", "-o", name, grades, count)
    coverage = footfall.json("coverage", "a.rec", "b.rec")
    footfall("export", "-o", "c.info", "a.rec", "b.rec")
    summary = run(["genhtml", "--branch-coverage", "-o", "html", "c.info"], cwd=folder)
    assert summary.stderr == ""
    for kind in ["lines", "functions", "branches"]:
        assert "({run} of {total} {kind})".format(kind=kind, **coverage[kind]) in summary.stdout

    root = ElementTree.fromstring(footfall("export", "-f", "cobertura", "a.rec", "b.rec").stdout)
    assert int(root.get("lines-covered")) == coverage["lines"]["run"]
    source = root.find("packages/package/classes/class[@filename='grades.c']")
    assert (Path(root.findtext("sources/source")) / source.get("filename")).exists()
    line = source.find(f"lines/line[@number='{GRADES['grade']}']")
    assert (line.get("hits"), line.get("condition-coverage")) == ("70", "100% (2/2)")


def test_lcov_2_finds_nothing_inconsistent(footfall, compiled):
    """Its rules, which Debian's lcov 1.16 does not apply."""
    footfall("record", "--trace", "--counts", compiled("source/cleanups.cc"))
    text = footfall("export", "-f", "lcov").stdout
    hits = dict(re.findall(r"^DA:(\d+),(\d+)", text, re.M))
    starts = re.findall(r"^FN:(\d+),", text, re.M)
    branches = re.findall(r"^BRDA:(\d+),.*,(.+)", text, re.M)
    assert len(starts) >= 3 and set(starts) <= hits.keys()
    went = {line for line, taken in branches if taken not in "-0"}
    assert went and went == {line for line, _ in branches if hits[line] != "0"}


def test_cobertura_tells_overloads_apart(footfall, compiled):
    footfall("record", "--trace", "--counts", compiled("source/scale.cc"))
    root = ElementTree.fromstring(footfall("export", "-f", "cobertura").stdout)
    assert len({(method.get("name"), method.get("signature"))
                for method in root.iter("method")}) == 3


def test_gcov_agrees_on_footfalls_own_base_library(footfall, folder):
    """docs/source.md lists how they can differ."""
    sources = [*(ROOT / "src/base").glob("*.c"), ROOT / "src/binary/source/source_file.c",
               ROOT / "tests/unit/base_test.c"]
    build = ["gcc", "-g", "-O0", "-D_GNU_SOURCE", f"-I{ROOT}/src", *sources,
             "-lcmocka", "-lmd", "-lm"]
    run([*build, "--coverage", "-o", "counted"], cwd=folder)
    run([*build, "-o", "plain"], cwd=folder)
    run(["./counted"], cwd=folder)
    footfall("record", "--trace", "--counts", "./plain")
    ours = {file["path"]: file for file in footfall.json("coverage")["files"]}

    compared = 0
    for output in run(["gcov", "-jt", *folder.glob("*.gcda")], cwd=folder).stdout.splitlines():
        for theirs in json.loads(output)["files"]:
            if not re.search(r"src/base/\w+\.c$", theirs["file"]):
                continue
            file = ours[theirs["file"]]
            assert calls(file) == {row["name"]: row["execution_count"]
                                   for row in theirs["functions"]}
            counts = line_counts(file)
            text = Path(theirs["file"]).read_text().splitlines()
            ran = {row["line_number"]: row["count"] > 0 for row in theirs["lines"]}
            for line in ran.keys() & counts.keys():
                assert ran[line] == (counts[line] > 0), (theirs["file"], line)
                compared += 1
            heads = {row["start_line"] for row in theirs["functions"]}
            assert {text[line - 1].strip() for line in ran.keys() - counts.keys() - heads} <= \
                {"va_end(arguments);"}  # which is no instruction at all
            assert {text[line - 1].strip() for line in counts.keys() - ran.keys()} <= {"{", "}"}
    assert compared > 400
