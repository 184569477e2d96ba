"""Adding names later: from folders, from a debuginfod server, and for the kernel."""

import fcntl
import os
import re
import signal
import socket
import subprocess
import termios


import pytest

from support.guest import Guest
from support.names import (ask_footfall, build_inlines, chains, leaves, share, split_debug,
                           text_addresses)
from support.running import BUILD, run

CHAIN = ("innermost", "middle", "outer")


@pytest.fixture
def stripped(folder):
    """A stripped program whose debug file is in the folder `store`."""
    program = build_inlines(folder)
    split_debug(program, folder / "store" / "deep" / "inlines.debug")
    return program


def has_chain(footfall, *arguments):
    return any(stack[-3:] == CHAIN[::-1] for stack in footfall.folded(*arguments))


def test_names_are_added_where_only_the_debug_file_is(footfall, folder, stripped):
    footfall("record", "--", stripped)
    before = footfall.folded()
    assert re.fullmatch(r"inlines\+0x\w+", leaves(footfall).most_common(1)[0][0])
    stripped.unlink()
    assert has_chain(footfall, "--symbols", "store")

    footfall("symbolize", "--symbols", "store", "-o", "named.rec")
    assert footfall.folded() == before
    table = footfall("symbolize", "footfall.rec", "--symbols", "store").stdout
    assert re.search(r" 0 -> [1-9]\d* +0 -> [1-9]\d* +/.*/inlines\n", table)
    (folder / "store" / "deep" / "inlines.debug").unlink()
    assert has_chain(footfall)
    assert footfall.folded() == footfall.folded("named.rec")
    assert sum(footfall.folded().values()) == sum(before.values())
    assert (folder / "footfall.rec").stat().st_mode & 0o777 == 0o600


def test_names_are_never_made_worse_or_taken_from_another_build(footfall, folder):
    program = build_inlines(folder)
    footfall("record", "--", program)
    before = footfall.folded()
    split_debug(program, folder / "gone")
    (folder / "gone").unlink()
    build_inlines(folder, "-O0", name="rebuilt")
    footfall("symbolize", "--symbols", folder, "--image", "rebuilt")
    assert footfall.folded() == before and share(footfall, "outer") > 0.5


def test_another_tools_file_is_not_overwritten(footfall, folder):
    (folder / "stacks.folded").write_text("main;leaf 3\n")
    assert "-o" in footfall("symbolize", "stacks.folded", status=2).stderr
    footfall("symbolize", "stacks.folded", "-o", "stacks.rec")
    assert footfall.folded("stacks.rec") == {("main", "leaf"): 3}
    assert (folder / "stacks.folded").read_text() == "main;leaf 3\n"


def server_environment(folder, port):
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "127.0.0.1",
            "DEBUGINFOD_CACHE_PATH": str(folder / "cache")}


# The server listens on every address, so it gets a network of its own that has only loopback.
WITH_SERVER = """
ip link set lo up
DEBUGINFOD_URLS= debuginfod -p 8002 -d server.sqlite -F store >server.log 2>&1 &
until DEBUGINFOD_CACHE_PATH=probe debuginfod-find debuginfo ./inlines >/dev/null
do rm -rf probe; sleep 0.1; done
DEBUGINFOD_URLS= "$0" record -o unasked.rec -- ./inlines
test ! -e cache
"$0" record -o fetched.rec -- ./inlines
rm -r cache inlines
"$0" symbolize unasked.rec -o later.rec
kill $!
"""


def test_debuginfod(footfall, folder, stripped):
    unshare = ["unshare", "--user", "--map-root-user", "--net"]
    run([*unshare, "sh", "-ec", WITH_SERVER, BUILD / "footfall"], cwd=folder,
        env=server_environment(folder, 8002), timeout=30)
    assert not has_chain(footfall, "unasked.rec")
    assert has_chain(footfall, "fetched.rec") and has_chain(footfall, "later.rec")


def test_a_silent_server_costs_only_the_time_limit(footfall, folder, stripped):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment = server_environment(folder, silent.getsockname()[1])
        answers, said = ask_footfall(footfall, stripped, text_addresses(stripped), timeout=30,
                                     env={**environment, "FOOTFALL_DEBUGINFOD_SECONDS": "0.5"})
    assert chains(answers) == {("",)}
    assert said.count("out of time") == 1


def test_ctrl_c_gives_up_a_download_and_keeps_the_recording(footfall, folder, stripped):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(30)
        with footfall.start("record", "--", stripped, stderr=subprocess.PIPE, text=True,
                            env=server_environment(folder, silent.getsockname()[1]),
                            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
                            ) as recorder, silent.accept()[0]:
            recorder.send_signal(signal.SIGINT)
            said = recorder.communicate(timeout=60)[1]
    assert "(interrupted)" in said and recorder.returncode == 0
    assert footfall.json("info")["finished"]


def test_fetching_shows_progress_on_a_terminal(footfall, folder, stripped):
    screen, terminal = os.openpty()
    with socket.create_server(("127.0.0.1", 0)) as silent, open(screen, "rb", 0) as shown:
        environment = server_environment(folder, silent.getsockname()[1])
        ask_footfall(footfall, stripped, [0x1000], stderr=terminal, timeout=30,
                     preexec_fn=lambda: fcntl.ioctl(terminal, termios.TIOCSCTTY, 0),
                     env={**environment, "FOOTFALL_DEBUGINFOD_SECONDS": "1.5", "TERM": "xterm"})
        os.close(terminal)
        assert b"fetching names for inlines" in shown.read(4096)


IN_GUEST = """
footfall record -o whole.rec -- dd if=/dev/zero of=/dev/null bs=1M count=400
footfall record -o cut.rec -- sh -c 'dd if=/dev/zero of=/dev/null bs=1M count=400; sleep 2
                                     kill -9 $PPID' || true
footfall export -f folded cut.rec >cut.folded
grep -E ' (_stext|vfs_read)$' /proc/kallsyms >symbols
cat /sys/kernel/notes >notes
"""


def build_kernel_image(folder, build_id):
    """A stand-in for the guest's vmlinux, linked where it would be before it is moved at boot."""
    addresses = {name: int(address, 16) for address, _, name in
                 map(str.split, (folder / "symbols").read_text().splitlines())}
    (folder / "vmlinux.s").write_text(f"""
        _stext: .skip {addresses["vfs_read"] - addresses["_stext"]}
        .type read_in_image, @function
        read_in_image: .skip 0x200
        .size read_in_image, 0x200
    """)
    (folder / "images").mkdir(exist_ok=True)
    run(["gcc", "-nostdlib", "-static", "vmlinux.s", "-o", "images/vmlinux",
         f"-Wl,-e,0,-Ttext=0xffffffff81000000,--build-id=0x{build_id}"], cwd=folder)


def test_kernel_names_come_only_from_the_kernel_that_was_recorded(footfall, folder):
    Guest(folder, cpus=1).run(IN_GUEST)
    assert share(footfall, "vfs_read", "whole.rec") > 0.3
    assert ";vfs_read;" in (folder / "cut.folded").read_text()

    assert share(footfall, "vfs_read", "cut.rec") == 0
    assert "not the one that was recorded" in footfall("info", "cut.rec").stdout
    build_kernel_image(folder, "ab" * 20)
    assert share(footfall, "read_in_image", "cut.rec", "--symbols", "images") == 0
    notes = (folder / "notes").read_bytes()
    build_kernel_image(folder, notes.split(b"\3\0\0\0GNU\0")[1][:20].hex())
    assert share(footfall, "read_in_image", "cut.rec", "--symbols", "images") > 0.3
