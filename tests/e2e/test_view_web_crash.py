"""The page of a program that crashed, and the names that it gives functions."""

import pytest

from support.running import run

pytest_plugins = ["support.page_fixtures"]

CRASHING = """#include <stdlib.h>
static volatile long sink;
void note(void) { sink++; }
void open_table(void) { note(); free(malloc(9)); }
int value_of(int *pointer)
{
    return *pointer; /* faults */
}
int look_up(void)
{
    note(), note(), note();
    return value_of(0); /* calls */
}
int main(int count, char **arguments)
{
    for (long i = atol(arguments[1]); i--;) sink++;
    open_table();
    return look_up();
}
"""


def crash_of(workshop, name, *options, rounds=10):
    program = workshop.build(workshop.write("crashing.c", CRASHING), "crashing")
    workshop.footfall("record", "-o", name, *options, "--", program, rounds, status=139)
    return workshop.folder / name


@pytest.mark.parametrize("options", [[], ["--last", "100"]])
def test_the_page_opens_with_the_crash_and_the_calls_before_it(page, workshop, options):
    recording = crash_of(workshop, f"crash-{len(options)}.rec", "--trace", *options)
    page.open(recording)
    [crash] = workshop.footfall.json("report", recording)["crashes"]
    assert page.text("#crashes") == crash["summary"] and "SIGSEGV" in crash["summary"]
    assert page.text("#tabs [aria-selected=true]") == "Crash"
    assert [row[:2] for row in page.rows("Stack")[:3]] == [
        ["value_of", "crashing.c:7"], ["look_up", "crashing.c:12"], ["main", "crashing.c:18"]]
    assert [row[0] for row in page.rows("Last calls")[-5:]] == [
        "malloc", "free", "look_updid not return", "note3 times", "value_ofdid not return"]
    assert "/* faults */" in page.selected_row("Source")[-1]
    page.press("j")
    page.reload()
    assert "/* calls */" in page.selected_row("Source")[-1]
    page.click("Callers")
    assert "look_up" in page.selected_row("Functions")
    assert "SIGSEGV" in page.text("#crashes")


def test_samples_and_a_baseline_tell_of_their_crash(page, workshop):
    recording = crash_of(workshop, "sampled-crash.rec", rounds=30_000_000)
    page.open(recording)
    assert "SIGSEGV" in page.text("#crashes")
    assert "--trace --last" in page.text("[aria-label='Last calls']")
    page.open(workshop.cpu, "--baseline", recording)
    assert page.text("#crashes").startswith(f"{recording}: crashing")
    assert page.text("#tabs [aria-selected=true]") == "Diff"


def test_long_names_are_short_and_namesakes_stay_apart(page, workshop):
    source = workshop.write("names.cc", """#include <map>
        #include <string>
        static volatile long sink;
        namespace { struct A { void run() { sink++; } }; struct B { void run() { sink--; } }; }
        void fill(std::map<std::string, std::map<int, long>> *) { A().run(); B().run(); }
        int main() { fill(nullptr); }""")
    run(["g++", "-g", source, "-o", "names"], cwd=workshop.folder)
    page.open(workshop.record("names.rec", "--trace", "--start", "main", "--stop", "exit",
                              program=workshop.folder / "names"), fragment="#tab=functions")
    names = [row[-2] for row in page.all_rows("Functions")]
    assert len([name for name in names if "A::run" in name or "B::run" in name]) == 2
    page.press("/", "basic_string")
    [row] = page.rows("Functions")
    assert row[-2].startswith("fill") and len(row[-2]) < 20
