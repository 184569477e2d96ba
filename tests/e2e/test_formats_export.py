"""Each export, in its real reader and back into footfall."""

import collections
import json
import random
import re

import jsonschema
import pytest
from selenium.webdriver.common.by import By

from support.chromium import chromium
from support.readers import (Pprof, callgrind_functions, chrome_slices, firefox_functions,
                             node_modules)
from support.running import BUILD, Footfall, run, wait_until

THREAD = 'wörk "2" <b>'


class Recorded:
    """A recording, and what footfall's own folded stacks say of it."""

    def __init__(self, folder, *arguments):
        folder.mkdir()
        self.footfall = Footfall(BUILD / "footfall", folder)
        self.footfall("record", *arguments)
        self.stacks = self.footfall.folded()
        self.count = sum(self.stacks.values())
        self.own, self.total = collections.Counter(), collections.Counter()
        for stack, count in self.stacks.items():
            self.own[stack[-1]] += count
            self.total.update(dict.fromkeys(stack, count))

    def export(self, name, *options):
        self.footfall("export", "-o", name, *options)
        return self.footfall.folder / name


@pytest.fixture(scope="module")
def recordings(tmp_path_factory, compiled):
    home = tmp_path_factory.mktemp("exports")
    work = [compiled("formats/work.c", "-O1"), 150]
    fibonacci = compiled("formats/fibonacci.c", "-O0", "-nostdlib", "-static")
    arguments = {"cpu": ["--", *work], "wall": ["--wall", "-F", 500, "--", *work],
                 "trace": ["--trace", "--", fibonacci],
                 "counts": ["--trace", "--counts", "--", fibonacci]}

    class Recordings(dict):
        def __missing__(self, mode):
            return self.setdefault(mode, Recorded(home / mode, *arguments[mode]))

    return Recordings()


@pytest.fixture(params=["cpu", "wall", "trace"])
def recorded(request, recordings):
    return recordings[request.param]


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


@pytest.mark.parametrize("name", ["a.folded", "a.pprof", "a.speedscope.json", "a.firefox.json",
                                  "a.chrome.json"])
def test_every_stack_survives_a_round_trip(recorded, name):
    footfall = recorded.footfall
    path = recorded.export(name)
    assert footfall.folded(path) == recorded.stacks
    if name != "a.folded":
        assert footfall.folded("--by-thread", path) == footfall.folded("--by-thread")
        assert footfall.json("info", path)["unit"] == footfall.json("info")["unit"]


def test_own_costs_survive_a_round_trip_through_callgrind(recorded):
    stacks = recorded.footfall.folded(recorded.export("a.callgrind"))
    assert {stack[-1]: count for stack, count in stacks.items()} == recorded.own


@pytest.mark.parametrize("name", ["a.pprof", "a.speedscope.json", "a.firefox.json",
                                  "a.chrome.json", "a.callgrind"])
def test_exports_follow_the_filters(recordings, name):
    recorded = recordings["cpu"]
    options = ["--threads", "wörk", "--no-inline"]
    stacks = recorded.footfall.folded(recorded.export(name, *options))
    assert 0 < sum(stacks.values()) == sum(recorded.footfall.folded(*options).values())
    assert not any("inlined_loop" in stack or "main" in stack for stack in stacks)


def test_pprof_reads_stacks_and_units(recorded):
    profile = Pprof(recorded.export("a.pprof"))
    assert profile.folded() == recorded.stacks
    mode = recorded.footfall.json("info")["mode"]
    assert profile.types == {"cpu": ["samples/count", profile.types[-1]],
                             "wall": ["samples/count", "wall/nanoseconds"],
                             "trace": ["instructions/count"]}[mode]


def test_pprof_has_threads_states_lines_and_the_program(recordings):
    path = recordings["wall"].export("a.pprof")
    labels = [labels for _, _, labels in Pprof(path).samples]
    assert THREAD in {label["thread"] for label in labels}
    assert "running" in {label["state"] for label in labels}
    listing = run(["go", "tool", "pprof", "-top", "-lines", path]).stdout
    assert "File: work\n" in listing and "work.c:12 (inline)" in listing


def test_speedscope_schema_and_page(recorded, browser):
    path = recorded.export("a.speedscope.json")
    release = node_modules() / "speedscope" / "dist" / "release"
    document = json.loads(path.read_text())
    jsonschema.validate(document, json.loads((release / "file-format-schema.json").read_text()))
    assert sum(sum(profile["weights"]) for profile in document["profiles"]) == recorded.count

    browser.get((release / "index.html").as_uri())
    wait_until(lambda: browser.find_elements(By.ID, "file"), "the page")[0].send_keys(str(path))
    wait_until(lambda: "footfall.rec" in browser.title, "the profile to load")
    page = browser.find_element(By.TAG_NAME, "body")
    page.send_keys("3")  # the table of functions
    wait_until(lambda: "Symbol Name" in page.text, "the table")
    shown = document["profiles"][document["activeProfileIndex"]]
    own = collections.Counter()
    for frames, weight in zip(shown["samples"], shown["weights"]):
        own[document["shared"]["frames"][frames[-1]]["name"]] += weight
    name, count = own.most_common(1)[0]
    row = re.compile(rf"^{count:,} \(.*%\)\n{re.escape(name)}$", re.MULTILINE)
    wait_until(lambda: row.search(page.text), "the heaviest function's row")


def test_firefox_profiler_loads_it(recorded):
    found = firefox_functions(recorded.export("a.firefox.json"))
    assert {name: own for name, (own, _) in found.items() if own} == recorded.own
    for name in {"main", "recurse", "run", "fibonacci"} & set(recorded.total):
        assert found[name][1] == recorded.total[name]


def test_callgrind_annotate_reads_own_costs(recorded):
    total, costs = callgrind_functions(recorded.export("a.callgrind"))
    assert (total, +costs) == (recorded.count, recorded.own)


def test_callgrind_totals_count_recursion_once(recordings):
    recorded = recordings["cpu"]
    _, costs = callgrind_functions(recorded.export("a.callgrind"), "--inclusive=yes")
    for name in "recurse", "spend", "main", "second_thread":
        assert costs[name] == recorded.total[name]


@pytest.mark.parametrize("mode", ["trace", "counts"])
def test_callgrind_has_the_exact_calls_of_a_trace(recordings, mode):
    path = recordings[mode].export("a.callgrind")
    options = ["--tree=calling", "--threshold=100", "--auto=no"]
    tree = run(["callgrind_annotate", *options, path]).stdout
    assert sorted(re.findall(r":(\w+) \((\d+)x\)", tree)) == \
        [("fibonacci", "1"), ("fibonacci", "176"), ("run", "1")]
    assert callgrind_functions(path)[0] == recordings["trace"].count


def test_callgrind_totals_of_a_trace(recordings):
    recorded = recordings["trace"]
    _, costs = callgrind_functions(recorded.export("a.callgrind"), "--inclusive=yes")
    assert +costs == recorded.total


def test_valgrinds_own_file_opens(footfall, folder, compiled):
    run(["valgrind", "--tool=callgrind", "--callgrind-out-file=out", "--dump-instr=yes",
         "--collect-jumps=yes", compiled("formats/fibonacci.c", "-O0", "-nostdlib", "-static")],
        cwd=folder)
    total, costs = callgrind_functions(folder / "out")
    assert {stack[-1]: count for stack, count in footfall.folded("out").items()} == +costs
    assert footfall.json("info", "out")["unit"] == "instructions"


def test_chrome_has_the_exact_calls_of_a_trace(recordings):
    recorded = recordings["trace"]
    [slices] = chrome_slices(recorded.export("a.chrome.json")).values()
    assert collections.Counter(name for name, _, _ in slices) == \
        {"_start": 1, "run": 1, "fibonacci": 177}
    assert slices[:3] == [[name, recorded.total[name], depth]
                          for depth, name in enumerate(["_start", "run", "fibonacci"])]
    assert max(depth for _, _, depth in slices) == 11


def test_chrome_has_a_timeline_of_samples(recordings):
    recorded = recordings["wall"]
    slices = chrome_slices(recorded.export("a.chrome.json"))[THREAD]
    assert sum(duration for name, duration, _ in slices if name == "second_thread") == \
        pytest.approx(recorded.total["second_thread"] * 2000)


def test_no_slice_is_lost_to_rounding(footfall):
    chance = random.Random(1)
    script = "".join(
        f"app{tid} {tid} 1.{10**6 * step + chance.randrange(10**5):09}: cycles:\n"
        f"\t1{step} step{step} (/app)\n\t20 main (/app)\n\n"
        for step in range(1, 9) for tid in range(1, 201))
    footfall("export", "-o", "a.chrome.json", "-", input=script)
    threads = chrome_slices(footfall.folder / "a.chrome.json")
    assert [sum(depth for _, _, depth in slices) for slices in threads.values()] == [8] * 200


def test_chrome_needs_a_path(recordings):
    errors = recordings["counts"].footfall("export", "-f", "chrome", status=1).stderr
    assert "--counts" in errors


def test_no_slice_is_empty_since_perfetto_sorts_ends_first(footfall):
    script = "".join(f"app 1 1.0: cycles:\n\t1{name} {name} (/app)\n\t20 main (/app)\n\n"
                     for name in "abc")
    footfall("export", "-o", "a.chrome.json", "-", input=script)
    events = json.loads((footfall.folder / "a.chrome.json").read_text())["traceEvents"]
    events = [event for event in events if event["ph"] != "M"]
    assert len(events) == 8
    assert sorted(events, key=lambda event: (event["ts"], event["ph"] != "E")) == events


def test_callgrind_numbers_namesakes_apart(footfall):
    script = "app 1 1.0: cycles:\n\t10 init (/lib.so)\n\t20 init (/app)\n"
    exported = footfall("export", "-f", "callgrind", "-", input=script).stdout
    assert len(set(re.findall(r"^fn=\((\d+)\)", exported, re.MULTILINE))) == 2
