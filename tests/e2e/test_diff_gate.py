"""diff --fail-above passes only a whole run that has not grown, and --repeatable steadies it."""

import json
import shutil
import subprocess

import pytest

from support.faults import has_content
from support.running import kill_recorder, run, wait_until

FAILED = 3


@pytest.fixture
def traced(footfall, compiled):
    def trace(name, *flags, options=(), fate=(), status=0):
        footfall("record", "--trace", "--repeatable", *options, "-o", name,
                 compiled("diff/rows.c", *flags), *fate, status=status)
        return name

    return trace


def failures(footfall, *arguments):
    result = footfall("diff", "--json", "--fail-above", 1, *arguments, status=None)
    gate = json.loads(result.stdout)["gate"]
    assert result.returncode == (0 if gate["passed"] else FAILED)
    assert all(failure in result.stderr for failure in gate["failures"])
    return "; ".join(gate["failures"])


@pytest.mark.parametrize("kind", [[], ["--counts"]])
@pytest.mark.parametrize("fate, options, status, reason", [
    ("crash", [], 139, "killed by SIGSEGV"),
    ("kill", [], 137, "killed by SIGKILL"),
    ("fail", [], 1, "ended with status 1, and that of old.rec with 0"),
    ("hang", ["-d", 0.3, "--kill"], 143, "new.rec is unfinished: a time limit"),
    ("", ["--stop", "checksum"], 0, "ends at another point"),
])
def test_a_run_that_ended_early_fails(footfall, traced, kind, fate, options, status, reason):
    old = traced("old.rec", options=kind)
    new = traced("new.rec", options=kind + options, fate=[fate], status=status)
    assert footfall.json("diff", old, new)["total"]["change"] < 0
    assert reason in failures(footfall, old, new)


@pytest.mark.parametrize("fate, reason", [("crash", "crashed with SIGSEGV"), ("kill", "SIGKILL")])
def test_a_script_cannot_hide_a_death(footfall, compiled, fate, reason):
    for name, word in ("old.rec", ""), ("new.rec", fate):
        footfall("record", "--trace", "--counts", "-o", name, "sh", "-c",
                 f"{compiled('diff/rows.c')} {word}; true")
    assert reason in failures(footfall, "old.rec", "new.rec")


def test_a_recording_that_was_cut_off_fails(footfall, compiled, traced):
    with footfall.start("record", "--trace", "--repeatable", compiled("diff/rows.c"), "hang",
                        stderr=subprocess.DEVNULL) as recorder:
        wait_until(lambda: has_content(footfall), "something to be saved")
        kill_recorder(recorder)
    assert "cut off" in failures(footfall, traced("old.rec"), "footfall.rec")


def test_a_run_that_went_on_untraced_fails(footfall, compiled):
    footfall("record", "--trace", compiled("translate/untraceable.c", "-O2", "-pthread"), "ptrace")
    assert "ran on untraced" in failures(footfall, "footfall.rec", "footfall.rec")


def test_unlike_methods_fail(footfall, compiled, traced):
    footfall("record", "--trace", "-o", "plain.rec", compiled("diff/rows.c"))
    assert "--repeatable" in failures(footfall, "plain.rec", traced("new.rec"))
    assert "--last" in failures(footfall, "new.rec", traced("tail.rec", options=["--last", 10]))


@pytest.mark.parametrize("option", ["--focus", "--function"])
def test_a_name_that_matches_nothing_fails(footfall, traced, option):
    old, renamed = traced("old.rec"), traced("renamed.rec", "-Dchecksum=digest", "-DROUNDS=300")
    assert not failures(footfall, option, "checksum", old, traced("same.rec"))
    assert "nothing" in failures(footfall, option, "chekcsum", old, "same.rec")
    for name in "checksum", "digest":
        assert "nothing" in failures(footfall, option, name, old, renamed)


def test_single_functions_are_judged(footfall, traced):
    files = traced("old.rec"), traced("new.rec", "-DROUNDS=110", "-DLOADS=50")
    assert not failures(footfall, *files)
    assert not failures(footfall, "--function", "process_row", "--function", "load", *files)
    assert "own cost of checksum grew" in \
        failures(footfall, "--function", "load", "--function", "checksum", *files)
    assert "total cost of process_row grew" in \
        failures(footfall, "--function", "process_row", "--sort", "total", *files)
    assert footfall.json("diff", "--function", "main", *files)["rows"][0]["name"] == "main"
    assert "chekcsum" in footfall("diff", "--function", "main", "--function", "chekcsum", *files,
                                  status=1).stderr


def test_a_reader_that_leaves_early_cannot_open_the_gate(footfall, traced):
    files = traced("old.rec"), traced("new.rec", "-DROUNDS=200")
    with footfall.start("diff", "--fail-above", 1, *files, stdout=subprocess.PIPE,
                        stderr=subprocess.DEVNULL) as process:
        process.stdout.close()
        assert process.wait(60) != 0


@pytest.mark.parametrize("flags", [["-O1"], ["-O1", "-static"]])
def test_repeatable_counts_ignore_the_environment_and_the_folder(footfall, folder, compiled, flags):
    counts = set()
    for size in 0, 0, 3, 40, 300:
        home = folder / ("job" + "x" * (size % 50))
        home.mkdir(exist_ok=True)
        program = shutil.copy(compiled("diff/rows.c", *flags), home)
        variables = [f"CI_SETTING_NUMBER_{n}={'x' * n}" for n in range(size)]
        result = run(["env", "-i", *variables, "ROWS_GREETING=hello", footfall.program, "record",
                      "--trace", "--counts", "--repeatable", program], cwd=folder)
        assert result.stdout == "hello\n"
        counts.add(footfall.json("info")["instructions"])
    assert len(counts) == 1 and counts.pop() > 100000
