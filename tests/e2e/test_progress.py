"""A view that takes long says so on a terminal."""

import fcntl
import os
import random
import select
import signal
import subprocess
import termios
import time


def test_work_that_reports_no_progress_still_shows_its_time(footfall, folder):
    chance = random.Random(1)
    (folder / "deep.folded").write_text("".join(
        ";".join(f"f{chance.randrange(50)}" for _ in range(100)) + " 1\n" for _ in range(4000)))
    screen, terminal = os.openpty()
    shown = b""
    with open(folder / "tree.json", "w") as output, footfall.start(
            "tree", "--invert", "--json", "deep.folded", stdout=output, stderr=terminal,
            env={"TERM": "xterm"},
            preexec_fn=lambda: fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)) as view:
        # Held back like this, it takes seconds on any machine.
        while view.poll() is None and b"working" not in shown:
            view.send_signal(signal.SIGSTOP)
            time.sleep(0.2)
            view.send_signal(signal.SIGCONT)
            time.sleep(0.02)
            shown += os.read(screen, 4096) if select.select([screen], [], [], 0)[0] else b""
        assert view.wait(60) == 0
    while select.select([screen], [], [], 0)[0]:
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert b"\rworking: " in shown and shown.endswith(b"\r\x1b[K")
    assert footfall("tree", "deep.folded", stdout=subprocess.DEVNULL).stderr == ""
