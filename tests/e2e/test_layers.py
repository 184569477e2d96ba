"""The shape of the source: includes point down the layers, and only the top one prints or exits."""

import graphlib
import re

from support.running import ROOT

LAYERS = ["cli", "fleet", "capture", "view", "formats", "analysis", "recording", "unwind", "binary",
          "arch", "base"]


def includes():
    for path in (ROOT / "src").rglob("*.[ch]"):
        layer = path.relative_to(ROOT / "src").parts[0]
        for included in re.findall(r'^#include "(?:src/)?(\w+)/', path.read_text(), re.MULTILINE):
            yield path, layer, included


def test_includes_point_down():
    found = list(includes())
    assert {layer for _, layer, _ in found} == set(LAYERS)
    assert [(path, included) for path, layer, included in found
            if LAYERS.index(included) < LAYERS.index(layer)] == []


def module_of(path):
    """x.c, x.h and x_private.h are one module."""
    return re.sub(r"(_private)?\.[ch]$", "", path)


def test_no_include_cycle_between_modules():
    graph = {}
    for path in (ROOT / "src").rglob("*.[ch]"):
        module = module_of(str(path.relative_to(ROOT / "src")))
        included = re.findall(r'^#include "(?:src/)?(.+)"', path.read_text(), re.MULTILINE)
        graph.setdefault(module, set()).update(set(map(module_of, included)) - {module})
    assert "capture/capture" in graph["capture/session"]
    graphlib.TopologicalSorter(graph).prepare()


def test_a_capture_knows_no_view():
    assert [path for path, layer, included in includes()
            if layer == "capture" and included == "view"] == []


def test_only_the_command_line_prints_errors_or_exits():
    assert [path for path in (ROOT / "src").rglob("*.c")
            if path.relative_to(ROOT / "src").parts[0] != "cli"
            and re.search(r"\bstderr\b|\bperror\(|(?<![\w.>])exit\(", path.read_text())] == []
