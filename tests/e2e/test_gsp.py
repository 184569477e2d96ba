"""gsp-trace, gsp-syms and gsp-stackcollapse, and gsp's traces in footfall's views."""

import collections
import re
import socket
import subprocess

import pytest

from support.firmware import (BETWEEN, addresses, build, gdbserver, qemu_stub, symbols,
                              trace_in_qemu)
from support.running import run, wait_until


def collapse(footfall, *lines):
    return footfall("gsp-stackcollapse", input="\n".join(lines) + "\n").stdout.splitlines()


@pytest.mark.parametrize("board", ["x86_64", "cortex-m", "riscv32"])
def test_the_three_commands_agree_with_the_views(footfall, folder, public_folder, board):
    image = build(public_folder, board, "-DROUNDS=1", "-DLINGERS")
    trace_in_qemu(footfall, board, image, *BETWEEN)
    with qemu_stub(board, image, "-S") as stub:
        footfall("gsp-trace", "-c", "-i", image, "-g", stub.address, "-s", "begin", "-S",
                 "finished", "-o", "trace")
    expected = [*addresses(footfall), symbols(image)["finished"] & ~1]
    assert (folder / "trace").read_text() == "".join(f"{pc:016x}\n" for pc in expected)
    assert addresses(footfall, "--image", image, "trace") == expected

    footfall("gsp-syms", "-i", image, "-t", "trace")
    named = (folder / "trace.syms").read_text()
    assert named == footfall("steps").stdout + "finished\n"

    def below_begin(stacks):
        return {stack[stack.index("begin"):]: count for stack, count in stacks.items()
                if "begin" in stack}

    folded = collections.Counter()
    for line in footfall("gsp-stackcollapse.pl", input=named).stdout.splitlines():
        stack, count = line.rsplit(" ", 1)
        folded[tuple(stack.split(";"))] += int(count)
    assert sum(folded.values()) == len(expected)
    exact = below_begin(footfall.folded("--no-inline"))
    assert below_begin(folded) == exact
    assert below_begin(footfall.folded("--no-inline", "--image", image, "trace")) == exact


def test_a_trace_may_have_comments_and_begin_outside_its_image(footfall, folder, public_folder):
    image = build(public_folder, "riscv64", "-DROUNDS=20")
    path = [0x1000, symbols(image)["main"]]
    (folder / "trace").write_text("# the board\n\n" + "".join(f"{pc:016x}\n" for pc in path))
    assert addresses(footfall, "--image", image, "trace") == path


def test_defaults_and_a_closed_pipe(footfall, public_folder):
    image = build(public_folder, "riscv64", "-DROUNDS=20")
    with qemu_stub("riscv64", image, "-S") as stub:
        with footfall.start("gsp-trace", "-ci", image, "-g", stub.address, stdout=subprocess.PIPE,
                            stderr=subprocess.PIPE) as tracer:
            assert int(tracer.stdout.readline(), 16) == symbols(image)["reset"]
            tracer.stdout.close()
            assert (tracer.wait(60), tracer.stderr.read()) == (0, b"")
        assert stub.process.wait(30) == 0


def test_without_c_the_user_continues_qemu(footfall, folder, public_folder):
    image = build(public_folder, "riscv64", "-DROUNDS=20")
    monitor = folder / "monitor"
    listening = f"unix:{monitor},server=on,wait=off"
    with qemu_stub("riscv64", image, "-S", "-monitor", listening) as stub:
        with footfall.start("gsp-trace", "-i", image, "-g", stub.address, "-S", "main",
                            stdout=subprocess.PIPE, stderr=subprocess.PIPE) as tracer, \
                socket.socket(socket.AF_UNIX) as connection:
            assert b"cont" in tracer.stderr.readline()
            wait_until(monitor.exists, "the monitor")
            connection.connect(str(monitor))
            connection.sendall(b"cont\n")
            assert int(tracer.communicate(timeout=60)[0].split()[-1], 16) == symbols(image)["main"]


def test_gdbserver_and_a_movable_program(footfall, folder, compiled):
    program = compiled("remote/process.c", "-O1", "-fno-optimize-sibling-calls", "-Wl,-z,now")
    lines = footfall("gsp-trace", "-i", program, "-g", gdbserver(program, "sort"), "-s", "sort",
                     "-S", "finished").stdout.split()
    base = int(lines[0], 16) - symbols(program)["sort"]
    named = footfall("gsp-syms", "-i", f"{program}@{base:#x}", "-t", "-",
                     input="\r\n".join(lines)).stdout.split()
    assert (named[0], named[-1]) == ("sort", "finished")
    assert any(re.fullmatch("0x[0-9a-f]{16}", name) for name in named)
    assert "sort;qsort@plt;[unknown];compare" in {line.split()[0]
                                                  for line in collapse(footfall, *named)}


def test_errors_leave_files_alone(footfall, folder, public_folder):
    image = build(public_folder, "riscv64", "-DROUNDS=20")
    (folder / "kept").write_text("precious")
    (folder / "trace").write_text("0000000080000000\n0000000080000004\nnonsense\n")
    for command in ("gsp-trace", "gsp-syms"):
        assert "-i" in footfall(command, "-h", status=255).stdout
        footfall(command, status=2)
    assert "no function absent" in footfall("gsp-trace", "-i", image, "-g", "./none", "-s",
                                            "absent", "-o", "kept", status=1).stderr
    assert "line 3" in footfall("gsp-syms", "-i", image, "-t", "trace", "-o", "kept",
                                status=1).stderr
    assert (folder / "kept").read_text() == "precious"
    (folder / "trace").write_text("0000000080000000\n")
    assert "--image" in footfall("report", "trace", status=1).stderr


def test_collapsing_awkward_names(footfall, folder):
    assert collapse(footfall, "main", "main(+0x4)", "foo", "foo(+0x2)", "foo.cold(+0x5)",
                    "foo.cold(+0x9)", "foo(+0x20)", "main(+0x9)", "a::operator()(int;)",
                    "a::operator()(int;)(+0x1)", "outer(+0x30)") == [
        "main 2", "main;foo 2", "main;foo;foo.cold 2", "main;foo 1", "main 1",
        "main;a::operator()(int:) 2", "main;outer 1"]
    assert collapse(footfall, "spin", "spin(+0x2)", "spin", "spin(+0x2)",
                    "spin(+0x4)") == ["spin 5"]
    assert footfall("gsp-stackcollapse", input="").stdout == ""
    link = folder / "gsp-stackcollapse.pl"
    link.symlink_to(footfall.program)
    assert run([link], input="main\r\n").stdout == "main 1\n"
