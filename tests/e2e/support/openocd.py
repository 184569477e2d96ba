"""The real OpenOCD on an emulated Cortex-M, which probe/bridge.py makes look like a chip."""

import contextlib
import json
import re
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

from support.firmware import is_listening, qemu_stub
from support.running import started, wait_until

FILES = Path(__file__).parent / "probe"


@dataclass
class ProbedBoard:
    address: str
    folder: Path

    def word_at(self, address):
        """Asks QEMU, so that neither OpenOCD nor the core notices."""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(self.folder / "monitor"))
            monitor = connection.makefile("rw")
            for command in ({"execute": "qmp_capabilities"},
                            {"execute": "human-monitor-command",
                             "arguments": {"command-line": f"xp /1wx {address}"}}):
                print(json.dumps(command), file=monitor, flush=True)
                while "return" not in (answer := json.loads(monitor.readline())):
                    pass
        return int(answer["return"].split()[-1], 16)

    def wait_until_it_runs(self, counter):
        before = self.word_at(counter)
        wait_until(lambda: self.word_at(counter) != before, "the firmware to run")

    def halts(self):
        return (self.folder / "halts").read_text().count("halted")


@contextlib.contextmanager
def behind_openocd(folder, image, *commands, qemu=()):
    log = folder / "openocd.log"
    with contextlib.ExitStack() as stack:
        stub = stack.enter_context(qemu_stub("cortex-m", image, *qemu, "-qmp",
                                             f"unix:{folder}/monitor,server=on,wait=off"))
        stack.enter_context(started(
            [sys.executable, FILES / "bridge.py", stub.address, folder / "cable"],
            stdout=stack.enter_context(open(folder / "halts", "w"))))
        wait_until(lambda: is_listening(folder / "cable"), "the bridge")
        stack.enter_context(started(
            ["openocd", "-f", FILES / "openocd.cfg", *(f"-c{command}" for command in commands)],
            cwd=folder, stderr=stack.enter_context(open(log, "w"))))
        wait_until(lambda: " for gdb connections" in log.read_text(), "OpenOCD")
        port = re.search(r"port (\d+) for gdb", log.read_text())[1]
        yield ProbedBoard(f"127.0.0.1:{port}", folder)
