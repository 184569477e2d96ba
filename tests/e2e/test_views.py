"""The text views and the flame graph, on profiles whose every number is known."""

import os
import pty
import re
import subprocess
from xml.etree import ElementTree

import pytest
from selenium.webdriver.common.by import By

from support.chromium import chromium
from support.running import run

PROFILE = """\
main;parse;parse;lex 50
main;parse 10
main;emit;lex 25
main;emit 14
main;tiny 1
"""
HOSTILE = "</text><script>window.hacked=1</script>\x1b[31m&\u202e"


@pytest.fixture
def profile(folder):
    (folder / "p.folded").write_text(PROFILE)
    return "p.folded"


def rows(report):
    return {row["name"]: (row["self"], row["total"]) for row in report["rows"]}


def test_report(footfall, profile):
    assert list(rows(footfall.json("report", profile)).items()) == [
        ("lex", (75, 75)), ("emit", (14, 39)), ("parse", (10, 60)), ("tiny", (1, 1)),
        ("main", (0, 100))]
    text = footfall("report", "--sort", "total", "--limit", "2", profile).stdout
    assert text.splitlines()[-4:] == ["   self    total  samples  function",
                                      "  0.00%  100.00%        0  main",
                                      " 75.00%   75.00%       75  lex",
                                      "(3 more)"]


def test_focus_and_ignore(footfall, profile):
    assert rows(footfall.json("report", "--focus", "^lex$", "--ignore", "emit", profile)) == \
        {"lex": (50, 50), "parse": (0, 50), "main": (0, 50)}


def test_tree(footfall, profile):
    lines = footfall("tree", "--threshold", "2", profile).stdout.splitlines()
    assert lines[5:11] == ["100.00%               100  main",
                           " 60.00%   10.00%       60  |- parse",
                           " 50.00%                50  |  parse",
                           " 50.00%   50.00%       50  |  lex",
                           " 39.00%   14.00%       39  `- emit",
                           " 25.00%   25.00%       25     lex"]
    assert "under 2%" in lines[-1]
    lex = footfall.json("tree", "--invert", profile)["threads"][0]["children"][0]
    assert (lex["name"], lex["self"]) == ("lex", 75)
    assert [(node["name"], node["total"]) for node in lex["children"]] == \
        [("parse", 50), ("emit", 25)]


def test_every_view_of_a_real_recording_agrees(footfall, compiled):
    footfall("record", "--raw-stack", "32", compiled("source/spin.c", "-O2"), "60", "120")
    total = footfall.json("info")["samples"]
    for key in ["function", "line", "address", "module", "thread", "process"]:
        assert sum(row["self"] for row in footfall.json("report", "--by", key)["rows"]) == total
    assert sum(footfall.folded().values()) == total
    assert {stack[0] for stack in footfall.folded("--by-thread", "--focus", "main")} == {"spin"}
    assert any(stack[-2:] == ("varying", "burn") for stack in footfall.folded())
    assert not any("burn" in stack for stack in footfall.folded("--no-inline"))
    halves = [footfall.json("report", "--time", span)["total"] for span in ["-0.05", "0.05-"]]
    assert sum(halves) == total and halves[1] > 0
    assert footfall.json("report", "--threads", "spin", "--exclude-threads", "pi")["total"] == 0
    assert footfall.json("report", "--pid", "1")["total"] == 0
    samples = footfall("samples").stdout
    assert len(re.findall(r"^\d+\.\d{6} ", samples, re.MULTILINE)) == total
    assert re.search(r"burn \(inlined\) +\S+spin\.c:\d+.*\n +[0-9a-f]{16} +varying\+0x", samples)
    assert "sp+0010" in samples and " rsp " in samples


def test_names_stay_text(footfall, folder):
    (folder / "h.folded").write_text(f"main;{HOSTILE} 3\n")
    for view in ["report", "tree", "samples"]:
        text = footfall(view, "h.folded").stdout
        assert "\\x1b[31m" in text and "\x1b" not in text and "\u202e" not in text
    assert footfall.json("report", "h.folded")["rows"][0]["name"] == HOSTILE
    svg = ElementTree.fromstring(footfall("export", "-f", "svg", "h.folded").stdout.encode())
    assert len(svg.findall(".//{*}script")) == 1


def test_a_stack_thousands_deep(footfall, folder):
    (folder / "d.folded").write_text(";".join(["f"] * 20000) + " 1\n")
    assert footfall("tree", "d.folded").stdout.count("  f\n") == 20000
    assert footfall.folded("d.folded") == {("f",) * 20000: 1}


def test_head_ends_a_view_quietly(footfall, folder):
    (folder / "w.folded").write_text("".join(f"f{i} 1\n" for i in range(50000)))
    for trap in ["", "trap '' PIPE;"]:
        result = run(["sh", "-c", f"{trap} {footfall.program} report w.folded | head -1"],
                     cwd=folder)
        assert (result.stdout, result.stderr) == ("w.folded\n", "")
    with open("/dev/full", "w") as full:
        assert "No space left" in footfall("report", "w.folded", stdout=full, status=1).stderr


def on_terminal(footfall, *arguments, **env):
    reader, terminal = pty.openpty()
    try:
        footfall(*arguments, stdout=terminal, stderr=subprocess.DEVNULL,
                 env={"TERM": "xterm", "NO_COLOR": "", **env})
        return os.read(reader, 65536).decode()
    finally:
        os.close(reader)
        os.close(terminal)


def test_colour_and_the_pager_are_for_terminals(footfall, profile):
    assert "\x1b[" not in footfall("report", profile, env={"PAGER": "false"}).stdout
    assert "\x1b[1m" in on_terminal(footfall, "report", profile, PAGER="")
    assert on_terminal(footfall, "report", profile, PAGER="head -1 | sed s/^/paged:/",
                       NO_COLOR="1") == "paged:p.folded\r\n"


def test_the_flame_graph_zooms_and_searches(footfall, folder, profile):
    footfall("export", "-o", "flame.svg", profile)
    with chromium() as browser:
        browser.get((folder / "flame.svg").as_uri())

        def frames():
            return [(frame.find_element(By.CSS_SELECTOR, "text").get_property("textContent"),
                     round(float(frame.get_dom_attribute("width").rstrip("%"))))
                    for frame in browser.find_elements(By.CSS_SELECTOR, "#frames svg:not(.hidden)")]

        whole = [("all", 100), ("main", 100), ("parse", 60), ("parse", 50), ("lex", 50),
                 ("emit", 39), ("lex", 25), ("tiny", 1)]
        assert frames() == whole
        browser.find_elements(By.CSS_SELECTOR, "#frames rect")[5].click()
        assert frames() == [("all", 100), ("main", 100), ("emit", 100), ("lex", 64)]
        browser.find_element(By.ID, "search").click()
        browser.switch_to.alert.send_keys("parse|lex")
        browser.switch_to.alert.accept()
        assert browser.find_element(By.ID, "matched").text == "Matched: 85.0%"
        browser.find_element(By.ID, "reset").click()
        assert frames() == whole


THREE_THREADS = "".join(
    f"{name} 1/{tid} {time}.0: {period} cycles:\n\t{tid}0 {name}_work (/app)\n\n"
    for name, tid, time, period in [("a", 1, 1, 10), ("a", 1, 2, 10),
                                    ("b", 2, 3, 20), ("c", 3, 5, 960)])


@pytest.mark.parametrize("options, heading", [
    ([], "4 samples of cycles in 4.00 s, 3 threads"),
    (["--threads", "a,b"], "3 samples of cycles in 4.00 s, 2 of 3 threads (filtered)"),
    (["--focus", "c_work"], "1 sample of cycles in 4.00 s, 1 of 3 threads (filtered)"),
    (["--time", "0.5-2.5"], "2 samples of cycles in 2.00 s, 2 of 3 threads (filtered)"),
])
def test_a_heading_is_of_what_the_filters_chose(footfall, options, heading):
    for view in "report", "tree":
        lines = footfall(view, *options, "-", input=THREE_THREADS).stdout.split("\n")
        assert lines[:2] == ["standard input", heading]


def test_weights_are_offered_where_periods_differ(footfall, folder):
    (folder / "a").write_text(THREE_THREADS)
    assert "with --weights, c_work has 96.0% rather than 25.0%" in footfall("report", "a").stdout
    assert footfall.folded("--weights", "a") == {("a_work",): 20, ("b_work",): 20, ("c_work",): 960}
    report = footfall("report", "--weights", "a").stdout
    assert "1,000 cycles in" in report and "note" not in report
    for view in ["diff", "a"], ["info"], ["samples"]:
        assert footfall(*view, "--weights", "a").stdout == footfall(*view, "a").stdout


def test_info_finds_markers_too(footfall, folder):
    (folder / "a").write_text("[truncated];deep 2\nmain 5\n")
    assert footfall.json("info", "--focus", "truncated", "a")["samples"] == 2
