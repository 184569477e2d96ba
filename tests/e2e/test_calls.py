"""The listing of `calls`: where it starts, what it folds, and how each call ends."""

import os
import re

import pytest

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="tracing needs x86-64")

OWN = {"main", "attempt", "parse", "finish", "refill", "unrelated", "compare"}


def calls(footfall, *options):
    """[(depth, name, instructions, remark)], in the order in which they begin."""
    found, under_way = [], []
    for line in footfall("calls", *options).stdout.splitlines():
        text, _, comment = line.partition("  // ")
        if "() = " in text:  # a system call
            continue
        if text.strip() != "}":
            under_way.append(len(found))
            found.append(((len(text) - len(text.lstrip())) // 2, text.strip().split("(")[0]))
        if not text.endswith("{"):
            count, remark = re.fullmatch(r"([\d,]+) instructions?(?:, (.*))?", comment).groups()
            found[under_way.pop()] += (int(count.replace(",", "")), remark)
    assert not under_way
    return found


def outline(found):
    return [(depth, name, remark) for depth, name, _, remark in found if name in OWN]


def parsing(depth, fails):
    remark = "unwound" if fails else None
    return [(depth, "parse", remark), (depth + 1, "finish", remark), (depth + 2, "refill", None)]


@pytest.mark.parametrize("compiler, level", [("g++", "-O0"), ("g++", "-O2"), ("clang++", "-O1")])
@pytest.mark.parametrize("way", [[], ["longjmp"]], ids=["exception", "longjmp"])
def test_calls_end_where_they_were_left(footfall, compiled, compiler, level, way):
    footfall("record", "--trace", compiled("views/attempts.cc", level, compiler=compiler), *way)
    expected = [(0, "main", None)]
    for attempt in range(5):
        expected += [(1, "attempt", None), *parsing(2, attempt % 2), (2, "unrelated", None)]
    everything = calls(footfall)
    assert outline(everything) == [*expected, (2, "compare", None)]

    focused = calls(footfall, "--focus", "^parse$")
    assert outline(focused) == [call for attempt in range(5) for call in parsing(0, attempt % 2)]
    assert [call[2] for call in focused if call[1] == "parse"] == \
        [call[2] for call in everything if call[1] == "parse"]
    assert {call[1] for call in calls(footfall, "--focus", "^parse$", "--depth", "2")} == \
        {"parse", "finish"}


def test_libraries_are_folded_unless_they_are_asked_for(footfall, compiled):
    footfall("record", "--trace", compiled("views/attempts.cc", "-O1"), "longjmp")
    folded, whole = calls(footfall), calls(footfall, "--all")
    assert folded[0][:2] == (0, "main") and whole[0][1] != "main"
    assert folded[0][2:] == next(call for call in whole if call[1] == "main")[2:]
    assert folded[0][2] == next(row["total"] for row in footfall.json("report")["rows"]
                                if row["name"] == "main")
    start = [call[1] for call in folded].index("qsort")
    assert [call[:2] for call in folded[start:start + 2]] == [(1, "qsort"), (2, "compare")]
    assert not any("_dl_" in call[1] for call in folded)
    inside = calls(footfall, "--focus", "^qsort(_r)?$")
    assert next(call[0] for call in inside if call[1] == "compare") > 0 and len(inside) > 2
