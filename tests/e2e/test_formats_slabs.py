"""The Firefox Profiler's binary container, and the newest layout of its tables."""

import array
import gzip
import json
import struct

import pytest

from support.readers import firefox_functions

JSON_SLAB = 10
SLAB_TYPES = {code: number for number, code in enumerate("bBhHiIfdqQ")}


def container(slabs, version=1):
    """Of (type, bytes). The last is the root."""
    start = 20 + 12 * len(slabs)
    table = body = b""
    for kind, data in slabs:
        body += bytes(-(start + len(body)) % 8)
        table += struct.pack("<3I", kind, start + len(body), len(data))
        body += data
    header = b"\xdc\xdfJSLB\1\0" + struct.pack("<3I", version, len(slabs), len(slabs) - 1)
    return header + table + body


def encode(profile):
    """Each array.array gets a slab, and so do the shared tables."""
    slabs = []

    def add(value):
        slabs.append((SLAB_TYPES[value.typecode], value.tobytes()) if isinstance(value, array.array)
                     else (JSON_SLAB, json.dumps(value, default=add).encode()))
        return {"$s": len(slabs) - 1}

    add(profile | {"shared": add(profile["shared"])})
    return container(slabs)


def table(length, blank="", **columns):
    return {"length": length, **{name: [0] * length for name in blank.split()}, **columns}


def newest_profile():
    """main, in app and app.c, calls a label, which has no library, file or line."""
    has_address, has_line, has_source = 2, 16, 8
    return {
        "meta": {"preprocessedProfileVersion": 75, "version": 36, "interval": 1, "startTime": 0,
                 "processType": 0, "product": "app", "symbolicated": True, "markerSchema": [],
                 "categories": [{"name": "Other", "color": "grey", "subcategories": ["Other"]}]},
        "libs": [{"name": "app", "path": "/bin/app", "debugName": "app", "breakpadId": ""}],
        "shared": {
            "stringArray": ["main", "label", "app.c"],
            "stackTable": table(2, frame=array.array("i", [0, 1]),
                                prefixOffset=array.array("i", [0, 1])),
            "frameTable": table(
                2, "lib category subcategory nativeSymbol innerWindowID column originalLocation",
                flags=array.array("B", [has_address | has_line, 0]), func=array.array("i", [0, 1]),
                address=array.array("I", [0x1000, 0]), line=array.array("i", [10, 0])),
            "funcTable": table(2, "resource source lineNumber columnNumber originalLocation",
                               flags=array.array("B", [has_source, 0]),
                               name=array.array("i", [0, 1])),
            "sources": table(1, filename=[2], id=[None], startLine=[1], startColumn=[1],
                             sourceMapURL=[None], content=[None]),
            "resourceTable": table(0, "name host type"),
            "nativeSymbols": table(0, "libIndex address name functionSize"),
            "sourceLocationTable": table(0, "source line column")},
        "threads": [{
            "name": "app", "pid": "1", "tid": 1, "isMainThread": True, "processType": "default",
            "processStartupTime": 0, "processShutdownTime": None, "registerTime": 0,
            "unregisterTime": None, "pausedRanges": [],
            "markers": table(0, "name startTime endTime phase category data"),
            "samples": table(3, stack=[0, 1, 1], timeDeltas=array.array("d", [1, 1.5, 250]),
                             weight=[3, 4, 5], weightType="samples")}]}


def test_slabs_agree_with_the_firefox_profiler(footfall, folder):
    (folder / "a.jslb.gz").write_bytes(gzip.compress(encode(newest_profile())))
    rows = footfall.json("report", "a.jslb.gz")["rows"]
    assert {row["name"]: (row["self"], row["total"]) for row in rows} == \
        firefox_functions(folder / "a.jslb.gz") == {"main": (3, 12), "label": (9, 9)}
    assert footfall.json("info", "a.jslb.gz")["duration_s"] == pytest.approx(0.2515)


def test_a_cell_whose_flag_is_clear_is_empty(footfall, folder):
    (folder / "a").write_text(json.dumps(newest_profile(), default=list))
    report = footfall.json("report", "a")
    assert {row["name"]: row["module"] for row in report["rows"]} == \
        {"main": "/bin/app", "label": ""}
    assert report["caveats"] == []
    lines = footfall.json("report", "--by", "line", "a")["rows"]
    assert [row["self"] for row in lines if "app.c" in json.dumps(row)] == [3]


@pytest.mark.parametrize("data, message", [
    (encode(newest_profile())[:30], "table of slabs is cut off"),
    (encode(newest_profile())[:-1], "is cut off"),
    (container([(JSON_SLAB, b"{}")], version=2), "JsonSlabs version 2"),
    (container([(JSON_SLAB, b'{"$s": 1}')]), "a slab that is missing"),
    (container([(11, b"")]), "of type 11"),
    (container([(1, bytes(99999)), (JSON_SLAB, b'[{"$s": 1}]')]), "nested more than"),
    (container([(1, bytes(999)), (JSON_SLAB, b'[{"$s":0}, {"$s":0}, {"$s":0}]')]), "2 times"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_damaged_slabs_are_refused(footfall, folder, data, message):
    (folder / "a").write_bytes(data)
    assert message in footfall("report", "a", status=1).stderr
