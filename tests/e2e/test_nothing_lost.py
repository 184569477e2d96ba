"""What the user had stays: earlier recordings, inputs, a clean folder, and room on the disk."""

import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from support.faults import has_content
from support.running import kill_recorder, serving_pid, started, wait_until

SPIN = ["sh", "-c", "while :; do :; done"]
MODES = pytest.mark.parametrize("mode", ["--cpu", "--wall", "--trace"])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("options, status", [
    (["--trace", "--start", "mian"], 125),
    (["--trace", "--start", "abort"], 0),
    (["--trace", "--counts", "--start", "mian"], 125),
    (["--trace", "--last", "10", "--start", "mian"], 125),
    (["--wall", "--threads", "nobody"], 0),
    (["--threads", "nobody", "--export", "flame.svg"], 0),
])
def test_a_run_that_recorded_nothing_replaces_nothing(footfall, folder, options, status):
    for name in "footfall.rec", "footfall.rec.old", "flame.svg":
        (folder / name).write_text(name)
    before = contents(folder)
    assert "nothing was" in footfall("record", "-q", *options, "true", status=status).stderr
    assert contents(folder) == before


@pytest.mark.parametrize("options", [[], ["--counts"], ["--last", "10"]])
def test_a_run_that_recorded_something_keeps_the_one_before(footfall, folder, options):
    (folder / "footfall.rec").write_text("earlier")
    footfall("record", "--trace", *options, "true")
    assert (folder / "footfall.rec.old").read_text() == "earlier"
    assert footfall.json("info")["instructions"] > 1000


def test_no_output_replaces_an_input_or_another_output(footfall, folder, compiled):
    shutil.copy(compiled("source/spin.c", "-O2"), folder / "spin")
    footfall("record", "--trace", "--counts", "-o", "a.rec", "./spin", 1, 1)
    for copy in "b.rec", "footfall.rec", "c.rec.old", "c.rec":
        shutil.copy(folder / "a.rec", folder / copy)
    (folder / "soft.svg").symlink_to("a.rec")
    (folder / "hard.svg").hardlink_to(folder / "b.rec")
    (folder / "ahead.svg").symlink_to("new.rec")
    (folder / "old.svg").symlink_to("c.rec.old")
    (folder / "a.rec.html").symlink_to("a.rec")
    before = contents(folder)
    for line in ["export -o soft.svg a.rec", "export -f folded -o ./footfall.rec",
                 "export -o hard.svg --baseline b.rec a.rec", "export -f lcov -o spin a.rec",
                 "diff -o soft.svg a.rec b.rec", "diff -o hard.svg a.rec b.rec",
                 "symbolize -o spin a.rec", "symbolize -o soft.svg a.rec", "view --web a.rec",
                 "record -o x.svg --export x.svg true", "record -o new.rec --export ahead.svg true",
                 "record --export x.svg --export ./x.svg true", "record -o spin ./spin 1 1",
                 "record -o c.rec --export old.svg true", "record -o b.rec cat hard.svg",
                 "record -o spin --remote ./absent --image spin@0x1000", "tprof -o spin ./spin",
                 "gsp-syms -i spin -t a.rec -o soft.svg"]:
        result = footfall(*line.split(), status=None)
        assert result.returncode in (2, 125) and "would replace" in result.stderr, line
        assert contents(folder) == before, line
    with open(folder / "a.rec") as given:
        assert "would replace" in footfall("export", "-o", "soft.svg", "-", stdin=given,
                                           status=2).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_command_leaves_no_file(footfall, folder, compiled, number):
    """gsp-trace opens its output and then waits for a stub that never answers."""
    with socket.create_server(str(folder / "stub"), family=socket.AF_UNIX) as stub, \
            footfall.start("gsp-trace", "-i", compiled("source/spin.c", "-O2"), "-g", "./stub",
                           "-o", "out", stderr=subprocess.DEVNULL) as tracer:
        stub.settimeout(30)
        with stub.accept()[0]:
            recorder = serving_pid(tracer)
            assert any(folder in link.resolve().parents
                       for link in Path(f"/proc/{recorder}/fd").iterdir())
            os.kill(recorder, number)
        tracer.wait(30)
    assert os.listdir(folder) == ["stub"]


def test_a_killed_every_is_recovered_by_the_next_run(footfall, folder):
    def saved():
        parts = list(folder.glob("profiles/*.part"))
        return footfall.json("info", parts[0])["samples"] if parts else 0

    options = ["record", "--every", 600, "-o", "profiles/", "--label", "zone=a"]
    with started(SPIN) as target, footfall.start(*options, "-p", target.pid) as recorder:
        wait_until(lambda: saved() > 100, "samples to be saved")
        assert "recovered" not in footfall(*options, "true").stderr  # its recorder still lives
        kill_recorder(recorder)
    samples = saved()
    assert f"recovered {samples:,} samples" in footfall(*options, "true").stderr
    files = list((folder / "profiles").iterdir())
    assert {file.suffix for file in files} == {".rec"}
    assert max(footfall.json("info", file)["samples"] for file in files) == samples


@MODES
def test_max_size_ends_the_recording_only(footfall, folder, mode):
    options = [] if mode == "--trace" else ["--raw-stack", 4096, "-F", 999]
    with started(SPIN) as target:
        errors = footfall("record", mode, *options, "--max-size", "100k", "-p", target.pid).stderr
        assert target.poll() is None
    assert "--max-size" in errors and footfall.json("info")["finished"]
    assert 100000 <= (folder / "footfall.rec").stat().st_size < 1000000


@MODES
def test_kill_ends_a_hung_command_with_its_children(footfall, mode):
    script = "sleep 600 & echo $!; while :; do :; done"
    result = footfall("record", mode, "-d", 0.5, "--kill", "sh", "-c", script, status=143)
    assert int(result.stdout) and has_content(footfall)  # `sleep` held the output open
    assert footfall.json("info")["finished"]


def test_kill_insists(footfall):
    footfall("record", "--trace", "--stop", "wait3", "--kill", "sh", "-c",
             "trap '' TERM; sleep 600; true", status=137)


def test_kill_spares_a_command_that_ends_in_time(footfall):
    footfall("record", "--trace", "-d", 100, "--kill", "sh", "-c", "exit 7", status=7)
    assert "needs a limit" in footfall("record", "--kill", "true", status=125).stderr
    assert "only for a command" in footfall("record", "--kill", "-p", 1, status=125).stderr
