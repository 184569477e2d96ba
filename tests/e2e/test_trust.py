"""The promises of SECURITY.md: planted links, hostile recordings, and the limits on input."""

import gzip
import os
import resource
import shutil
import struct
import zlib

import pytest

from support.names import leaves
from support.perf_data import PerfData
from support.running import NOBODY, run, wait_until

AS_ROOT = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")
MIB = 1 << 20
ONE_SAMPLE = "main;work 1\n"


def plant(link, target, owner=NOBODY):
    link.symlink_to(target)
    os.lchown(link, owner, owner)


@pytest.fixture
def vault(folder):
    """A folder that the planter of a link would like root to write to."""
    (folder / "vault").mkdir()
    (folder / "vault" / "out").write_text("precious")
    (folder / "stacks").write_text(ONE_SAMPLE)
    (folder / "addresses").write_text(f"{0x1000:016x}\n")
    return folder / "vault"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


WRITERS = {
    "record": "record -q -o {} -- true",
    "wall": "record -q --wall -o {} -- true",
    "counts": "record -q --trace --counts -o {} -- true",
    "export": "export -f folded -o {} stacks",
    "web": "view --web -o {} stacks",
    "symbolize": "symbolize -o {} stacks",
    "gsp-syms": "gsp-syms -i /bin/true -t addresses -o {}",
}
NO_DESKTOP = {"BROWSER": "", "DISPLAY": "", "WAYLAND_DISPLAY": ""}


@AS_ROOT
@pytest.mark.parametrize("command", WRITERS.values(), ids=WRITERS)
def test_a_link_at_an_outputs_name_is_replaced(footfall, folder, vault, command):
    plant(folder / "out", vault / "out")
    plant(folder / "out.old", vault / "out")
    footfall(*command.format("out").split(), env=NO_DESKTOP)
    assert contents(vault) == {"out": b"precious"}
    assert not (folder / "out").is_symlink() and (folder / "out").stat().st_size


@AS_ROOT
@pytest.mark.parametrize("command", [*WRITERS.values(), "record --every 1 -o {}.d/ -- true",
                                     "record --every 1 -o {} -- true"],
                         ids=[*WRITERS, "every-folder", "every-stem"])
@pytest.mark.parametrize("path", ["planted/out", "own/out", "own-file"])
def test_a_link_on_the_way_to_an_output_is_refused(footfall, folder, vault, command, path):
    if path == "own-file" and "--every" in command:
        path = "./planted/../vault/out"
    plant(folder / "planted", vault)
    (folder / "own").symlink_to("planted")
    (folder / "own-file").symlink_to("planted/out")
    result = footfall(*command.format(path).split(), status=125 if "record" in command else 1)
    assert "planted is a link that belongs to another user" in result.stderr
    assert contents(vault) == {"out": b"precious"}


@AS_ROOT
def test_a_link_at_a_default_name_is_replaced(footfall, unprivileged, folder, vault):
    """tprof would sample the whole machine as root, so its link is a third user's."""
    (vault / "out").chmod(0o666)
    plant(folder / "tprof.out", vault / "out", owner=NOBODY - 1)
    plant(folder / "stacks.html", vault / "out")
    unprivileged("tprof", "true")
    footfall("view", "--web", "stacks", env=NO_DESKTOP)
    assert contents(vault) == {"out": b"precious"}
    assert not (folder / "tprof.out").is_symlink() and not (folder / "stacks.html").is_symlink()


@AS_ROOT
def test_a_planted_fifo_gets_nothing(footfall, folder, vault):
    os.mkfifo(folder / "out")
    os.chown(folder / "out", NOBODY, NOBODY)
    footfall("export", "-f", "folded", "-o", "out", "stacks", timeout=30)
    assert (folder / "out").read_text() == ONE_SAMPLE


@AS_ROOT
def test_a_folder_that_becomes_a_link_gets_no_more_intervals(footfall, folder, vault):
    wait = "until [ -e done ]; do sleep 0.05; done"
    with footfall.start("record", "--every", 0.1, "-o", "series/", "sh", "-c", wait) as record:
        wait_until(lambda: list(folder.glob("series/*.rec")), "an interval")
        plant(folder / "link", vault)
        (folder / "series").rename(folder / "moved")
        (folder / "link").rename(folder / "series")
        (folder / "done").touch()
        record.wait(60)
    assert contents(vault) == {"out": b"precious"}


@pytest.mark.parametrize("make_link, is_read", [("cp", True), ("ln", False)])
def test_a_perf_map_with_a_second_name_is_not_read(footfall, compiled, make_link, is_read):
    if os.uname().machine != "x86_64":
        pytest.skip("it generates x86-64 code")
    script = f'echo $$; m=/tmp/perf-$$; touch $m.map; {make_link} $m.map $m.2; exec "$0" map'
    pid = footfall("record", "--", "sh", "-c", script, compiled("names/jit.c")).stdout.split()[0]
    os.unlink(f"/tmp/perf-{pid}.map")
    os.unlink(f"/tmp/perf-{pid}.2")
    assert ("early code" in leaves(footfall)) == is_read


def test_own_links_and_streams_are_followed(footfall, folder, vault):
    (folder / "own").symlink_to("vault")
    (folder / "own-file").symlink_to("own/out")
    for path in "own/out", "own-file", f"/proc/{os.getpid()}/root{vault}/out":
        (vault / "out").write_text("old")
        footfall("export", "-f", "folded", "-o", path, "stacks")
        assert contents(vault) == {"out": ONE_SAMPLE.encode()}
    for path in "/dev/stdout", "/dev/fd/1":
        assert footfall("export", "-f", "folded", "-o", path, "stacks").stdout == ONE_SAMPLE


def test_a_recording_is_private(footfall, folder):
    footfall("record", "--", "true", umask=0)
    assert (folder / "footfall.rec").stat().st_mode & 0o777 == 0o600


VIEWS = ["info", "report", "report --by module", "report --by thread", "tree", "samples",
         "annotate", "export -f folded"]


def test_names_in_a_file_run_nothing_and_write_nothing(footfall, folder):
    """The module is a FIFO, which would block whoever opened it."""
    hostile = "$(touch ran);`touch ran`\x1b]0;x\x07"
    os.mkfifo(folder / hostile)
    data = PerfData()
    data.name("../\x1b[2J`>ran`")
    data.map(f"{folder}/{hostile}", 0x1000)
    data.map("/dev/zero", 0x2000)
    data.sample(0x1010, 1)
    data.sample(0x2010, 2)
    (folder / "a").write_bytes(data.pipe())
    (folder / "work").mkdir()
    footfall("symbolize", "a", "-o", "a.rec")
    before = set(folder.rglob("*"))
    printed = ""
    for view in VIEWS:
        result = footfall(*view.split(), "../a.rec", cwd=folder / "work", status=None, timeout=30)
        assert result.returncode in (0, 1)
        printed += result.stdout + result.stderr
    for form in "svg", "html", "pprof", "speedscope", "firefox", "chrome", "callgrind":
        footfall("export", "-f", form, "-o", "out", "../a.rec", cwd=folder / "work")
    assert "touch ran" in printed and "\x1b" not in printed and "\x07" not in printed
    assert set(folder.rglob("*")) == before | {folder / "work" / "out"}


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def zstd_frame(start, byte, size):
    """`start`, and then one byte over and over until there are `size` in all."""
    block = 1 << 17
    whole, rest = divmod(size - len(start), block)
    return b"\x28\xb5\x2f\xfd\x00\x50" + (len(start) << 3).to_bytes(3, "little") + start + \
        ((block << 3 | 2).to_bytes(3, "little") + byte) * whole + \
        (rest << 3 | 3).to_bytes(3, "little") + byte


def recording_of(body, size, copies=1):
    """Chunks of tables, as docs/format.md has them."""
    fields = b"fChk" + struct.pack("<5I", 1, 1, len(body), size, zlib.crc32(body))
    chunk = fields + struct.pack("<I", zlib.crc32(fields + b"\1")) + b"\1" + body
    return b"\x89FOOTFALL\r\n\x1a" + struct.pack("<II", 1, 1) + chunk * copies


def many_chunks():
    unknown_table = b"\x7f" + varint(64 * MIB)
    size = len(unknown_table) + 64 * MIB
    return recording_of(zstd_frame(unknown_table, b"\0", size), size, copies=2000)


def many_rows():
    rows = 64 * MIB
    counts = varint(rows) + varint(1)
    samples = varint(16) + varint(len(counts) + rows) + counts + b"\0"
    size = len(samples) - 1 + rows
    return recording_of(zstd_frame(samples, b"\2", size), size)


def many_events():
    return "".join(f"a 1 1.0: 1 event{i}: 10 f (m)\n" for i in range(4097)).encode()


PAST_THE_LIMIT = {
    "chunks": (many_chunks, "its tables expand to far more"),
    "rows": (many_rows, "its tables expand to far more"),
    "chunk": (lambda: recording_of(zstd_frame(b"", b"\0", 257 * MIB), 257 * MIB), "is damaged"),
    "layers": (lambda: gzip.compress(gzip.compress(gzip.compress(b"a 1\n"))), "more than 2 times"),
    "nested gzip": (lambda: gzip.compress(gzip.compress(b"a;b 1\n" * 2**18) * 4000),
                    "expands to more than 400 times"),
    "json depth": (lambda: b'{"traceEvents":' + b"[" * 100000, "maximum parsing depth"),
    "stack": (lambda: b"a;" * 2**20 + b"a 1\n", "more than 1,048,576 frames"),
    "counts": (lambda: b"a %d\nb %d\n" % (2**62, 2**62), "more than 2^63"),
    "events": (many_events, "more than 4096 kinds of event"),
}


def cap_memory_and_time():
    resource.setrlimit(resource.RLIMIT_AS, (256 * MIB, 256 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


@pytest.mark.parametrize("make, message", PAST_THE_LIMIT.values(), ids=PAST_THE_LIMIT)
def test_input_past_a_limit_is_refused_under_a_cap(footfall, folder, make, message):
    (folder / "input").write_bytes(make())
    assert message in footfall("report", "input", status=1, preexec_fn=cap_memory_and_time).stderr


def folded_stacks(count):
    return "".join(f"main;group{i % 97};part{i // 10};leaf{i} 1\n" for i in range(count))


def peak_memory(footfall, *arguments):
    """In KiB. GNU time stands between, since a child of Python starts at Python's size."""
    return int(run(["time", "-f", "%M", footfall.program, *arguments],
                   cwd=footfall.folder).stderr.split()[-1])


@pytest.mark.skipif(not shutil.which("time"), reason="it needs GNU time")
@pytest.mark.parametrize("form", ["folded", "pprof", "speedscope"])
def test_memory_grows_in_line_with_the_input(footfall, folder, form):
    peaks = []
    for count in 5000, 50000:
        footfall("export", "-f", form, "-o", "input", "-", input=folded_stacks(count))
        assert footfall.json("info", "input")["samples"] == count
        peaks.append(peak_memory(footfall, "tree", "input"))
    assert peaks[1] < 12 * peaks[0]
