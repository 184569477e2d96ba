"""The totals that a long trace stores give the same answers as its path."""

import json
import os

import pytest

from support.chunks import copy_without_totals

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="tracing needs x86-64")


def test_totals_agree_with_the_path(footfall, folder, compiled):
    footfall("record", "--trace", compiled("views/long_run.cc", "-O2", "-pthread"), "4")
    assert copy_without_totals(folder / "footfall.rec", folder / "path.rec") > 0

    def answers(name):
        rows = footfall.json("report", name)["rows"]
        return (sorted(json.dumps(row) for row in rows),
                footfall.folded("--by-thread", "--time", "2.3-", name),
                footfall("annotate", "--function", "descend", name).stdout.split("\n\n", 1)[1])

    assert answers("footfall.rec") == answers("path.rec")
