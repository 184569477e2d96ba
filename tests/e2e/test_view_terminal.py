"""`footfall view`, driven through a real terminal."""

import os
import random
import re
import signal
from pathlib import Path

import pytest

from support.running import BUILD, wait_until
from support.terminal import terminal_running
from support.workshop import MARKUP, Workshop, line_of

SELECTED = r"48;5;25m(?:[^\n\x1b]|\x1b\[38;5;\d+m)*"


@pytest.fixture(scope="module")
def workshop(public_folder):
    return Workshop(public_folder)


def viewing(path, *options, **settings):
    return terminal_running([BUILD / "footfall", "view", *options, path], path.parent, **settings)


def search(terminal, text):
    terminal.expect("Functions")
    terminal.type("/" + text)
    terminal.press("Enter")


def viewer_pid(terminal):
    shell = terminal.property("pane_pid")
    return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())


def test_functions_have_the_numbers_of_the_report(workshop):
    rows = workshop.footfall.json("report", workshop.cpu)["rows"]
    with viewing(workshop.cpu, columns=200) as terminal:
        for row in [row for row in rows if row["self"]][:3]:
            terminal.expect(rf" {row['self']:,} .*% +{re.escape(row['name'])}")


def test_a_panel_that_is_not_narrowed_says_so(workshop):
    with viewing(workshop.folded) as terminal:
        terminal.expect("read_token")
        terminal.press("f")
        terminal.expect("focus: read_token", absent="not narrowed")
        terminal.press("4")
        terminal.expect(r"\(panel not narrowed\) +focus: read_token")


def test_order_and_both_kinds_of_movement_keys(workshop):
    with viewing(workshop.folded) as terminal:
        terminal.expect(r"55\.0%.* 550 +55\.0% +read_token *\n 40\.0%.* 400 +40\.0% +draw")
        for key, name in [("j", "draw"), ("Down", "tidy"), ("k", "draw"), ("Up", "read_token"),
                          ("G", "parse"), ("Home", "read_token")]:
            terminal.press(key)
            terminal.expect(SELECTED + name, colours=True)
        terminal.press("o")
        terminal.expect(r"Total▾.*\n +100\.0% +main")


def test_tree_opens_closes_and_inverts(workshop):
    with viewing(workshop.folded) as terminal:
        terminal.expect("help")
        terminal.press("2")
        terminal.expect(r"▾ main *\n 55\.0% +550 +▾ render *\n 40\.0% +400 +40\.0% +draw")
        terminal.press("j", "h")
        terminal.expect("▸ render", absent="draw")
        terminal.press("Right")
        terminal.expect("draw")
        terminal.press("i", "l")
        terminal.expect(r"550 +▾ read_token *\n 40\.0% +400 +▸ parse *\n 15\.0% +150 +▸ render")
        search(terminal, "main")
        terminal.expect(SELECTED + r"main", colours=True)


def test_flame_graph_is_to_scale_and_zooms(workshop):
    with viewing(workshop.folded) as terminal:
        terminal.expect("help")
        terminal.press("3")
        assert terminal.expect(r"^(▏render *)▏parse")[1] == "▏render".ljust(44)
        terminal.press("j", "l")
        terminal.expect(r"40\.0% \(400\), self 0\.0% +parse")
        terminal.press("Space")
        assert len(terminal.expect(r"^(▏read_token *)▏parse", absent="render")[1]) == 60
        terminal.press("Escape")
        terminal.expect("render")


def test_search_goes_from_match_to_match(workshop):
    with viewing(workshop.folded) as terminal:
        terminal.expect("help")
        terminal.press("3")
        search(terminal, "TOKEN")
        terminal.expect("no match for TOKEN")
        search(terminal, "token")
        for key, count in [("n", 150), ("n", 100), ("n", 300), ("N", 100)]:
            terminal.press(key)
            terminal.expect(rf"\({count}\), self .* read_token")


def test_callers_callees_and_focus(workshop):
    with viewing(workshop.folded) as terminal:
        terminal.expect("help")
        terminal.press("c")
        terminal.expect(r"150 +┌ render *\n.* 400 +┌ parse *\n.* 550 +▶ read_token")
        terminal.press("k", "Enter")
        terminal.expect(r"400 +┌ main *\n.* 400 +▶ parse.*\n"
                        r".* 300 +└ read_token *\n.* 100 +└ parse")
        terminal.press("f")
        terminal.expect(r"400 samples of 1,000 +focus: parse", absent="draw")
        terminal.press("Escape")
        terminal.expect("draw", absent="focus:")


def test_enter_goes_down_to_source_and_disassembly(workshop):
    with viewing(workshop.cpu) as terminal:
        search(terminal, "first_phase")
        terminal.press("Enter")
        terminal.expect(rf"\d% +{line_of('polish(2 * rounds)')} +polish\(2 \* rounds\);")
        terminal.press("Enter")
        terminal.expect(r"\d% +[0-9a-f]+ +call .*<polish>")
        terminal.press("Enter")
        terminal.expect(r'sink \+= i; /\* <b>hot</b> & "line"')
        terminal.press("q", "q")
        terminal.expect("q quit")


def test_threads_and_states_narrow_the_other_panels(workshop):
    with viewing(workshop.wall) as terminal:
        terminal.expect("polish")
        terminal.press("4")
        terminal.expect(r"^ dozer +\d+ +\S+% +\S+% +([5-9]\d|100)\.\d% .*─{5}")
        search(terminal, "dozer")
        terminal.press("Enter")
        terminal.expect(r"thread: dozer[\s\S]*% +doze ", absent="polish")
        terminal.press("Escape")
        terminal.expect("polish", absent="thread:")
        terminal.press("w")
        terminal.expect(r"only running[\s\S]*polish", absent="blocked")


def test_a_trace_darkens_what_did_not_run_and_shows_each_conditional(workshop):
    with viewing(workshop.trace, rows=70) as terminal:
        terminal.expect("help")
        terminal.press("5")
        terminal.expect(r"\d% +workshop\.c")
        terminal.press("Enter")
        terminal.expect(r"^ +150 +\d+ +sink \+= i;")
        terminal.expect(r"^ +4 +\d+ +if \(piece == 3\) +true 1, false 3$")
        terminal.expect(r"^ +1 +\d+ +if \(pipe.* 2 of 4 directions ran$")
        terminal.expect(r"^ +0 +\d+ +sink = -1;")
        screen = terminal.screen(colours=True)
        colours = [re.findall(r"\x1b\[(3[89][\d;]*)m", screen.partition(text)[0])[-1]
                   for text in ("sink = -1;", "sink = 0;")]
        assert colours == ["38;5;244", "39"]


def expect_line(terminal, text):
    return terminal.expect(rf"Instruction ([\d,]+) of[\s\S]*▶ +{line_of(text)} ")[1]


def test_stepping_forwards_and_backwards(workshop):
    with viewing(workshop.trace) as terminal:
        search(terminal, "first_phase")
        terminal.press("t", "s")
        call = expect_line(terminal, "polish(2 * rounds)")
        terminal.press("s", "s", "s")
        expect_line(terminal, "sink += i")
        terminal.expect(r"#0 polish .*\n #1 first_phase .*\n #2 main ")
        terminal.press("S", "S", "S")
        assert expect_line(terminal, "polish(2 * rounds)") == call
        terminal.press("o")
        expect_line(terminal, "first phase done")
        terminal.press("O")
        assert expect_line(terminal, "polish(2 * rounds)") == call
        terminal.press("U")
        expect_line(terminal, "    first_phase(rounds)")
        terminal.press("d")
        terminal.expect(r"▶ +[0-9a-f]+ +call .*<first_phase>")
        terminal.press("i")
        terminal.expect(r"▶ +[0-9a-f]+ +(push|endbr64)")
        terminal.press("<", "I")
        terminal.expect(r"Instruction 1 of[\s\S]*this is the start")


def test_stepping_starts_at_main_and_passes_over_libraries(footfall, folder, compiled):
    """The function is renamed, since on some CPUs the loader runs a ..._compare of its own."""
    program = compiled("views/attempts.cc", "-O0", "-Dcompare=order_two")
    footfall("record", "--trace", program, "longjmp")
    with viewing(folder / "footfall.rec") as terminal:
        search(terminal, "order_two")
        terminal.press("t")
        terminal.expect(r"#0 order_two ")
        terminal.press("S")
        terminal.expect(r"▶ +\d+ +std::qsort[\s\S]*#0 main ")
        terminal.press("s")
        terminal.expect(r"#0 order_two ")
        terminal.press("q", "5", "t")
        terminal.expect(r"#0 main ")


def test_stepping_over_millions_of_instructions_and_back(workshop):
    with viewing(workshop.long_trace) as terminal:
        search(terminal, "first_phase")
        terminal.press("t", "s")
        call = expect_line(terminal, "polish(2 * rounds)")
        terminal.press("o")
        after = expect_line(terminal, "first phase done")
        assert int(after.replace(",", "")) > 5_000_000
        terminal.press("k", "R")
        assert expect_line(terminal, "polish(2 * rounds)") == call
        terminal.press("R")
        terminal.expect("does not run that line before here")


def test_counts_have_callers_but_no_path(workshop):
    with viewing(workshop.counts) as terminal:
        terminal.expect("Coverage", absent="Flame")
        search(terminal, "polish")
        terminal.press("c")
        terminal.expect(r"1 +┌ \w+_phase .*\n +1 +┌ \w+_phase .*\n +2 +▶ polish")
        terminal.press("t")
        terminal.expect("--counts")


def test_names_stay_text_and_wide_characters_keep_their_columns(workshop):
    with viewing(workshop.odd_functions, columns=100) as terminal:
        for text in (MARKUP, r"\x1b]0:stolen\x07\x1b[2J", r"bad\xff\xfebytes", "e\u0301tude"):
            terminal.expect(re.escape(text))
        row = terminal.expect(r"^(.*?)([漢字]+)(…+)$")
        assert len(row[0]) + len(re.findall("[漢字]", row[0])) == 100
        search(terminal, "字")
        terminal.expect(SELECTED + "漢字", colours=True)
    with viewing(workshop.odd_program) as terminal:
        terminal.expect(r"polish +<u>\\x1b\[2J")
        terminal.press("Enter")
        terminal.expect(r"/<i>\\x1b\[2J\.c")
        terminal.press("4")
        terminal.expect(r"^ <u>\\x1b\[2J +\d+")


def test_a_plain_terminal_gets_ascii_and_no_colour(workshop):
    with viewing(workshop.odd_functions, env={"LC_ALL": "C", "NO_COLOR": "1"}) as terminal:
        terminal.expect(r"\\xe6\\xbc\\xa2")
        terminal.press("3")
        terminal.expect(r"^\|main_+$")
        screen = terminal.screen(colours=True)
        assert screen.isascii() and not re.search(r"\x1b\[[34][0-8]", screen)


def test_resizing_to_any_size_in_every_panel(workshop):
    with viewing(workshop.trace) as terminal:
        terminal.expect("help")
        for columns, rows in [(1, 1), (12, 4), (200, 60), (40, 10)]:
            terminal.resize(columns, rows)
            terminal.press(*"2345", "Enter", *"q61c", "s", "d", "t", "s", "?", "1", "3", "g")
        terminal.resize(100, 30)
        terminal.expect(r"\A.{91}footfall *\n(.*\n){28}.*q quit")


@pytest.mark.parametrize("kind", ["cpu", "wall", "trace", "counts", "odd_functions"])
def test_any_keys_in_any_order(workshop, kind):
    keys = [*"123456hjkljjjgGnNcfsSoOiIuUrRtdexwH[]<>?/a*",
            "Enter", "Enter", "Space", "BSpace", "NPage"]
    with viewing(getattr(workshop, kind)) as terminal:
        terminal.expect("help")
        terminal.press(*random.Random(kind).choices(keys, k=600), "Enter", "Q")
        terminal.expect("ended with 0, modes kept")


def test_help_and_what_is_missing(workshop):
    with viewing(workshop.cut_off) as terminal:
        terminal.expect("the recording was cut off")
        terminal.press("?")
        terminal.expect("its callers and callees")
        terminal.press("q", "5")
        terminal.expect(r"^ mode +cpu")


@pytest.mark.parametrize("ending, status", [
    ("q", 0), ("C-c", 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129), (signal.SIGSEGV, 139),
    (signal.SIGABRT, 134)])
def test_the_terminal_is_restored_however_it_ends(workshop, ending, status):
    with viewing(workshop.folded) as terminal:
        terminal.expect("help")
        assert terminal.property("alternate_on") == "1"
        if isinstance(ending, str):
            terminal.press(ending)
        else:
            os.kill(viewer_pid(terminal), ending)
        terminal.expect(f"ended with {status}, modes kept")
        assert [terminal.property(name) for name in
                ("alternate_on", "cursor_flag", "keypad_cursor_flag")] == ["0", "1", "0"]


def test_it_ends_with_its_terminal_even_under_nohup(workshop):
    command = ["sh", "-c", 'trap "" HUP; exec "$@"', "sh",
               BUILD / "footfall", "view", workshop.folded]
    with terminal_running(command, workshop.folder) as terminal:
        terminal.expect("help")
        pid = viewer_pid(terminal)

    def ended():
        try:
            return not Path(f"/proc/{pid}/cmdline").read_bytes()
        except OSError:
            return True

    wait_until(ended, "the viewer to end")


def test_a_recording_on_standard_input(workshop):
    command = ["sh", "-c", 'cat "$1" | "$0" view -', BUILD / "footfall", workshop.folded]
    with terminal_running(command, workshop.folder) as terminal:
        terminal.expect("read_token")
        terminal.press("q")
        terminal.expect("ended with 0")


def test_refusals_name_the_remedy(workshop):
    assert "--web" in workshop.footfall("view", workshop.folded, status=1).stderr
    assert "needs --web" in workshop.footfall("view", "--no-source", status=2).stderr
    for name in ("dumb", "no-such-terminal"):
        with viewing(workshop.folded, env={"TERM": name}) as terminal:
            terminal.expect(r"set TERM[\s\S]*ended with 1, modes kept")
