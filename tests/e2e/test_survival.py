"""The target outlives the recorder, whenever and however the user kills or suspends that."""

import contextlib
import itertools
import os
import random
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.faults import has_content, sized
from support.running import PROGRAMS, environment, run, serving_pid, started, wait_until
from support.terminal import terminal_running

SOURCES = PROGRAMS / "survival"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
STOPS, STEP = "--wall by stops", "--trace --engine step"
WAYS = ["--trace", STEP, STOPS, "--wall", "--cpu", "--cpu --deep-stacks", "--trace --counts"]
BLOWS = [(os.kill, signal.SIGKILL), (os.killpg, signal.SIGTSTP), (os.killpg, signal.SIGKILL),
         (os.killpg, signal.SIGSTOP), (os.kill, signal.SIGQUIT)]


@pytest.fixture(params=["C", "Go", "node", "JVM"])
def squares(request, folder, compiled):
    if request.param == "Go":
        run(["go", "build", "-o", folder / "squares", SOURCES / "squares.go"],
            env={"GOCACHE": str(folder.parent / "go-cache")})
        return [folder / "squares"]
    if request.param == "JVM":
        run(["javac", "-d", folder, SOURCES / "Squares.java"])
        return ["java", "-Xmx64m", "-cp", folder, "Squares"]
    if request.param == "node":
        return ["node", SOURCES / "squares.js"]
    return [compiled("survival/squares.c", "-O2", "-pthread")]


def answers(process, number):
    process.stdin.write(b"%d\n" % number)
    return select.select([process.stdout], [], [], 60)[0] and \
        process.stdout.readline() == b"%d\n" % number ** 2


def state_of(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0]
    return "Z"


def is_untraced(pid):
    return "TracerPid:\t0\n" in Path(f"/proc/{pid}/status").read_text()


@contextlib.contextmanager
def job(command, folder, **options):
    """As a shell starts it: in a group but no session of its own, so that SIGTSTP stops it."""
    with subprocess.Popen(["prlimit", "--core=0", *map(str, command)], process_group=0, cwd=folder,
                          env=environment(), **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def record_command(footfall, compiled, way):
    prefix = [compiled("wall/deny.c"), "perf"] if way == STOPS else []
    return [*prefix, footfall.program, "record", "-q", *way.removesuffix(" by stops").split()]


@sized(len(WAYS), 250)
def test_an_attached_target_survives(footfall, folder, compiled, squares, count):
    chance = random.Random(1)
    with started(squares, cwd=folder, **PIPES) as target:
        assert answers(target, 0)
        for number, way, (send, blow) in zip(range(count), itertools.cycle(WAYS),
                                             itertools.cycle(BLOWS)):
            what = f"round {number}: {way}, {blow.name}"
            with job([*record_command(footfall, compiled, way), "-p", target.pid], folder,
                     stderr=subprocess.DEVNULL) as supervisor:
                recorder = serving_pid(supervisor)
                time.sleep(0.6 * chance.random() ** 2)
                assert supervisor.poll() is None, what
                send(supervisor.pid, blow)
                if blow in (signal.SIGTSTP, signal.SIGSTOP):
                    wait_until(lambda: state_of(supervisor.pid) == "T", "the job to stop")
                    # One instruction at a time, a runtime can take minutes to answer.
                    assert way == STEP or answers(target, number), what
                else:
                    assert supervisor.wait(60) == -blow, what
            wait_until(lambda: state_of(recorder) == "Z", f"the recorder to end in {what}", 120)
            assert answers(target, number) and is_untraced(target.pid), what
            for file in folder.glob("footfall.rec"):
                assert footfall.json("info")["finished"], what
                file.unlink()
        assert target.communicate(timeout=60)[0] == b"" and target.returncode == 0


@pytest.mark.parametrize("way", ["--cpu", STOPS, "--trace", STEP])
def test_a_command_survives_and_keeps_its_job_control(footfall, folder, compiled, way):
    script = "echo $$; while read number; do echo $((number * number)); done; echo end"
    with job([*record_command(footfall, compiled, way), "sh", "-c", script], folder,
             stderr=subprocess.DEVNULL, **PIPES) as supervisor:
        command, recorder = int(supervisor.stdout.readline()), serving_pid(supervisor)
        assert os.getpgid(command) == supervisor.pid
        os.killpg(supervisor.pid, signal.SIGTSTP)
        supervisor.stdin.write(b"3\n")
        assert not select.select([supervisor.stdout], [], [], 0.2)[0]
        os.killpg(supervisor.pid, signal.SIGCONT)
        assert supervisor.stdout.readline() == b"9\n"
        supervisor.kill()
        wait_until(lambda: state_of(recorder) == "Z", "the recorder to end")
        assert answers(supervisor, 4) and is_untraced(command)
        assert supervisor.communicate(timeout=60)[0] == b"end\n"
    assert footfall.json("info")["finished"]


def test_the_file_is_completed_when_the_whole_job_is_killed(footfall, folder):
    with job([footfall.program, "record", "--trace", "sh", "-c", "while :; do :; done"],
             folder) as supervisor:
        recorder = serving_pid(supervisor)
        wait_until(lambda: has_content(footfall), "something to be saved")
    wait_until(lambda: state_of(recorder) == "Z", "the recorder to end")
    assert footfall.json("info")["finished"]


def test_the_death_of_the_recording_process_is_reported(footfall):
    result = footfall("record", "sh", "-c", "kill -KILL $PPID", status=125)
    assert "was killed by SIGKILL" in result.stderr


def test_a_command_has_the_terminal(footfall, folder):
    (folder / "ask").write_text('while read -r word </dev/tty; do echo "got $word"; done')
    with terminal_running(["env", "PS1=ready> ", "bash", "--norc", "-i"], folder) as terminal:
        def enter(line, expected):
            terminal.type(line + "\n")
            terminal.expect(expected)

        terminal.expect("ready>")
        enter(f"{footfall.program} record --trace sh ask", r"recording: \d")
        enter("one", "got one")
        terminal.press("C-z")
        terminal.expect(r"Stopped.*\n(.*\n)*ready>")
        enter("fg", r"ready> fg\n.*sh ask")
        enter("two", "got two")
        terminal.press("C-c")
        terminal.expect(r"next: footfall.*\n(.*\n)*ready>")
        enter("echo status $?", "status 130")
