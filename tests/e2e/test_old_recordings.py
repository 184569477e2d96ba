"""Recordings from every released format open whole, without their binary, with the same answers."""

import pytest

from support.running import ROOT

RECORDINGS = sorted((ROOT / "tests/recordings").glob("version-*/*.recording"))
FIBONACCI_CALLS = 2 * 1346269 - 1


def test_there_is_one_of_each_mode():
    assert {path.stem for path in RECORDINGS} == {"cpu", "wall", "trace", "counts", "last"}


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_the_answers_stay(footfall, path):
    assert footfall.json("info", path)["finished"]
    assert sorted(footfall("export", "-f", "folded", path).stdout.splitlines()) == \
        sorted(path.with_suffix(".folded").read_text().splitlines())
    lines = footfall.json("report", "--by", "line", path)["rows"]
    assert ("fibonacci", 16) in [(row["name"], row["line"]) for row in lines]
    if path.stem in ("trace", "counts"):
        assert footfall.json("report", path)["rows"][0]["calls"] == FIBONACCI_CALLS
