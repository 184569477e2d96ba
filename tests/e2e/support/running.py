"""Running footfall and the programs that it looks at."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("FOOTFALL_BUILD", ROOT / "build")).resolve()
PROGRAMS = ROOT / "tests" / "programs"
NOBODY = 65534
TIME_LIMIT = 120


def environment(extra=None):
    return {**os.environ, "DEBUGINFOD_URLS": "", "LC_ALL": "C.UTF-8", **(extra or {})}


def as_ordinary_user():
    """Arguments for subprocess that drop root, if the tests have it."""
    if os.geteuid() != 0:
        return {}
    return {"user": NOBODY, "group": NOBODY, "extra_groups": []}


def recorders_under(pid):
    found = []
    with contextlib.suppress(OSError):
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            if Path(f"/proc/{child}/comm").read_text() == "ff-recorder\n":
                found.append(int(child))
    return found


def serving_pid(process):
    """The process that records for a `footfall record`, which itself only supervises."""
    return wait_until(lambda: recorders_under(process.pid), "the recording process")[0]


def kill_recorder(process):
    """Kills the process that records, which then has no chance to let its target go."""
    os.kill(serving_pid(process), signal.SIGKILL)
    process.wait(TIME_LIMIT)


@contextlib.contextmanager
def started(command, env=None, **options):
    """A process in a group of its own, all of which is ended on the way out."""
    options.setdefault("stdin", subprocess.DEVNULL)
    with subprocess.Popen([os.fspath(part) if isinstance(part, (Path, bytes)) else str(part)
                           for part in command],
                          env=environment(env), start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                for recorder in recorders_under(process.pid):
                    os.kill(recorder, signal.SIGKILL)
                    process.wait(TIME_LIMIT)
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def run(command, status=0, input=None, timeout=TIME_LIMIT, text=True, **options):
    """Runs a command to its end and checks its exit status, unless `status` is None."""
    if input is not None:
        options["stdin"] = subprocess.PIPE
    if text:
        options.update(encoding="utf-8", errors="surrogateescape")
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    with started(command, **options) as process:
        output, errors = process.communicate(input, timeout)
    assert status is None or process.returncode == status, \
        f"{command} exited {process.returncode}, not {status}:\n{errors}"
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def wait_until(condition, what, timeout=30):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


class Footfall:
    """Runs footfall in a folder of its own: footfall("report", "--by", "line").stdout."""

    def __init__(self, program, folder, **options):
        self.program = program
        self.folder = folder
        self.options = {"cwd": folder, **options}

    def __call__(self, *arguments, **options):
        return run([self.program, *arguments], **{**self.options, **options})

    def start(self, *arguments, **options):
        return started([self.program, *arguments], **{**self.options, **options})

    def json(self, view, *arguments):
        return json.loads(self(view, "--json", *arguments).stdout)

    def folded(self, *arguments):
        """{(root, ..., leaf): count}"""
        lines = self("export", "-f", "folded", *arguments).stdout.splitlines()
        return {tuple(stack.split(";")): int(count)
                for stack, count in (line.rsplit(" ", 1) for line in lines)}
