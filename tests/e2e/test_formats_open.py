"""Recognising files, however they were saved and handed over; text formats; merging."""

import collections
import gzip
import json
import re
import resource
import subprocess
import zlib

import pytest

from support.readers import Pprof, shared_sample
from support.running import started

FOLDED = "main;parse(char const*, int);été 𝄞 3\nmain;run 12 5\n[truncated];deep 2\n"
STACKS = {("main", "parse(char const*, int)", "été 𝄞"): 3, ("main", "run 12"): 5,
          ("[truncated]", "deep"): 2}
SCRIPT = """\
my app 10/11 [001]  5.000100:     700 cycles:u: \n\
\t    1010 été(int (*)(int))+0x10 (/opt/my app (1)/app)
\t    2020 helper+0x4 (inlined)
\t    2020 main+0x20 (/opt/my app (1)/app)

my app 10/11 [000]  5.000200:     300 cycles:u: \n\
\t    7f00 [unknown] (/lib/libz.so.1)
\t    2040 main+0x40 (/opt/my app (1)/app)
"""
SCRIPT_STACKS = {("main", "helper", "été(int (*)(int))"): 1, ("main", "[libz.so.1]"): 1}

SAVED_AS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "crcrlf": lambda text: text.replace("\n", "\r\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "no final newline": lambda text: text.rstrip().encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
    "no blank lines": lambda text: text.replace("\n\n", "\n").encode(),
    "comments": lambda text: ("# from 2024\n" + text.replace("\n", "\n# a;b 1\n")).encode(),
    "spaces": lambda text: text.replace("\t", "    ").replace("\n", "  \n").encode(),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
    "gzip members": lambda text: b"".join(gzip.compress(line.encode())
                                          for line in text.splitlines(keepends=True)),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_text_reads_the_same_however_it_was_saved(footfall, folder, form):
    for text, stacks in (FOLDED, STACKS), (SCRIPT, SCRIPT_STACKS):
        (folder / "file").write_bytes(SAVED_AS[form](text))
        assert footfall.folded("file") == stacks


def test_a_recording_opens_from_a_pipe_and_gzipped(footfall, folder, compiled):
    footfall("record", "--", compiled("formats/work.c", "-O1"), 60)
    expected = footfall("export", "-f", "folded").stdout.encode()
    plain = (folder / "footfall.rec").read_bytes()
    assert b"recurse" in expected
    for data in plain, gzip.compress(plain):
        for name in "-", "/dev/stdin":
            result = footfall("export", "-f", "folded", name, input=data, text=False)
            assert result.stdout == expected


def test_a_cut_stack_is_counted_as_one(footfall, folder):
    (folder / "a").write_text(FOLDED)
    info = footfall.json("info", "a")
    assert (info["samples"], info["truncated_stacks"], info["engine"]) == (10, 2, "folded")


@pytest.mark.parametrize("header, thread, weight", [
    ("app 12 1.5: cycles:", "app", 1),
    ("app 12 [003] 1.500000123: 250 cpu-clock:pppH:", "app", 250),
    ("app 12/13 cpu-clock:", "app", 1),
    ("app 12/13 [002] 99 cpu-clock:", "app", 99),
    ("app    12", "app", 1),  # perf pads an id to five places
    ("worker 12", "worker 12", 1),
    ("V8 Worker 3 12 1.5: 7 cycles:", "V8 Worker 3", 7),
    ("kworker/0:1 12 [000] 1.5: 7 cpu/event=0x3c,umask=0/:", "kworker/0:1", 7),
    (":-1 -1 [001] 1.5: 7 cycles:", ":-1", 7),
    ("1234 1234 U 1,5: 7 cycles:", "1234", 7),
    ("dd 12 [000] 1.5: sched:sched_switch: prev_comm=dd prev_pid=12 ==> next_pid=0", "dd", 1),
])
def test_perf_script_header_forms(footfall, folder, header, thread, weight):
    (folder / "a").write_text(f"{header}\n\t  10 leaf (/app)\n\t  20 main (/app)\n\n" * 2)
    assert footfall.folded("--by-thread", "a") == {(thread, "main", "leaf"): 2}
    footfall("export", "-o", "a.pprof", "a")
    assert Pprof(folder / "a.pprof").folded(-1) == {("main", "leaf"): 2 * weight}


@pytest.mark.parametrize("fields", ["1.5: 9 cycles:", "1.5:", "cycles:"])
def test_perf_script_without_call_chains(footfall, folder, fields):
    (folder / "a").write_text(f"              dd    12 {fields}  ffff10 read+0x1 (/lib/c.so)\n"
                              f"             cc1    13 {fields}  401000 parse+0x1 (/bin/cc1)\n")
    assert footfall.folded("--by-thread", "a") == {("dd", "read"): 1, ("cc1", "parse"): 1}


def test_lines_that_are_passed_over_are_mentioned(footfall, folder):
    (folder / "a").write_text("[ perf record: Woken up 1 times ]\nRun 2\n" + SCRIPT + "Warning:\n")
    assert footfall.folded("a") == SCRIPT_STACKS
    assert "the first is line 1" in footfall("report", "a").stdout


def leaves(stacks):
    totals = collections.Counter()
    for stack, count in stacks.items():
        totals[stack[-1]] += count
    return totals


def test_shared_script_keeps_counts_and_weights_apart(footfall, folder):
    script = shared_sample("script-cpp.txt")
    assert footfall.json("info", script)["samples"] == 46
    footfall("export", "-o", "a.pprof", script)
    weights = leaves(Pprof(folder / "a.pprof").folded(1))
    expected = leaves(footfall.folded(shared_sample("script-cpp.folded")))
    expected["[kernel.kallsyms]"] = expected.pop("[[kernel.kallsyms]]")
    assert weights == expected and weights.total() == 80567950


def test_shared_script_with_two_events(footfall):
    script = shared_sample("script-two-events.txt")
    assert footfall.json("info", script)["samples"] == 444
    expected = {tuple(frame.removesuffix("_[k]") for frame in stack): count for stack, count
                in footfall.folded(shared_sample("script-two-events.folded")).items()}
    assert footfall.folded("--by-thread", script) == expected
    assert sum(footfall.folded("--event", "cycles", script).values()) == 111


def test_shared_pprof_files(footfall):
    named = shared_sample("pprof-go-cpu.pb.gz")
    assert footfall.folded(named) == Pprof(named).folded()
    assert footfall.json("info", named)["samples"] == 176
    assert footfall.json("info", shared_sample("pprof-unsymbolized.pprof"))["samples"] == 907


@pytest.mark.parametrize("data, message", [
    (b"", "it is empty"),
    (gzip.compress(b""), "it is empty"),
    (b"\n# nothing\n\n", "only blank lines and comments"),
    (b"\x7fELF\2\1\1\0" + bytes(99), "a program or a core file"),
    (b"\x28\xb5\x2f\xfd\0\0", "zstd -dc"),
    (b"Dear reader,\nthis is a letter.\n", "nor any format"),
    (FOLDED.encode("utf-16-le"), "UTF-16 or UTF-32 without a byte-order mark"),
    (FOLDED.encode("utf-16")[:-1], "UTF-16LE is damaged or cut off"),
    (b'{"name": "package"}', "nor any format"),
    (b"a;b 1\na;c 2\na;d\n", "line 3: expected a stack, a space and a number"),
    (b"a;b 1\na;c 2,500\n", "line 2: expected"),
    (b"a;b 1\na;c -2\n", "line 2: it has negative values"),
    (b"a;b 9223372036854775807\na;c 1\n", "add up to more than"),
    (b"a;" * (2**20 + 1) + b"b 1\n", "more than 1,048,576 frames"),
    (gzip.compress(FOLDED.encode())[:-9], "gzip data is cut off"),
    (gzip.compress(FOLDED.encode())[:-8] + bytes(8), "gzip data is damaged"),
    (gzip.compress(gzip.compress(gzip.compress(b"a 1"))), "gzipped more than"),
    (b"PERFILE2\x68\0\0\0\0\0\0\0", "as perf.data: its header is cut off"),
    (b'{"traceEvents": [{"ph": "B"', "as chrome: line 1"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_refusal_names_the_file_and_the_cause(footfall, folder, data, message):
    (folder / "input").write_bytes(data)
    errors = footfall("report", "input", status=1).stderr
    assert " input: " in errors and message in errors


def test_a_folder_and_a_missing_file(footfall):
    assert "it is a folder" in footfall("report", ".", status=1).stderr
    assert "nothing: No such file" in footfall("report", "nothing", status=1).stderr


def limit_memory():
    resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))


def test_a_gzip_bomb_is_refused_in_little_memory(footfall, folder):
    megabyte = zlib.compress(b"a;b 1\n" * 200000, 9, wbits=31)
    (folder / "bomb").write_bytes(megabyte * 20 + zlib.compress(b"\n" * 2**22, 9, wbits=31) * 70)
    result = footfall("report", "bomb", status=1, preexec_fn=limit_memory)
    assert "expands to more than 400 times" in result.stderr


def test_an_endless_stream_of_no_format_is_refused(footfall):
    with started(["yes"], stdout=subprocess.PIPE) as endless:
        result = footfall("report", "-", stdin=endless.stdout, status=1, preexec_fn=limit_memory)
    assert "standard input: it is not a recording" in result.stderr


@pytest.mark.parametrize("mode", ["--cpu", "--wall"])
def test_merged_files_are_the_sum_of_each(footfall, folder, compiled, mode):
    names = []
    for level in "-O0", "-O1":  # two programs at the same addresses
        names.append(f"{level[1:]}.rec")
        footfall("record", mode, "-F", 500, "-o", names[-1], "--",
                 compiled("formats/work.c", level, "-no-pie"), 60)
    names.append(names[0])
    expected = sum((collections.Counter(footfall.folded("--by-thread", name)) for name in names),
                   collections.Counter())
    assert footfall.folded("--by-thread", *names) == expected
    info = footfall.json("info", *names)
    assert (info["samples"], info["processes"], info["threads"]) == (expected.total(), 2, 4)
    alone = footfall.json("info", names[0])["duration_s"]
    assert footfall.folded("--time", f"0-{alone}", names[1], names[0]) == footfall.folded(names[0])


def test_merged_traces_add_up_their_instructions(footfall, compiled):
    program = compiled("formats/fibonacci.c", "-O0", "-nostdlib", "-static")
    footfall("record", "--trace", "--", program)
    twice = ["footfall.rec"] * 2
    assert footfall.folded(*twice) == {stack: 2 * n for stack, n in footfall.folded().items()}
    assert footfall.json("report", *twice)["unit"] == "instructions"


def test_merging_formats_keeps_each_files_names(footfall, folder):
    (folder / "a").write_text(SCRIPT)
    (folder / "b").write_text(SCRIPT.replace("main", "other"))
    (folder / "c").write_text(FOLDED)
    renamed = {("other", *stack[1:]): count for stack, count in SCRIPT_STACKS.items()}
    assert footfall.folded("a", "b", "c") == SCRIPT_STACKS | renamed | STACKS
    assert "different clocks" in footfall("report", "a", "c").stdout


def test_merging_refuses_what_does_not_add_up(footfall, folder):
    (folder / "a").write_text(FOLDED)
    (folder / "b").write_text(json.dumps([{"ph": "X", "name": "f", "ts": 0, "dur": 1}]))
    footfall("record", "--wall", "-o", "wall.rec", "--", "sleep", "0.05")
    errors = footfall("report", "a", "wall.rec", status=1).stderr
    assert re.search("merge wall.rec: .*--wall", errors)
    assert "counts nanoseconds" in footfall("report", "a", "b", status=1).stderr
