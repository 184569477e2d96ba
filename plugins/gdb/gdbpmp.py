"""The GDB command `gdbpmp`: a wall-clock profile of the inferior, sampled by footfall."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Optional

import gdb  # type: ignore[import]

SCRIPT = Path(__file__).resolve()
OPTIONS_THAT_NEED_NO_INFERIOR = ("-i", "--input", "-h", "--help")


def find_footfall() -> str:
    """$FOOTFALL, else the one installed or built with this script, else the one on PATH."""
    beside = [SCRIPT.parent / "../.." / folder / "footfall" for folder in ("bin", "build")]
    for candidate in (os.environ.get("FOOTFALL"), *beside, "footfall"):
        if candidate and (found := shutil.which(candidate)):
            return str(found)
    raise gdb.GdbError("gdbpmp: cannot find footfall; put it on PATH or name it in $FOOTFALL")


class Run:
    """One run of `footfall gdbpmp`, during which the inferior runs and after which it stops."""

    def __init__(self, inferior: gdb.Inferior, arguments: list[str], folder: Path) -> None:
        self.inferior = inferior
        self.pid = inferior.pid
        self.numbers = folder / "numbers"
        self.output = folder / "output"
        self.command = [find_footfall(), "gdbpmp", "-p", str(self.pid),
                        "--thread-numbers", str(self.numbers), *arguments]
        self.sampler: Optional[subprocess.Popen[bytes]] = None
        self.running = True
        self.sent_stop = False

    def number_thread(self, thread: gdb.InferiorThread) -> None:
        with self.numbers.open("a") as numbers:
            print(thread.ptid[1], thread.num, file=numbers)

    def on_new_thread(self, event: gdb.NewThreadEvent) -> None:
        self.number_thread(event.inferior_thread)

    def on_resume(self, _: gdb.ContinueEvent) -> None:
        if self.sampler or self.sent_stop:
            return
        try:
            with self.output.open("wb") as output:
                self.sampler = subprocess.Popen(self.command, stdin=subprocess.DEVNULL,
                                                stdout=output, stderr=subprocess.STDOUT,
                                                start_new_session=True)
        except OSError:
            self.stop_inferior()
            raise
        # GDB learns of its inferior's stops by SIGCHLD, which no other thread may take.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        threading.Thread(target=self.await_sampler, args=(self.sampler,), daemon=True).start()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def await_sampler(self, sampler: "subprocess.Popen[bytes]") -> None:
        sampler.wait()
        self.stop_inferior()

    def stop_inferior(self) -> None:
        # Not SIGINT, as `interrupt` sends: servers block it or take it with sigwait.
        if self.running:
            self.sent_stop = True
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGSTOP)

    def resume_until_sampled(self) -> None:
        """Also returns at a breakpoint, at Ctrl-C and when the inferior ends."""
        for thread in self.inferior.threads():
            self.number_thread(thread)
        gdb.events.new_thread.connect(self.on_new_thread)
        gdb.events.cont.connect(self.on_resume)
        try:
            gdb.execute("continue")
        finally:
            self.running = False
            gdb.events.new_thread.disconnect(self.on_new_thread)
            gdb.events.cont.disconnect(self.on_resume)
            if self.sampler:
                self.sampler.send_signal(signal.SIGINT)
                self.sampler.wait()
        if self.sent_stop and self.inferior.pid == self.pid:
            self.withdraw_stop()

    @staticmethod
    def withdraw_stop() -> None:
        """GDB would otherwise pass the signal on, and leave the inferior stopped for good."""
        if gdb.parse_and_eval("$_siginfo.si_signo") == signal.SIGSTOP:
            gdb.execute("queue-signal 0")


def show(output: bytes, status: int) -> None:
    text = output.decode(gdb.host_charset(), "backslashreplace")
    if status not in (0, -signal.SIGINT):
        raise gdb.GdbError(text.rstrip() or f"gdbpmp: footfall ended with status {status}")
    gdb.write(text)


class Gdbpmp(gdb.Command):  # type: ignore[misc]
    """Show where each thread of the inferior spends its time, waiting included.
Usage: gdbpmp [-n SAMPLES] [-s SECONDS] [-m LIST] [-x LIST] [-o FILE] [-t PERCENT] [-v]
       gdbpmp -i FILE

Resumes the inferior, samples it without stopping it, and then stops it again.
A breakpoint or Ctrl-C ends the sampling early.  "gdbpmp --help" lists every option."""

    def __init__(self) -> None:
        super().__init__("gdbpmp", gdb.COMMAND_RUNNING, gdb.COMPLETE_FILENAME)

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        arguments = gdb.string_to_argv(argument)
        if any(word.startswith(OPTIONS_THAT_NEED_NO_INFERIOR) for word in arguments):
            result = subprocess.run([find_footfall(), "gdbpmp", *arguments], check=False,
                                    stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            show(result.stdout, result.returncode)
            return

        inferior = gdb.selected_inferior()
        if not inferior.pid:
            raise gdb.GdbError("gdbpmp: the program is not being run; use `run` or `attach` first")
        if gdb.parameter("non-stop"):
            raise gdb.GdbError("gdbpmp: in non-stop mode, use `continue -a &` and then "
                               f"`shell gdbpmp -p {inferior.pid}`")
        connection = getattr(inferior, "connection", None)
        if connection and connection.type != "native":
            raise gdb.GdbError("gdbpmp: the inferior is not a live process on this machine; "
                               "for a remote one use `footfall record --remote`")
        with tempfile.TemporaryDirectory(prefix="gdbpmp-") as folder:
            run = Run(inferior, arguments, Path(folder))
            run.resume_until_sampled()
            if run.sampler:
                show(run.output.read_bytes(), run.sampler.returncode)


Gdbpmp()
