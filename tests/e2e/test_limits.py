"""The limits of SECURITY.md: quick refusals past them, and growth in line with input below them."""

import gzip
import resource
import struct
import zlib

import pytest

from support.perf_data import CALLCHAIN, CONTEXT_USER, PID, PerfData
from support.protobuf import varint
from support.running import run

MIB = 1 << 20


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


def mappings_from_the_top(count):
    """As mmap() hands them out, each below the last."""
    data = PerfData()
    for i in range(count):
        data.map("/nowhere/app", (count - i) << 16)
    return data


def many_forks():
    data = mappings_from_the_top(1000)
    for child in range(1000, 2000):
        data.add(7, data.pack("IIIIQ", child, PID, child, PID, 0))
    return data.file()


PAST_THE_LIMIT = {
    "forks": (many_forks, "with the mappings of its processes: it expands"),
    "json size": (lambda: b'{"traceEvents":[]}' + b" " * (256 * MIB), "larger than 256 MiB"),
    "pickle": (lambda: b"\x80\x02" + b"]" + b"N" * 2**24, "more than 16777216 values"),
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


def cap_memory_and_time(memory=256 * MIB):
    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


@pytest.mark.parametrize("make, message", PAST_THE_LIMIT.values(), ids=PAST_THE_LIMIT)
def test_input_past_a_limit_is_refused_under_a_cap(footfall, folder, make, message):
    size = (folder / "input").write_bytes(make())
    result = footfall("report", "input", status=1,
                      preexec_fn=lambda: cap_memory_and_time(256 * MIB + size))
    assert message in result.stderr


def test_a_process_with_very_many_mappings_opens_under_a_cap(footfall, folder):
    data = mappings_from_the_top(400000)
    data.sample(1 << 16, 1)
    (folder / "input").write_bytes(data.file())
    assert "app+0x0" in footfall("report", "input", preexec_fn=cap_memory_and_time).stdout


@pytest.mark.parametrize("path, view", [("/nowhere/{}", ["report", "--symbols", "."]),
                                        ("//anon", ["samples"])])
def test_samples_in_very_many_mappings_are_shown_under_a_cap(footfall, folder, path, view):
    data = PerfData()
    for i in range(1, 100001):
        data.map(path.format(i), i << 16)
        data.sample(i << 16, i)
    (folder / "input").write_bytes(data.file())
    assert footfall(*view, "input", preexec_fn=cap_memory_and_time).stdout.count("\n") >= 100000


def test_a_binary_with_very_many_sections_is_named_under_a_cap(footfall, folder):
    count, start = 60000, 0x10000
    (folder / "a.s").write_text("".join(
        f'.section f{i}, "ax"\n.type function{i}, @function\nfunction{i}: .byte 0, 0, 0, 0\n'
        f".size function{i}, 4\n" for i in range(count)))
    (folder / "a.ld").write_text(f"SECTIONS {{ . = {start}; }}")
    run(["gcc", "-nostdlib", "-static", "-fuse-ld=lld", "-Wl,--build-id=none", "-T", "a.ld",
         "a.s"], cwd=folder)
    addresses = "".join(f"{start + i:#x}\n" for i in range(4 * count))
    result = footfall("symbolize", "--image", "a.out", "--addresses", "-", input=addresses,
                      preexec_fn=cap_memory_and_time)
    assert result.stdout.count("function59999") == 4


def folded_stacks(count):
    return "".join(f"main;group{i % 97};part{i // 10};leaf{i} 1\n" for i in range(count))


def peak_memory(footfall, *arguments):
    """In KiB. GNU time stands between, since a child of Python starts at Python's size."""
    return int(run(["time", "-f", "%M", footfall.program, *arguments],
                   cwd=footfall.folder).stderr.split()[-1])


def perf_data(count):
    data = PerfData(CALLCHAIN)
    data.map("/nowhere/app", 0x10000, size=MIB)
    for i in range(count):
        data.sample(0x10000 + i, i, 3, CONTEXT_USER, 0x10000 + i, 0x10001 + i % 97)
    return data.file()


def perf_script(count):
    return "".join(f"app 1 {i}.0: cycles:\n\t{i:x}0 leaf{i} (/app)\n\t1 main (/app)\n\n"
                   for i in range(count)).encode()


@pytest.mark.parametrize("form", ["folded", "pprof", "speedscope", "firefox", "chrome", "callgrind",
                                  perf_data, perf_script])
def test_memory_grows_in_line_with_the_input(footfall, folder, form):
    peaks = []
    for count in 5000, 50000:
        if callable(form):
            (folder / "input").write_bytes(form(count))
        else:
            footfall("export", "-f", form, "-o", "input", "-", input=folded_stacks(count))
        assert footfall.json("info", "input")["samples"] == count
        peaks.append(peak_memory(footfall, "tree", "input"))
    assert peaks[1] < 12 * peaks[0]
