"""The quirks of hardware probes, and what goes wrong between footfall, a stub and QEMU."""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from support.faults import every_resource, has_content, limited, shortage, sized
from support.firmware import (BETWEEN, addresses, build, qemu_command, qemu_stub, trace_in_qemu,
                              trace_through)
from support.mock_probe import mock_probe, serial_line
from support.running import BUILD, Footfall, kill_recorder, wait_until

BOARD = "cortex-m"
IMPATIENT = {"FOOTFALL_REMOTE_TIMEOUT": "3"}
NOT_QEMU = (b"qqemu", b"Qqemu")
DESCRIBED = b"PacketSize=1000;qXfer:features:read+"


@pytest.fixture
def image(public_folder):
    return build(public_folder, BOARD, "-DROUNDS=1", "-DLINGERS")


@pytest.fixture
def expected(footfall, image):
    trace_in_qemu(footfall, BOARD, image, "-o", "expected.rec", *BETWEEN)
    return addresses(footfall, "expected.rec")


def bare_stop(request, reply, ask):
    return b"S05" if reply.startswith(b"T05") else reply


QUIRKS = {
    "no vCont, threads or p": dict(lacks=(*NOT_QEMU, b"vCont", b"qfThreadInfo", b"H", b"p"),
                                   rewrite=bare_stop),
    "no description": dict(lacks=(*NOT_QEMU, b"qXfer", b"p"), features=b""),
    "no hardware breakpoints or detach": dict(lacks=(b"Z1", b"D")),
    "small packets, run lengths": dict(features=b"PacketSize=40;qXfer:features:read+",
                                       run_length=True),
    "no acknowledgements": dict(features=DESCRIBED + b";QStartNoAckMode+"),
    "no-ack offered, then refused": dict(features=DESCRIBED + b";QStartNoAckMode+",
                                         lacks=(b"QStartNoAckMode",)),
    "a noisy line": dict(damage_every=7, refuse_every=5, dribbles=True),
    "steps that do not move": dict(stall_every=9),
}


@pytest.mark.parametrize("quirk", QUIRKS)
def test_quirks_of_probes(footfall, image, expected, quirk):
    with qemu_stub(BOARD, image, "-S") as stub, mock_probe(stub.address, **QUIRKS[quirk]) as probe:
        trace_through(footfall, probe.address, image, *BETWEEN)
    assert addresses(footfall) == expected
    assert not probe.breakpoints
    assert probe.requests[-1] == (b"vCont;c" if "detach" in quirk else b"D")
    assert (b"QStartNoAckMode" in probe.requests) == ("ack" in quirk.replace("packets", ""))


def test_a_black_magic_probe_on_a_serial_line(footfall, image, expected):
    """It has no target until it has scanned and attached. Version 1 knows only the old command."""
    scan = b"qRcmd," + b"swdp_scan".hex().encode()

    def answers(request):
        if request.startswith(b"qRcmd"):
            return b"OK" if request == scan else b""
        if request == b"vAttach;1":
            return b"T05thread:1;" if scan in probe.requests else b"E01"
        if b"vAttach;1" not in probe.requests and request[:1] in b"?gmZ":
            return b"W00" if request == b"?" else b"EFF"

    with qemu_stub(BOARD, image, "-S") as stub, \
            mock_probe(stub.address, lacks=NOT_QEMU, answers=answers,
                       features=DESCRIBED + b";qXfer:memory-map:read+") as probe, \
            serial_line(probe) as device:
        trace_through(footfall, device, image, *BETWEEN)
    assert addresses(footfall) == expected
    assert probe.requests[-1] == b"D"


def test_probe_rs_steps_a_named_core_and_needs_a_resume(footfall, image, expected):
    with qemu_stub(BOARD, image, "-S") as stub, \
            mock_probe(stub.address, lacks=(*NOT_QEMU, b"Z0", b"qC"), rewrite=bare_stop,
                       features=DESCRIBED + b";multiprocess+;qXfer:memory-map:read+") as probe:
        trace_through(footfall, probe.address, image, *BETWEEN)
    assert addresses(footfall) == expected
    assert b"vCont;s" not in probe.requests and probe.requests[-1] == b"vCont;c"


def test_pyocd_steps_into_interrupts_when_told_and_may_drop_a_halt(footfall, image):
    commands = []

    def answers(request):
        if request.startswith(b"qRcmd,"):
            commands.append(bytes.fromhex(request[len(b"qRcmd,"):].decode()))
            return b"Interrupts while stepping: disabled".hex().encode()
        if request.startswith(b"qSymbol"):
            return b"qSymbol:" + b"main".hex().encode() if request == b"qSymbol::" else b"OK"

    for options in ("--trace", *BETWEEN), ("--wall", "-n", 3):
        with qemu_stub(BOARD, image, "-S") as stub, \
                mock_probe(stub.address, lacks=NOT_QEMU, answers=answers, drops_interrupts=2,
                           features=DESCRIBED + b";QNonStop+") as probe:
            footfall("record", "--remote", probe.address, "--image", image, *options)
    assert commands == [b"show si", b"set si on", b"set si off", b"threads enable"]
    assert footfall.json("info")["samples"] == 3


def test_no_halt_is_refused_where_it_cannot_work(footfall, public_folder, image):
    def attempt(board, image, *options, status=125):
        with qemu_stub(board, image) as stub:
            return footfall("record", "--no-halt", "--remote", stub.address, "--image", image,
                            *options, status=status).stderr

    assert "QEMU does not read memory while" in attempt(BOARD, image)
    assert "only for a Cortex-M" in attempt("riscv32", build(public_folder, "riscv32", "-DLINGERS"))
    assert "without --wall or --trace" in attempt(BOARD, image, "--wall")


def test_a_lost_packet_is_sent_again(footfall, image):
    with qemu_stub(BOARD, image, "-S") as stub, \
            mock_probe(stub.address, ignore_first=True) as probe:
        trace_through(footfall, probe.address, image, "--stop", "begin",
                      env={"FOOTFALL_REMOTE_TIMEOUT": "4"})
    assert addresses(footfall)


def test_console_output_is_shown_as_text(footfall, image):
    with qemu_stub(BOARD, image, "-S") as stub, \
            mock_probe(stub.address, console=b"hello\x1b[2J\r\n") as probe:
        result = trace_through(footfall, probe.address, image, "--stop", "begin")
    assert "target: hello\\x1b[2J\n" in result.stderr and result.stdout == ""


def test_offsets_from_the_stub(footfall, public_folder):
    flags = ("-DROUNDS=1", "-DLINGERS", "-fno-jump-tables")
    running = build(public_folder, "riscv64", *flags)
    linked = build(public_folder, "riscv64", *flags, base=0x40000000)

    def with_offsets(request, reply, ask):
        return b"Text=40000000;Data=40000000;Bss=40000000" if request == b"qOffsets" else reply

    with qemu_stub("riscv64", running, "-S") as stub, \
            mock_probe(stub.address, rewrite=with_offsets) as probe:
        trace_through(footfall, probe.address, linked, "--start", "copy", "--stop", "finished")
    assert footfall("steps").stdout.startswith("copy\n")


@pytest.mark.parametrize("form", ["host", "port", "ipv6", "unix", "stdio"])
def test_forms_of_address(footfall, image, form):
    def trace(address):
        trace_through(footfall, address, image, "--start", "copy", "--stop", "finished")
        assert footfall("steps").stdout.startswith("copy\n")

    if form == "stdio":
        return trace("stdio:" + shlex.join(map(str, qemu_command(BOARD, image, "-S", "-gdb",
                                                                 "stdio"))))
    with qemu_stub(BOARD, image, "-S") as stub:
        if form == "unix":
            return trace(f"unix://{stub.address}")
        host = "::1" if form == "ipv6" else socket.getaddrinfo(None, 1)[0][4][0]
        if form == "host":
            host = socket.getaddrinfo("localhost", 1)[0][4][0]
        if form == "ipv6" and not Path("/proc/net/if_inet6").exists():
            pytest.skip("this machine has no IPv6")
        with mock_probe(stub.address, host) as probe:
            return trace({"host": f"localhost:{probe.port}", "port": f":{probe.port}"}
                         .get(form, probe.address))


def test_nothing_listening(footfall, folder, image):
    (folder / "footfall.rec").write_text("precious")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        assert "refused" in trace_through(footfall, address, image, status=125).stderr
    assert "No such file" in trace_through(footfall, "./absent", image, status=125).stderr
    assert "port" in trace_through(footfall, "127.0.0.1:99999", image, status=125).stderr
    assert "closed" in trace_through(footfall, "stdio:true", image, status=125).stderr
    result = trace_through(footfall, "stdio:sleep 60", image, status=125, env=IMPATIENT)
    assert "did not answer" in result.stderr
    assert "not GDB's" in trace_through(footfall, "stdio:yes", image, status=125).stderr
    assert (folder / "footfall.rec").read_text() == "precious"


@pytest.mark.parametrize("failure, message", [
    ("hang", "did not halt the target"), ("drop", "closed the connection"),
    ("noise", "not GDB's remote protocol"), ("reply", 'answered "what\\x1b[2J?"')])
def test_a_stub_that_fails_leaves_what_was_traced(footfall, image, expected, failure, message):
    with qemu_stub(BOARD, image, "-S") as stub, \
            mock_probe(stub.address, fail_after=102, failure=failure) as probe:
        result = trace_through(footfall, probe.address, image, *BETWEEN, status=125,
                               env=IMPATIENT if failure == "hang" else None)
    assert message in result.stderr and probe.address in result.stderr
    kept = addresses(footfall)
    assert len(kept) >= 90 and kept == expected[:len(kept)]  # QEMU may waste a step or two


def test_a_stub_that_fails_leaves_what_was_sampled(footfall, image):
    with qemu_stub(BOARD, image, "-S") as stub, \
            mock_probe(stub.address, fail_after=11, failure="drop") as probe:
        footfall("record", "--remote", probe.address, "--image", image, status=125)
    assert footfall.json("info")["samples"] == 10


remote_modes = pytest.mark.parametrize("mode", ["--cpu", "--trace"])


@remote_modes
@pytest.mark.parametrize("victim", ["recorder", "target"])
def test_one_side_is_killed(footfall, image, mode, victim):
    with qemu_stub(BOARD, image) as stub:
        arguments = ("record", mode, "--remote", stub.address, "--image", image)
        with footfall.start(*arguments, stderr=subprocess.PIPE, text=True) as recorder:
            wait_until(lambda: has_content(footfall), "something to be saved")
            if victim == "recorder":
                kill_recorder(recorder)
            else:
                stub.process.kill()
            errors = recorder.communicate(timeout=60)[1]
        assert "main" in footfall("tree").stdout
        if victim == "target":
            assert recorder.returncode == 125 and stub.address in errors
        else:
            footfall(*arguments, "-d", 0.1)
            assert has_content(footfall)


@pytest.mark.parametrize("way", ["--cpu", "--trace", "--qemu"])
@every_resource
def test_too_little_of_something(footfall, folder, image, way, resource):
    """A QEMU that footfall starts gets the same limit, and may be the one to give up."""
    limits, cause = shortage(footfall, resource)
    statuses = []
    with qemu_stub(BOARD, image) as stub:
        target = (["--", *qemu_command(BOARD, image)] if way == "--qemu"
                  else ["--remote", stub.address])
        for limit in limits:
            result = limited(footfall, limit, "record", "-q", way, "--image", image,
                             "-d", 0.1, *target)
            statuses.append(result.returncode)
            assert result.returncode == 0 or re.search(cause, result.stderr), (limit, result)
            if (folder / "footfall.rec").exists():
                footfall("report")
        assert stub.process.poll() is None
    assert (statuses[0], statuses[-1]) == (125, 0)


@remote_modes
@sized(8, 200)
def test_attaching_again_and_again(footfall, image, mode, count):
    with qemu_stub(BOARD, image) as stub:
        for _ in range(count):
            footfall("record", mode, "--remote", stub.address, "--image", image, "-d", 0.05)
        assert stub.process.poll() is None
    assert "main" in footfall("tree").stdout


def test_ctrl_c_saves_and_lets_go(footfall, image):
    with qemu_stub(BOARD, image, "-S") as stub, mock_probe(stub.address) as probe:
        with footfall.start("record", "-q", "--trace", "--remote", probe.address, "--image",
                            image) as recorder:
            wait_until(lambda: probe.resumes > 100, "some steps")
            os.killpg(recorder.pid, signal.SIGINT)
            assert recorder.wait(30) == 0
    assert probe.requests[-1] == b"D" and footfall.json("info")["instructions"] >= 100


def test_wrong_images_and_symbols(footfall, folder, public_folder, image):
    other_cpu = build(public_folder, "riscv32", "-DROUNDS=1", "-DLINGERS")
    other_build = build(public_folder, BOARD, "-DFAULTS", "-DROUNDS=2")
    ending = build(public_folder, BOARD, "-DROUNDS=1")
    for given, options, message in [
            (other_cpu, (), "is for RISC-V 32, but"), (other_build, (), "differs from the target"),
            (image, ("--start", "absent"), "no function absent"),
            (image, ("--stop", "absent"), "no function absent")]:
        with qemu_stub(BOARD, image, "-S") as stub:
            assert message in trace_through(footfall, stub.address, given, *options,
                                            status=125).stderr
        assert not (folder / "footfall.rec").exists()
        result = footfall("record", "-o", "plugin.rec", *options, "--qemu", "--image", given, "--",
                          *qemu_command(BOARD, ending), status=125)
        assert message in result.stderr


def test_a_qemu_that_cannot_take_the_plugin(footfall, folder, compiled, image):
    def attempt(*command, status=125):
        return footfall("record", "--qemu", "--image", image, "--", *command, status=status).stderr

    without = folder / "qemu-without"
    without.write_text("#!/bin/sh\necho 'qemu: -plugin: invalid option' >&2\nexit 1\n")
    without.chmod(0o755)
    future = compiled("remote/future_qemu.c", "-rdynamic")
    for message, command in [("did not load", [without]), ("version 99", [future]),
                             ("KVM", qemu_command(BOARD, image, "-enable-kvm"))]:
        stderr = attempt(*command)
        assert message in stderr and "--trace --remote" in stderr
    assert "before its guest ran" in attempt(*qemu_command(BOARD, "absent.elf"))
    attempt("qemu-absent", status=127)
    assert not (folder / "footfall.rec").exists()


def test_qemu_does_not_outlive_a_killed_recorder(footfall, folder, image):
    command = qemu_command(BOARD, image, "-pidfile", folder / "pid", "-icount", "10,align=on")
    with footfall.start("record", "-q", "--qemu", "--image", image, "--", *command,
                        stderr=subprocess.DEVNULL) as recorder:
        wait_until(lambda: (folder / "footfall.rec").exists()
                   and "finished" in footfall("report", status=None).stdout, "a trace")
        kill_recorder(recorder)
        wait_until(lambda: not (folder / "pid").exists(), "QEMU to end")
    assert not footfall.json("info")["finished"]


def test_the_plugin_is_found_under_any_prefix(folder, image):
    prefix = folder / "a prefix, with a comma"
    for source, target in [("footfall", "bin"), ("plugins/qemu/footfall-qemu.so", "lib/footfall")]:
        (prefix / target).mkdir(parents=True)
        shutil.copy(BUILD / source, prefix / target)
    installed = Footfall(prefix / "bin" / "footfall", folder)
    trace_in_qemu(installed, BOARD, image, *BETWEEN)
    assert "qemu-system-{" in installed("doctor").stdout
    shutil.rmtree(prefix / "lib")
    assert "footfall-qemu.so" in trace_in_qemu(installed, BOARD, image, status=125).stderr
    assert "footfall-qemu.so" in installed("doctor").stdout
