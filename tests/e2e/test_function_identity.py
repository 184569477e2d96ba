"""What counts as one function, and what views call it. The traces make every number exact."""

import os
import re

import pytest

from support.running import PROGRAMS, run

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="tracing needs x86-64")


def labels(footfall, *options):
    """The names in the table of `report`, in order."""
    return re.findall(r"^ +\S+% +\S+% +[\d,]+ +[\d,]+ +\S+ +(.*)$",
                      footfall("report", *options).stdout, re.M)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_functions_of_one_name_are_apart_and_copies_are_one(footfall, compiled, compiler):
    footfall("record", "--trace", compiled("views/shapes.cc", "-O1", compiler=compiler))
    rows = footfall.json("report")["rows"]

    def rounds(pattern):
        found = [row["self"] for row in rows
                 if re.search(pattern, row["name"]) and row.get("file", "").endswith("shapes.cc")]
        return sorted(round(count / unit) for count in found if count > unit / 2)

    unit = next(row["self"] for row in rows if "Parser::run" in row["name"])
    assert rounds(r"\brun\b") == [1, 2]
    assert rounds(r"Both::work") == [3]
    assert rounds(r"overloaded") == [4, 5]
    assert rounds(r"^main\b.*operator\(\)") == [6, 7]
    assert len(rounds(r"crunch")) == 2

    short = labels(footfall)
    own = [label for label in short if re.search(r"\b(run|overloaded|crunch)\b|^main", label)]
    assert len(own) == len(set(own)) >= 9 and max(map(len, own)) < 60
    crunching = [label for label in own if "crunch" in label]
    assert {"Apple" in label for label in crunching} == {True, False}
    assert not any("basic_string" in label for label in crunching)
    assert sum("basic_string" in label and "crunch" in label
               for label in labels(footfall, "--full-names")) == 2
    assert len({stack[-1] for stack in footfall.folded() if "overloaded" in stack[-1]}) == 2


def test_inlined_standard_code_counts_under_its_caller(footfall, folder):
    run(["rustc", "-g", "-O", PROGRAMS / "views/words.rs"], cwd=folder)
    summary = footfall("record", "--trace", "./words", "3").stderr
    top = re.findall(r"^ +\S+% +[\d,]+ +\S+ +(.*)$", summary, re.M)
    assert "--fold-std" in summary
    for inlined in ("rotate_left", "wrapping_add"):
        assert any(inlined in label for label in labels(footfall))
        assert not any(inlined in label for label in labels(footfall, "--fold-std"))
    assert top[:3] == labels(footfall, "--fold-std")[:3] != labels(footfall)[:3]
    assert f"(--fold-std): {top[0]} " in footfall("report").stdout

    plain, folded = (footfall.json("report", *options) for options in ([], ["--fold-std"]))
    assert sum(row["self"] for row in folded["rows"]) == plain["total"]
    own = [sorted((row["name"], row["total"]) for row in report["rows"]
                  if row.get("file", "").endswith("words.rs")) for report in (plain, folded)]
    assert own[0] == own[1]
    assert len({label for label in labels(footfall) if label.startswith("words::checksum")
                and "closure" not in label}) == 2


def test_brackets_that_are_no_templates_stay(footfall, folder):
    (folder / "script.py").write_text(
        "def outer():\n    return sum(i * i for i in range(2000000))\n(lambda: outer())()\n")
    footfall("record", "--", "/usr/bin/python3", "script.py")
    text = footfall("report").stdout
    for name in ("<module>", "<lambda>", "outer.<locals>.<genexpr>"):
        assert re.search(rf"  {re.escape(name)}( \(\S*script\.py\))?$", text, re.M)
