"""A newcomer's habits and slips get an answer, and cost no data."""

import pytest


@pytest.mark.parametrize("habit", ["-g", "--call-graph dwarf", "-g --call-graph=fp"])
def test_perfs_options_for_stacks_are_accepted(footfall, habit):
    assert footfall("record", *habit.split(), "echo", "ran").stdout == "ran\n"


@pytest.mark.parametrize("command", ["export -f folded -o footfall.rec",
                                     "export -f svg -o ./footfall.rec other footfall.rec",
                                     "export -f svg -o footfall.rec --baseline footfall.rec other",
                                     "view --web -o footfall.rec"])
def test_an_export_does_not_replace_its_input(footfall, folder, command):
    for name in "footfall.rec", "other":
        (folder / name).write_text("# precious\nmain 1\n")
    assert "would replace footfall.rec" in footfall(*command.split(), status=2).stderr
    assert (folder / "footfall.rec").read_text() == "# precious\nmain 1\n"


def test_an_empty_view_says_why(footfall):
    note = "nothing passes the filters"
    assert note in footfall("report", "--focus", "absent", "-", input="main 1\n").stdout
    assert note not in footfall("report", "--focus", "main", "-", input="main 1\n").stdout
    assert "nothing was sampled" in footfall("record", "-F", 1, "-e", "cpu-clock", "true").stderr


@pytest.mark.parametrize("name, status, is_crash", [("SEGV", 139, True), ("TERM", 143, False)])
def test_the_summary_tells_of_a_crash(footfall, name, status, is_crash):
    result = footfall("record", "sh", "-c", f"ulimit -c 0; kill -{name} $$", status=status)
    assert (f"crashed with SIG{name}" in result.stderr) == is_crash


def test_a_crash_is_told_where_nothing_was_recorded(footfall):
    footfall("record", "true")
    result = footfall("record", "-F", "1", "sh", "-c", "ulimit -c 0; kill -SEGV $$", status=139)
    assert "Segmentation fault" in result.stderr and "left as it was" in result.stderr
