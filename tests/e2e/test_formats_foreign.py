"""What other tools write, in the forms that their own readers accept."""

import collections
import json
import random
import re

import pytest

from support.protobuf import message
from support.readers import Pprof, firefox_functions
from support.running import run


def test_other_tools_slices_and_events(footfall, folder):
    (folder / "slices").write_text(json.dumps([
        {"ph": "X", "name": "inner", "ts": 2, "dur": 3.5}, {"ph": "i", "name": "mark", "ts": 3},
        {"ph": "B", "name": "outer", "ts": 1}, {"ph": "E", "ts": 11}]))
    (folder / "events").write_text(json.dumps({
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "shared": {"frames": [{"name": "outer"}, {"name": "inner"}]},
        "profiles": [{"type": "evented", "unit": "microseconds", "events": [
            {"type": kind, "frame": frame, "at": at}
            for kind, frame, at in [("O", 0, 1), ("O", 1, 2), ("C", 1, 5.5), ("C", 0, 11)]]}]}))
    for name in "slices", "events":
        assert footfall.folded(name) == {("outer",): 6500, ("outer", "inner"): 3500}
        assert footfall.json("info", name)["unit"] == "nanoseconds"


@pytest.mark.parametrize("end", ["]", "", ",\n", ", ]\n"])
def test_a_list_of_chrome_events_need_not_be_closed(footfall, folder, end):
    (folder / "a").write_text('[{"ph" : "X", "name": "f", "ts": -5, "dur": 9},\n'
                              '{"ph" : "X", "name": "g", "ts": -1, "dur": 2,'
                              ' "args": {"id": 18446744073709551615, "key": "\\u0000"}}' + end)
    assert footfall.folded("a") == {("f",): 7000, ("f", "g"): 2000}


def test_chrome_threads_may_have_names_for_ids(footfall, folder):
    (folder / "a").write_text(json.dumps([
        {"ph": "X", "name": "f", "pid": "host", "tid": "CPU", "ts": 0, "dur": 9},
        {"ph": "X", "name": "g", "pid": "host", "tid": "GPU", "ts": "1", "dur": "2"}]))
    assert footfall.folded("--by-thread", "a") == {("CPU", "f"): 9000, ("GPU", "g"): 2000}


def firefox_profile(version, weight_type="samples", weights=(3, 4)):
    """main calls leaf, as the format's changelog lays it out in each version."""
    strings = ["main", "leaf", "app.c"]
    tables = {"funcTable": {"name": [0, 1], "resource": [0, 0]},
              "frameTable": {"func": [0, 1], "line": [10, 20]},
              "resourceTable": {}, "stackTable": {"frame": [0, 1]}}
    tables["funcTable"] |= {"source": [0, 0]} if version >= 58 else {"fileName": [2, 2]}
    tables["stackTable"] |= {"prefixOffset": [0, 1]} if version >= 66 else {"prefix": [None, 0]}
    tables["frameTable" if version >= 70 else "resourceTable"]["lib"] = [0, 0]
    thread = {"name": "app", "pid": "1", "tid": 1, "samples": {
        "stack": [0, 1], "timeDeltas": [1, 1], "weight": weights, "weightType": weight_type}}
    shared = {"sources": {"filename": [2]}} if version >= 58 else {}
    (shared if version >= 56 else thread)["stringArray"] = strings
    (shared if version >= 60 else thread).update(tables)
    return json.dumps({"meta": {"preprocessedProfileVersion": version}, "shared": shared,
                       "libs": [{"path": "/bin/app"}], "threads": [thread]})


@pytest.mark.parametrize("version", [50, 56, 58, 60, 66, 70])
def test_each_layout_of_the_firefox_format(footfall, folder, version):
    (folder / "a").write_text(firefox_profile(version))
    assert footfall.folded("a") == {("main",): 3, ("main", "leaf"): 4}
    row = footfall.json("report", "--by", "line", "a")["rows"][0]
    assert (row["module"], row["file"], row["line"]) == ("/bin/app", "app.c", 20)


def test_firefox_weights_keep_their_unit(footfall, folder):
    (folder / "a").write_text(firefox_profile(70, "tracing-ms", [0.5, 2]))
    assert footfall.folded("a") == {("main",): 500000, ("main", "leaf"): 2000000}
    assert footfall.json("info", "a")["unit"] == "nanoseconds"


def test_negative_weights_are_refused(footfall, folder):
    (folder / "firefox").write_text(firefox_profile(70, weights=[3, -4]))
    (folder / "speedscope").write_text(json.dumps({
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "shared": {"frames": [{"name": "f"}]},
        "profiles": [{"type": "sampled", "unit": "none", "samples": [[0]], "weights": [-1]}]}))
    for name in "firefox", "speedscope":
        assert "negative values" in footfall("report", name, status=1).stderr


@pytest.mark.parametrize("default, column", [(0, 3), (3, 1)])
def test_a_heap_profile_counts_what_pprof_counts(footfall, folder, default, column):
    strings = ["", "alloc_objects", "count", "alloc_space", "bytes", "inuse_objects",
               "inuse_space", "many", "large"]
    (folder / "a").write_bytes(message(
        *((1, message((1, name), (2, unit))) for name, unit in [(1, 2), (3, 4), (5, 2), (6, 4)]),
        *((2, message((1, location), *((2, value) for value in values)))
          for location, values in [(1, [90, 900, 9, 91]), (2, [2, 8000, 1, 4000])]),
        *((4, message((1, id), (4, message((1, id))))) for id in (1, 2)),
        *((5, message((1, id), (2, 6 + id))) for id in (1, 2)),
        *((6, string.encode()) for string in strings), (14, default)))
    assert footfall.folded("a") == Pprof(folder / "a").folded(column)
    assert footfall.json("report", "a")["unit"] == "bytes"
    report = footfall.json("report", "--event", "alloc_objects", "a")
    assert (report["unit"], report["total"]) == ("alloc_objects", 92)


def notes(footfall, name):
    return " ".join(footfall.json("report", name)["caveats"])


@pytest.mark.parametrize("line", range(3))
def test_a_folded_line_may_have_no_stack(footfall, folder, line):
    lines = ["main;total 50\n", "main;tax 20\n"]
    lines.insert(line, " 3\n")
    (folder / "a").write_text("".join(lines))
    assert footfall.folded("a") == {("main", "total"): 50, ("main", "tax"): 20, ("[unknown]",): 3}


def test_a_folded_stack_may_begin_like_a_comment(footfall, folder):
    (folder / "a").write_text("#of 2024\n# a;b 1\n#1 worker;main 5\n")
    assert footfall.folded("a") == {("#1 worker", "main"): 5}


@pytest.mark.parametrize("counts, expected, unit", [
    (["0.75", "0.25"], [750, 250], "thousandths"), (["3.000", "1e3"], [3, 1000], "samples"),
    (["0.0000015", "2"], [1500, 2 * 10**9], "billionths")])
def test_folded_counts_may_have_fractions(footfall, folder, counts, expected, unit):
    (folder / "a").write_text(f"main;total {counts[0]}\nmain;tax {counts[1]}\n")
    assert footfall.folded("a") == {("main", "total"): expected[0], ("main", "tax"): expected[1]}
    assert footfall.json("report", "a")["unit"] == unit


def test_a_differential_folded_file_is_two_events(footfall, folder):
    (folder / "a").write_text("main;total 50 70\nmain;gone 4 0\n")
    assert footfall.folded("a") == {("main", "total"): 70}
    assert footfall.folded("--event", "before", "a") == {("main", "total"): 50, ("main", "gone"): 4}
    assert "differential" in notes(footfall, "a")


def test_chrome_times_since_1970_keep_their_nanoseconds(footfall, folder):
    (folder / "a").write_text('[{"ph": "X", "name": "load", "ts": 1700000000000000.130, "dur": 5},'
                              '{"ph": "X", "name": "store", "ts": 1700000000000005.150, "dur": 3}]')
    assert footfall.folded("a") == {("load",): 5000, ("store",): 3000}


def test_chrome_slices_that_overlap_keep_their_time(footfall, folder):
    (folder / "a").write_text(json.dumps([{"ph": "X", "name": "copy", "ts": 0, "dur": 10},
                                          {"ph": "X", "name": "multiply", "ts": 6, "dur": 10}]))
    assert footfall.folded("a") == {("copy",): 10000, ("multiply",): 10000}
    assert "overlap" in notes(footfall, "a")


def random_calls(chance, start, stack, tid, events, own):
    """Adds a call and its callees to `events`, and their own times to `own`. Gives its end."""
    stack = (*stack, chance.choice("fgh"))
    time = start
    for _ in range(chance.randrange(4) if len(stack) < 5 else 0):
        time = random_calls(chance, time + 1, stack, tid, events, own)
        own[stack] += 1000
    own[stack] += 2000
    event = {"name": stack[-1], "pid": 1, "tid": tid, "ts": start}
    events += chance.choice([[event | {"ph": "X", "dur": time + 2 - start}],
                             [event | {"ph": "B"}, event | {"ph": "E", "ts": time + 2}]])
    return time + 2


@pytest.mark.parametrize("seed", range(10))
def test_chrome_events_may_come_in_any_order_with_any_ids(footfall, folder, seed):
    chance = random.Random(seed)
    events, own = [], collections.Counter()
    for tid in 7, -7, 7.5, 2**32 + 7, 2**64 - 1, 2**64 - 2, "0x7", "GPU":
        random_calls(chance, 0, (), tid, events, own)
    chance.shuffle(events)
    (folder / "a").write_text(json.dumps({"traceEvents": events}))
    assert footfall.folded("a") == own
    assert notes(footfall, "a") == ""


def test_chrome_samples_may_refer_to_stack_frames(footfall, folder):
    (folder / "a").write_text(json.dumps({
        "traceEvents": [], "stackFrames": {"1": {"name": "main"}, "2": {"name": "f", "parent": 1}},
        "samples": [{"ts": str(10 * i), "tid": "5", "sf": frame}
                    for i, frame in enumerate([2, "2", 1])]}))
    assert footfall.folded("a") == {("main", "f"): 2, ("main",): 1}


def test_chrome_samples_beside_slices_count_their_time(footfall, folder):
    (folder / "a").write_text(json.dumps({
        "traceEvents": [{"ph": "X", "name": "load", "ts": 0, "dur": 50}],
        "stackFrames": {"1": {"name": "main"}},
        "samples": [{"ts": 10 * i, "sf": frame} for i, frame in enumerate([1, 7, 1])]}))
    assert footfall.folded("a") == {("main",): 20000, ("[unknown]",): 10000}
    assert footfall.folded("--event", "slices", "a") == {("load",): 50000}
    assert "frames the file lacks" in notes(footfall, "a")
    assert footfall.json("info", "a")["duration_s"] <= 50e-6


def test_the_gecko_format_agrees_with_the_firefox_profiler(footfall, folder):
    def table(columns, *rows):
        return {"schema": {name: i for i, name in enumerate(columns.split())}, "data": rows}

    (folder / "a.json").write_text(json.dumps({
        "meta": {"version": 24, "interval": 1, "startTime": 0, "shutdownTime": None,
                 "processType": 0, "product": "app", "stackwalk": 1, "markerSchema": [],
                 "presymbolicated": True,
                 "categories": [{"name": "Other", "color": "grey", "subcategories": ["Other"]}]},
        "libs": [], "processes": [], "pausedRanges": [],
        "threads": [{
            "name": "GeckoMain", "processType": "default", "pid": 1, "tid": 1, "registerTime": 0,
            "unregisterTime": None, "stringTable": ["main (in app)", "total (in app)"],
            "markers": table("name startTime endTime phase category data"),
            "frameTable": table("location relevantForJS innerWindowID implementation line column "
                                "category subcategory",
                                *([i, False, 0, None, None, None, 0, 0] for i in (0, 1))),
            "stackTable": table("prefix frame", [None, 0], [0, 1]),
            "samples": table("stack time eventDelay",
                             *([stack, i, 0] for i, stack in enumerate([1, 1, 0, 1])))}]}))
    rows = footfall.json("report", "a.json")["rows"]
    assert {row["name"]: (row["self"], row["total"]) for row in rows} == \
        firefox_functions(folder / "a.json") == {"main": (1, 4), "total": (3, 3)}


@pytest.mark.parametrize("flags", [["-pie", "-fPIE"], ["-no-pie"]], ids=" ".join)
def test_firefox_addresses_are_named_from_the_binary(footfall, folder, compiled, flags):
    build_id = "00112233445566778899aabbccddeeff00112233"
    program = compiled("formats/work.c", "-O0", f"-Wl,--build-id=0x{build_id}", *flags)
    symbols = {words[2]: int(words[0], 16)
               for words in map(str.split, run(["nm", program]).stdout.splitlines()) if words[2:]}
    base = int(re.search(r"LOAD +\S+ (\S+)", run(["readelf", "-lW", program]).stdout)[1], 16)
    offsets = [symbols[name] + 4 - base for name in ("main", "recurse")]
    profile = json.loads(firefox_profile(50))
    profile["threads"][0]["stringArray"][:2] = map(hex, offsets)
    profile["threads"][0]["frameTable"]["address"] = offsets
    for identity, named in [({"codeId": build_id}, True), ({"codeId": "ab" * 20}, False),
                            ({"breakpadId": "33221100554477668899AABBCCDDEEFF0"}, True)]:
        profile["libs"] = [{"path": str(program), **identity}]
        (folder / "a").write_text(json.dumps(profile))
        assert (footfall.folded("a") == {("main",): 3, ("main", "recurse"): 4}) == named


def test_speedscope_profiles_need_no_optional_field_and_may_differ_in_unit(footfall, folder):
    (folder / "a").write_text(json.dumps({"shared": {"frames": [{"name": "f"}]}, "profiles": [
        {"type": "sampled", "samples": [[0], [0]]},
        {"type": "sampled", "unit": "bytes", "samples": [[0]], "weights": [64]}]}))
    assert footfall.folded("a") == {("f",): 2}
    assert footfall.folded("--event", "bytes", "a") == {("f",): 64}
