"""Help, usage errors, exit statuses and the files that `record` leaves."""

import re
import stat

import pytest

from support.running import run


def commands(footfall):
    overview = footfall("--help").stdout.split("Examples:")[0]
    return re.findall(r"^  ([a-z][\w-]*) ", overview, re.MULTILINE)


def test_every_command_has_help_with_examples(footfall):
    names = commands(footfall)
    assert {"record", "report", "coverage", "doctor", "tprof"} <= set(names)
    for name in names:
        result = footfall(name, "--help", status=255 if name.startswith("gsp-") else 0) \
            if name != "gsp-stackcollapse" else footfall("help", name)
        assert result.stdout.startswith(f"Usage: footfall {name}")
        assert "\nExamples:\n" in result.stdout, name


def test_version(footfall):
    assert re.fullmatch(r"footfall \d+\.\d+\.\d+\n", footfall("--version").stdout)


@pytest.mark.parametrize("arguments, status, message", [
    (["frobnicate"], 2, "no command 'frobnicate'"),
    (["report", "--colour"], 2, "no option --colour"),
    (["reprot"], 2, "did you mean report?"),
    (["help", "anotate"], 2, "did you mean annotate?"),
    (["report", "--treads=a"], 2, "did you mean --threads?"),
    (["tree", "--thre"], 2, "did you mean --threshold or --threads?"),
    (["report", "--zzz"], 2, "see footfall report --help"),
    (["report", "--by"], 2, "--by needs a value"),
    (["report", "--by", "size"], 2, "one of function|line"),
    (["report", "--time", "3-1"], 2, "--time takes seconds"),
    (["report", "--focus", "("], 2, "not a regular expression"),
    (["report", "--pid", "1,x"], 2, "process ids"),
    (["report"], 1, "record first"),
    (["export"], 2, "choose a format"),
    (["diff", "only.rec"], 2, "two files"),
    (["record"], 125, "nothing to record"),
    (["record", "-F", "0", "true"], 125, "-F must be at least 1"),
    (["record", "--wall", "-a"], 125, "only for --cpu"),
    (["record", "--counts", "true"], 125, "only for --trace"),
    (["record", "--trace", "--wall", "true"], 125, "cannot go together"),
    (["record", "--export", "a.doc", "true"], 125, "does not tell the format"),
    (["record", "no-such-program"], 127, "cannot run no-such-program"),
    (["record", "/etc/passwd"], 126, "Permission denied"),
])
def test_wrong_usage_is_explained_and_leaves_nothing(footfall, folder, arguments, status, message):
    result = footfall(*arguments, status=status)
    assert message in result.stderr
    assert result.stdout == ""
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("mode", ["--cpu", "--wall", "--trace"])
def test_the_command_keeps_its_output_and_status(unprivileged, mode):
    result = unprivileged("record", mode, "sh", "-c", "echo out; echo err >&2; exit 7", status=7)
    assert result.stdout == "out\n"
    assert result.stderr.startswith("err\n") and "next: footfall" in result.stderr
    assert unprivileged("record", mode, "-q", "-o", "killed.rec", "sh", "-c", "kill -TERM $$",
                        status=143).stderr == ""


@pytest.mark.parametrize("mode", ["--cpu", "--wall", "--trace"])
def test_threads_are_chosen_while_recording(footfall, compiled, mode):
    spin = compiled("source/spin.c", "-O2")
    footfall("record", mode, "--threads", "spi", "sh", "-c", f"{spin} 50 50; true")
    assert {row["name"] for row in footfall.json("report", "--by", "thread")["rows"]} == {"spin"}


def test_the_command_inherits_ignored_signals(footfall):
    show = ["grep", "^Sig[IB]", "/proc/self/status"]
    ignoring = ["env", "--ignore-signal=INT,PIPE,CHLD"]
    assert run([*ignoring, footfall.program, "record", "-q", *show], cwd=footfall.folder).stdout \
        == run([*ignoring, *show]).stdout


def test_an_old_recording_moves_only_once_recording_begins(footfall, folder):
    (folder / "footfall.rec").write_text("precious")
    footfall("record", "no-such-program", status=127)
    assert (folder / "footfall.rec").read_text() == "precious"
    footfall("record", "--wall", "--export", "flame.svg", "sleep", "0.1")
    assert (folder / "footfall.rec.old").read_text() == "precious"
    assert stat.S_IMODE((folder / "footfall.rec").stat().st_mode) == 0o600
    assert sorted(path.name for path in folder.iterdir()) == \
        ["flame.svg", "footfall.rec", "footfall.rec.old"]


def test_a_command_does_not_run_if_its_recording_cannot_be_made(footfall, folder):
    result = footfall("record", "-o", "absent/a.rec", "touch", "ran", status=125)
    assert "cannot create absent/a.rec: No such file" in result.stderr
    assert not (folder / "ran").exists()
