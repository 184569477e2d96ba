"""What --push sends, against a stand-in that drops duplicates as Pyroscope does."""

import collections
import re

from support.pyroscope import serving


def push(footfall, *arguments):
    """The profiles that the server kept, which must hold every sample that was sent."""
    with serving() as server:
        errors = footfall("record", "--push", server.url, *arguments).stderr
    assert server.count() == int(re.search(r"pushed ([\d,]+)", errors)[1].replace(",", "")) > 0
    return server.profiles


def test_the_parts_of_a_large_interval_are_all_kept(footfall, compiled):
    profiles = push(footfall, "--every", 600, "-e", "cpu-clock:u", "-c", 200000, "--",
                    compiled("formats/maze.c", "-O1"), 600, 900)
    assert max(collections.Counter(profile.labels["process"] for profile in profiles).values()) > 1


def test_processes_that_get_the_same_labels_are_one_series(footfall, compiled):
    profiles = push(footfall, "--every", 600, "--label", "process=all", "--label", "service=all",
                    "--", "sh", "-c", '"$0" 60; "$1" 60 5', compiled("formats/work.c", "-O1"),
                    compiled("formats/maze.c", "-O1"))
    assert len(profiles) == 1
