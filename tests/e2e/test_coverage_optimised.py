"""In optimised code, a line is shown as run only if it ran."""

import re
from xml.etree import ElementTree

import pytest

from support.coverage import files, line_counts
from support.guarded_program import counting_itself, guarded_program
from support.marked_source import marks
from support.running import PROGRAMS, run


def lines_marked(name, mark):
    lines = (PROGRAMS / "source" / name).read_text().splitlines()
    return [number for number, text in enumerate(lines, 1) if mark in text]


def counts_of(footfall, program, name):
    footfall("record", "--trace", "--counts", program)
    return line_counts(files(footfall.json("coverage"))[name])


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_body_that_became_arithmetic_is_not_run(footfall, compiled, compiler):
    counts = counts_of(footfall, compiled("source/fees.c", "-O2", compiler=compiler), "fees.c")
    assert [counts.get(line, 0) for line in lines_marked("fees.c", "@never")] == [0, 0]
    if compiler == "gcc":  # clang has no noipa, and works the whole sum out
        assert [counts[line] for line in lines_marked("fees.c", "@runs")] == [20, 20, 20, 1]


def test_a_branch_that_another_statement_shares_proves_nothing(footfall, compiled):
    """Which of the two copies gcc keeps is its own choice, so each is left unused in turn."""
    at = marks("source/shared_end.c")
    for used, unused in [(0, "second"), (1, "first")]:
        footfall("record", "--trace", "--counts", compiled("source/shared_end.c", "-Os"), used)
        counts = line_counts(files(footfall.json("coverage"))["shared_end.c"])
        assert not counts.get(at[unused]) and counts[at[unused] - 1] == 1


def test_a_spare_copy_of_a_return_is_not_a_missed_line(footfall, compiled):
    counts = counts_of(footfall, compiled("source/queue.c", "-O2"), "queue.c")
    assert [counts[line] for line in lines_marked("queue.c", "@runs")] == [3, 1, 1]
    footfall("coverage", "--fail-under", "100")


def test_views_and_exports_give_one_count(footfall, compiled):
    """The line calls a function with a loop, which is inlined."""
    line = marks("source/search.c")["call"]
    assert counts_of(footfall, compiled("source/search.c", "-O2"), "search.c")[line] == 20
    assert re.search(rf"% +20 +{line} +hits \+=",
                     footfall("annotate", "--source", "--function", "lookup").stdout)
    assert f"\nDA:{line},20\n" in footfall("export", "-f", "lcov").stdout
    root = ElementTree.fromstring(footfall("export", "-f", "cobertura").stdout)
    assert root.find(f".//class/lines/line[@number='{line}']").get("hits") == "20"


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow)
                                          for seed in range(2, 20))])
def test_random_programs(footfall, folder, seed):
    """The truth is the same program, made to print each line that it gets to."""
    program = guarded_program(seed)
    counting, statements = counting_itself(program)
    (folder / "counting.c").write_text(counting)
    (folder / "random.c").write_text(program)
    run(["gcc", "-w", "counting.c", "-o", "counting"], cwd=folder)
    ran = set(map(int, run([folder / "counting"]).stdout.split()))
    for compiler in ["gcc", "clang"]:
        run([compiler, "-w", "-g", "-O2", "random.c", "-o", compiler], cwd=folder)
        counts = counts_of(footfall, f"./{compiler}", "random.c")
        shown = {line for line in statements if counts.get(line)}
        assert shown <= ran, compiler
        assert len(shown) > len(ran) / 2, "leaving every line out would be no answer"
        assert sum(counts.get(line) == 0 for line in ran) < len(ran) / 25
