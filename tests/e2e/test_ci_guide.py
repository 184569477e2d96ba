"""Runs the scripts of docs/ci.md as they stand there, on a good change and on a bad one."""

import os
import re
from xml.etree import ElementTree

import pytest

from support.coverage import copy_project
from support.running import BUILD, ROOT, run

TOOLS = [("make", "c"), ("cargo", "rust"), ("go", "go")]


def job(title, folder, status, **variables):
    script = re.search(rf"### {title}\n\n```sh\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.S)
    return run(["sh", "-ec", script[1]], status, cwd=folder, timeout=600,
               env={"PATH": f"{BUILD}:{os.environ['PATH']}", "CARGO_NET_OFFLINE": "true",
                    "GOPROXY": "off", "GOFLAGS": "-buildvcs=false", **variables})


@pytest.mark.parametrize("tool, language", TOOLS)
def test_coverage(folder, tool, language):
    copy_project(language, folder, whole_test=False)
    assert "which is under 90%" in job(f"Coverage with {tool}", folder, 3).stderr
    methods = ElementTree.parse(folder / "coverage.xml").iter("method")
    assert {re.search(r"\w+$", method.get("name"))[0].lower(): method.get("line-rate")
            for method in methods} == {"digits": "1.0000", "kibibytes": "0.0000"}
    copy_project(language, folder)
    job(f"Coverage with {tool}", folder, 0)


def commit(folder):
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    run([*git, "commit", "-qa", "--allow-empty", "-m", "change"])
    return run([*git, "rev-parse", "HEAD"]).stdout.strip()


@pytest.mark.parametrize("tool, language", [
    TOOLS[0], *(pytest.param(*row, marks=pytest.mark.slow) for row in TOOLS[1:])])
def test_instructions(folder, tool, language):
    copy_project(language, folder)
    run(["sh", "-c", "git init -q && git add ."], cwd=folder)
    base, same = commit(folder), commit(folder)
    (bench,) = [*folder.glob("*/bench.*"), *folder.glob("*_test.go")]
    bench.write_text(bench.read_text().replace("1000 /* @size */", "1020"))
    slower = commit(folder)
    title = f"Instructions with {tool}"
    job(title, folder, 0, BASE=base, HEAD=same)
    assert "which is above 1%" in job(title, folder, 3, BASE=base, HEAD=slower).stderr
