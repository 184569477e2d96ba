"""Several events in one recording."""

import re

import pytest

FAULTS = 100 * 20


@pytest.fixture
def program(compiled):
    return compiled("views/two_costs.c", "-O1")


def totals(report):
    return {row["name"]: row["total"] for row in report["rows"]}


@pytest.mark.parametrize("events", [["-e", "cpu-clock", "-e", "page-faults"],
                                    ["-e", "page-faults,cpu-clock,page-faults"]])
def test_each_event_has_its_own_samples(footfall, program, events):
    assert re.search(r"samples.*; [\d,]+ samples of", footfall("record", *events, program).stderr)
    assert sorted(event["name"] for event in footfall.json("info")["events"]) == \
        ["cpu-clock", "page-faults"]
    clock = footfall.json("report", "--event", "cpu-clock")
    faults = footfall.json("report", "--event", "page-faults")
    assert totals(clock)["spin"] > clock["total"] / 2
    assert totals(faults)["touch"] > totals(faults).get("spin", 0)

    both = footfall.json("report")
    for alone in (clock, faults):
        assert sorted((row["name"], row["total"]) for row in alone["rows"]) == sorted(
            (row["name"], column["total"]) for row in both["rows"] for column in row["events"]
            if column["event"] == alone["event"] and column["total"])
    text = footfall("report").stdout
    assert re.search(r"^ +\S+ +\S+\n( +self +total +(samples|events)){2} ", text, re.M)
    assert re.search(r"^( +\S+% +\S+% +[\d,]+){2} +two_costs +touch$", text, re.M)
    assert "--event picks" in footfall("tree").stderr


def test_an_event_that_comes_in_bursts_is_counted_by_its_periods(footfall, program):
    footfall("record", "-e", "page-faults", program)
    report = footfall.json("report")
    weight = sum(row["self_weight"] for row in report["rows"])
    assert report["unit"] == "events"
    assert report["total"] == weight > footfall.json("info")["samples"]
    assert sum(footfall.folded().values()) == weight
    assert "--weights" not in footfall("report").stdout


def test_a_period_applies_to_a_later_event_too(footfall, program):
    footfall("record", "-e", "major-faults,minor-faults:u", "-c", "20", program)
    report = footfall.json("report", "--event", "minor-faults")
    touch = next(row for row in report["rows"] if row["name"] == "touch")
    assert touch["self_weight"] == 20 * touch["self"] == pytest.approx(FAULTS, rel=0.05)


def test_refusals(footfall, program):
    assert "lacks the name" in footfall("record", "-e", "cpu-clock,", program, status=125).stderr
    assert "nonsense" in footfall("record", "-e", "cpu-clock,nonsense", program, status=125).stderr
    assert "one event" in footfall("top", "-e", "cpu-clock,page-faults", program, status=125).stderr
