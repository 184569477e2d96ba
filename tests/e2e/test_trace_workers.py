"""Several workers encode the logs of busy threads, and the trace is the same as with one."""

import os

import pytest

from support.running import run

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="tracing needs x86-64")


@pytest.fixture
def record(footfall, folder, compiled):
    """On one CPU, so that six threads always outrun a worker. Gives each one's calls of leaf()."""
    program = compiled("translate/busy_threads.c", "-O1", "-pthread")

    def with_workers(limit, *options):
        result = run(["taskset", "-c", min(os.sched_getaffinity(0)), "env",
                      f"FOOTFALL_WORKERS={limit}", footfall.program, "record", "--trace", *options,
                      "--", program], cwd=folder)
        used = footfall.json("info")["counters"].get("encoding_threads", 1)
        assert min(limit, 2) <= used <= limit
        return {name: int(calls) for name, calls in map(str.split, result.stdout.splitlines())}

    return with_workers


def calls_of_leaf(footfall, thread):
    rows = footfall.json("report", "--threads", thread)["rows"]
    return sum(row["calls"] for row in rows if row["name"] == "leaf")


def stacks_of_walks(footfall):
    """Only the program's own work is the same in each run, and no thread's id is."""
    return {(stack[0].split()[0], *stack[1:]): count
            for stack, count in footfall.folded("--by-thread").items() if "branch" in stack}


def test_the_stacks_are_those_of_one_worker(footfall, record):
    record(1)
    expected = stacks_of_walks(footfall)
    assert len({stack[0] for stack in expected}) == 12
    record(4)
    assert stacks_of_walks(footfall) == expected


@pytest.mark.parametrize("options", [(), ("--counts",)], ids=["path", "counts"])
def test_each_thread_has_the_calls_that_it_counted(footfall, record, options):
    counted = record(4, *options)
    assert len(counted) == 12
    assert {thread: calls_of_leaf(footfall, thread) for thread in counted} == counted
