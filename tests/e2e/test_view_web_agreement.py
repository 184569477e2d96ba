"""The page sums samples itself as the user narrows them. Under each of its filters, every panel
must show what the command line's JSON has."""

import collections
import re
from pathlib import Path

import pytest

from support.chromium import chromium
from support.firefox import firefox
from support.page import name_in_json, number
from support.workshop import SOURCE

pytest_plugins = ["support.page_fixtures"]


def filters_of(page, workshop, kind):
    """Each as a part of the page's address, its options, and the function that is in focus."""
    def focus(name):
        return f"focus={page.number_of('functions', name)}", ["--focus", f"^{name}$"], name

    def thread(name):
        return f"threads={page.number_of('threads', name)}", ["--threads", name], None

    def together(*parts):
        return ("&".join(part[0] for part in parts),
                [option for part in parts for option in part[1]], parts[0][2])

    none, running = ("", [], None), ("states=0", ["--state", "running"], None)
    seconds = workshop.footfall.json("info", getattr(workshop, kind))["duration_s"] or 0
    start, end = (round(1000 * seconds * share) for share in (0.2, 0.5))  # in the first phase
    time = (f"range={start}000000_{end}000000", ["--time", f"{start / 1000}-{end / 1000}"], None)
    if kind == "folded":
        return [none, focus("parse"), focus("read_token")]
    if kind == "counts":
        return [none, thread("dozer")]
    if kind == "trace":
        return [none, thread("dozer"), focus("second_phase")]
    filters = [none, time, focus("second_phase"),
               together(focus("first_phase"), time, thread("workshop"))]
    if kind == "wall":
        filters += [running, thread("dozer"), ("states=2", ["--state", "blocked"], None)]
    return filters


def stacks_of(tree):
    """From `tree --json`: how much ends at each path of functions, in all threads together."""
    stacks = collections.Counter()
    pending = [((), child) for thread in tree["threads"] for child in thread["children"]]
    for above, node in pending:
        path = (*above, (node["name"], node["module"]))
        stacks[path] += node["total"] - sum(child["total"] for child in node["children"])
        pending += [(path, child) for child in node["children"]]
    return +stacks


def totals_of(stacks, starts=lambda stack: [0]):
    """By path. A stack counts once toward each path that begins at one of its `starts`."""
    totals = collections.Counter()
    for stack, count in stacks.items():
        for path in {stack[start:end + 1] for start in starts(stack)
                     for end in range(start, len(stack))}:
            totals[path] += count
    return totals


def names_of(path):
    return [name for name, _ in path]


def ways_of(totals):
    """Each path as the name and total of each step, which tell namesakes in two modules apart."""
    return {tuple((path[end][0], totals[path[:end + 1]]) for end in range(len(path)))
            for path in totals}


def assert_tree(page, label, totals, name_column):
    """Every row has its total, and no child of an open row is missing."""
    way, shown, opened = [], set(), {()}
    for level, is_open, *cells in page.all_rows(label):
        name = name_in_json(cells[name_column].strip("▾▸").removesuffix("inlined"))
        way[level - 1:] = [(name, number(cells[1]))]
        shown.add(tuple(way))
        if is_open:
            opened.add(tuple(way))
    assert shown == {way for way in ways_of(totals) if way[:-1] in opened}


def assert_flame(page, totals):
    """Down the heaviest boxes."""
    ways, way = ways_of(totals), ()
    while len(way) < 3 and (below := [each[-1] for each in ways if each[:-1] == way]):
        page.press("j")
        name, total = re.match(r"(.*)Total \S+ · ([\d,]+)", page.text(".status")).groups()
        way += ((name_in_json(name), number(total)),)
        assert way in ways and number(total) == max(total for _, total in below)


def assert_functions(page, report):
    rows = [row[2:] for row in page.all_rows("Functions")]
    columns = {"self": 1, "total": 3, "calls": 4} if len(rows[0]) > 5 else {"self": 1, "calls": 2}
    keys = [key for key in columns if key in report["rows"][0]]
    assert sorted((name_in_json(row[-2]), *(number(row[columns[key]]) for key in keys))
                  for row in rows) \
        == sorted((row["name"], *(row[key] for key in keys)) for row in report["rows"])


def assert_relatives(page, stacks):
    name, module = page.selected_row("Functions")[-2:]
    [chosen] = {each for stack in stacks for each in stack
                if (each[0], Path(each[1]).name) == (name, module)}
    for label, way in (("Callees", 1), ("Callers", -1)):
        totals = totals_of({stack[::way]: count for stack, count in stacks.items()},
                           lambda stack: [i + 1 for i, each in enumerate(stack) if each == chosen])
        assert_tree(page, label, totals, 2)


def assert_source(page, report):
    expected = collections.defaultdict(lambda: [0, 0])
    for row in report["rows"]:
        if row.get("file") == str(SOURCE):
            expected[row["line"]] = [100 * row[key] / report["total"] for key in ("total", "self")]
    for _, _, total, self, line, _ in page.all_rows("Source"):
        shown = [float(share.strip("<>%") or 0) for share in (total, self)]
        assert shown == pytest.approx(expected.pop(int(line), [0, 0]), abs=0.101)
    assert not expected


def assert_waits(page, waits):
    shown = {cells[2].strip("▾▸"): number(cells[1])
             for level, _, *cells in page.all_rows("Waits") if level == 1}
    threads = {cells[2].strip("▾▸"): int(cells[4])
               for level, _, *cells in page.all_rows("Waits") if level == 1}
    assert threads == {cause["cause"] or "cause not known": len(cause["threads"])
                       for cause in waits["causes"]}
    assert shown == {cause["cause"] or "cause not known": cause["samples"]
                     for cause in waits["causes"]}


@pytest.mark.parametrize("driver", [chromium, firefox], indirect=True, scope="module")
@pytest.mark.parametrize("kind", ["cpu", "wall", "trace", "counts", "folded"])
def test_each_panel_under_each_filter(page, workshop, kind):
    recording = getattr(workshop, kind)
    page.open(recording)
    for fragment, options, focus in filters_of(page, workshop, kind):
        def json(*command):
            return workshop.footfall.json(*command, *options, recording)

        report = json("report")
        page.go(f"tab=functions&{fragment}")
        assert page.selected_count() == report["total"] > 0
        assert_functions(page, report)
        if kind == "counts":
            continue
        stacks = stacks_of(json("tree"))
        page.press("g")
        assert_relatives(page, stacks)
        page.go(f"tab=functions&{fragment}&function={page.number_of('functions', focus or '')}")
        assert_relatives(page, stacks)

        totals = totals_of(stacks, lambda stack: [names_of(stack).index(focus) if focus else 0])
        below_root = {path[1:]: total for path, total in totals.items() if path[1:]}
        inverted = totals_of(stacks_of(json("tree", "--invert")))
        for invert, in_tree, in_flame in (("", totals, below_root if focus else totals),
                                          ("true", inverted, inverted)):
            page.go(f"tab=tree&invert={invert}&{fragment}")
            page.press("*")
            assert_tree(page, "Call tree", in_tree, 4)
            page.go(f"tab=flame&invert={invert}&{fragment}")
            assert_flame(page, in_flame)

        if kind in ("cpu", "wall"):
            page.go(f"tab=source&function={page.number_of('functions', 'polish')}&{fragment}")
            assert_source(page, json("report", "--by", "line"))
        if kind == "wall":
            page.go(f"tab=waits&{fragment}")
            assert_waits(page, json("waits"))


@pytest.mark.parametrize("kind", ["trace", "counts"])
def test_coverage(page, workshop, kind):
    page.open(getattr(workshop, kind), fragment="#tab=coverage")
    [file] = workshop.footfall.json("coverage", getattr(workshop, kind))["files"]
    [row] = page.rows("Coverage by file")
    assert [cell.split()[0] for cell in row[1:]] == [
        "{run}/{total}".format(**file[key]) for key in ("lines", "functions", "branches")]
    expected = {line["line"]: line["count"] for line in file["line_counts"]}
    for fragment in ("tab=coverage", f"tab=source&function={page.number_of('functions', 'main')}"):
        page.go(fragment)
        rows = page.all_rows("Source")
        assert {int(line): number(runs) for _, _, runs, line, _ in rows if runs.strip("?")} \
            == expected


def amount_of(text):
    """A count or a duration, to the three digits that the page gives."""
    digits, _, unit = text.partition(" ")
    return float(digits.replace(",", "")) * {"µs": 1e3, "ms": 1e6, "s": 1e9}.get(unit, 1)


@pytest.mark.parametrize("kind, earlier", [("folded", "earlier_folded"), ("wall", "shorter_wall"),
                                           ("trace", "shorter_trace")])
def test_diff(page, workshop, kind, earlier):
    new, old = getattr(workshop, kind), getattr(workshop, earlier)
    page.open(new, "--baseline", old)
    tolerance = 0.005 * (kind == "wall")
    for fragment, options, _ in filters_of(page, workshop, kind):
        if {"--time", "--threads"} & {*options}:
            continue
        page.go(fragment)
        diff = workshop.footfall.json("diff", *options, old, new)
        whole = re.match(r"(.*) → ([\d,.]+(?: [nµm]?s\b)?)", page.text(".legend b")).groups()
        assert [*map(amount_of, whole)] == pytest.approx(
            [diff["total"]["old"], diff["total"]["new"]], rel=tolerance)
        shown = sorted((name.removesuffix("within noise"), name.endswith("within noise"),
                        amount_of(before), amount_of(after))
                       for *_, before, after, name, _ in page.all_rows("Changes by function"))
        expected = sorted((row["name"], bool(self.get("within_noise")), self["old"], self["new"])
                          for row in diff["rows"] if (self := row["self"])["change"])
        assert shown == [pytest.approx(row, rel=tolerance) for row in expected]
