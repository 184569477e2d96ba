"""--inside: only what runs in a function or below it, each time."""

import re
import subprocess

import pytest

from support.running import run, started, wait_until

MODES = ["return", "recursion", "throw", "longjmp", "coroutine", "signal", "thread", "fork"]


@pytest.fixture(scope="module")
def program(compiled):
    return compiled("trace/inside.cc", "-O2", "-Wl,-z,now")


def functions(footfall):
    return {row["name"]: row for row in footfall.json("report")["rows"]}


@pytest.mark.parametrize("options", [[], ["--counts"]], ids=["path", "counts"])
@pytest.mark.parametrize("mode", MODES)
def test_a_region_ends_however_it_is_left(footfall, program, mode, options):
    done = footfall("record", "--trace", *options, "--inside", "region", program, mode, 300)
    rows = functions(footfall)
    assert rows["inner"]["calls"] == rows["shared"]["calls"] == int(done.stdout)
    assert rows["region"]["calls"] == 300 * (4 if mode == "recursion" else 1)
    assert not {"outer", "main", "printf"} & {name for name, row in rows.items() if row["self"]}


@pytest.mark.parametrize("mode", ["return", "recursion"])
def test_the_count_is_callgrinds(footfall, folder, program, mode):
    footfall("record", "--trace", "--counts", "--inside", "shared", program, mode, 50)
    run(["valgrind", "--tool=callgrind", "--toggle-collect=shared", "--callgrind-out-file=truth",
         program, mode, 50], cwd=folder)
    truth = int(re.search(r"^(?:summary|totals): (\d+)", (folder / "truth").read_text(), re.M)[1])
    assert sum(row["self"] for row in functions(footfall).values()) == truth


def test_it_holds_what_focus_chooses_of_a_whole_trace(footfall, program):
    footfall("record", "--trace", program, "recursion", 200)
    whole = footfall.folded("--focus", "^leave$")
    footfall("record", "--trace", "--inside", "region", program, "recursion", 200)
    assert footfall.folded("--focus", "^leave$") == whole != {}


def test_each_visit_is_a_call_under_its_callers(footfall, program):
    footfall("record", "--trace", "--inside", "inner", "--inside", "outer", program, "return", 2)
    names = re.findall(r"\b(inner|outer)\(\) {", footfall("calls").stdout)
    assert names == ["outer", "inner", "inner", "outer"] * 2
    assert all("main" in stack for stack in footfall.folded())


def test_a_thread_that_is_inside_at_the_attach(footfall, program):
    with started([program, "return", 10**9], stdout=subprocess.DEVNULL) as target:
        wait_until(lambda: "libstdc++" in open(f"/proc/{target.pid}/maps").read(), "the program")
        footfall("record", "--trace", "--counts", "--inside", "main", "-d", 0.3, "-p", target.pid)
    assert functions(footfall)["outer"]["calls"] > 1


def test_a_specialised_copy_counts_as_its_function(footfall, folder):
    (folder / "clone.c").write_text("""
        volatile int sink;
        static __attribute__((noinline)) void work(int n, int unused) { while (n--) sink++; }
        int main(int count, char **arguments) { work(count, 1); work(count + 1, 1); }""")
    run(["gcc", "-O2", "clone.c", "-o", "clone"], cwd=folder)
    assert re.search(r" work\.(constprop|isra)", run(["nm", folder / "clone"]).stdout)
    footfall("record", "--trace", "--inside", "work", "./clone")
    assert [row["calls"] for row in functions(footfall).values() if row["self"]] == [2]


@pytest.mark.parametrize("names, visits, message", [
    (["region", "regoin"], 1, "--inside regoin: none of the code"),
    (["region"], 0, "region never ran")])
def test_a_region_that_cannot_be_counted_is_an_error(footfall, program, names, visits, message):
    done = footfall("record", "--trace", *(f"--inside={name}" for name in names), program,
                    "return", visits, status=125)
    assert message in done.stderr
