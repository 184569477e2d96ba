"""What other tools write, in the forms that their own readers accept."""

import json

import pytest

from support.protobuf import message
from support.readers import Pprof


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
