"""perf.data: real files, files that the local perf records, and made-up ones."""

import collections
import gzip
import re

import pytest

from support import perf_data
from support.perf_data import PerfData
from support.readers import Pprof, shared_sample
from support.running import run


@pytest.mark.parametrize("name, samples, branches", [
    ("lbr-4.14.data", 13, 387),  # of 416 slots, as `perf script -F brstack` also shows
    ("lbr-user-large-4.13.data", 3740, 119424),
    ("intel-pt-4.14.data", 15, 0),
    ("callchain-3.8.data", 1768, 0),
    ("armv7-3.8.data", 700, 0),
    ("lost-samples-4.4.data", 191, 0),
    ("pipe-6.12.data", 9, 0),
    ("pipe-zstd2-dwarf-6.16.data", 547, 0),
])
def test_shared_files(footfall, folder, name, samples, branches):
    (folder / "zipped").write_bytes(gzip.compress(shared_sample(name).read_bytes(), 1))
    for path in shared_sample(name), "zipped":
        info = footfall.json("info", path)
        assert (info["samples"], info["branches"], info["finished"]) == (samples, branches, True)


def test_what_is_not_decoded_is_named(footfall):
    path = shared_sample("intel-pt-4.14.data")
    assert "Intel PT" in footfall("report", path).stdout
    assert "Intel PT" in footfall("export", "-f", "folded", path).stderr


def test_each_event_and_the_losses(footfall):
    path = shared_sample("lost-samples-4.4.data")
    assert footfall.json("info", path)["lost"] == 2
    assert [sum(footfall.folded("--event", event, path).values())
            for event in ("cycles", "instructions", "branch-instructions")] == [97, 80, 14]


def perf(folder, *arguments, **options):
    return run(["perf", *arguments], cwd=folder, env={"HOME": str(folder)}, **options)


def branch_addresses(footfall, path):
    lines = footfall("branches", "-a", path).stdout.splitlines()
    return [tuple(int(address, 16) for address in re.findall(r"0x([0-9a-f]+)", line))
            for line in lines if "=>" in line and "0x" in line]


def test_lbr_agrees_with_perf(footfall, folder):
    path = shared_sample("lbr-4.14.data")
    lines = perf(folder, "script", "-f", "-F", "brstack", "-i", path).stdout.splitlines()
    expected = [tuple(int(part, 16) for part in entry.split("/")[:2])
                for line in lines for entry in reversed(line.split())]
    assert branch_addresses(footfall, path) == [pair for pair in expected if any(pair)]


@pytest.mark.parametrize("name", ["callchain-3.8.data", "armv7-3.8.data"])
def test_threads_and_weights_agree_with_perf(footfall, folder, name):
    path = shared_sample(name)
    expected = collections.Counter()
    for line in perf(folder, "script", "-f", "-F", "tid,period", "-i", path).stdout.splitlines():
        expected[line.split()[0]] += int(line.split()[1])
    footfall("export", "-o", "a.pprof", path)
    found = collections.Counter()
    for _, values, labels in Pprof(folder / "a.pprof").samples:
        found[labels.get("tid", "0")] += values[1]
    assert found == expected


OWN = {"main", "second_thread", "spend", "recurse", "leaf"}


def own_frames(stacks):
    """Of stacks that end in the program itself: tools differ on the names in libraries."""
    totals = collections.Counter()
    for stack, count in stacks.items():
        if stack[-1] == "leaf":
            totals[tuple(frame for frame in stack if frame in OWN)] += count
    return totals


@pytest.fixture
def record(folder, compiled):
    program = compiled("formats/work.c", "-O1", "-fno-omit-frame-pointer")

    def run_perf(*options):
        result = perf(folder, "record", "-N", "--no-bpf-event", "-F", 999, *options, "--",
                      program, 120, text=False)
        if result.stdout:
            (folder / "perf.data").write_bytes(result.stdout)

    return run_perf


@pytest.mark.parametrize("options", [
    [], ["-g"], ["-g", "-o", "-"], ["-g", "--buildid-mmap", "--sample-cpu", "-k", "monotonic"],
    ["--call-graph", "dwarf"], ["--call-graph", "dwarf", "-z"],
    ["--call-graph", "dwarf", "-z", "-o", "-"],
], ids=" ".join)
def test_local_perf_agrees(footfall, folder, record, options):
    record("-e", "cpu-clock", *options)
    text = perf(folder, "script", "--no-inline", "-i", "perf.data").stdout
    (folder / "script").write_text(text)
    info = footfall.json("info", "perf.data")
    assert info["samples"] == text.count("cpu-clock") > 50 and info["finished"]
    stacks = own_frames(footfall.folded("--no-inline", "perf.data"))
    assert stacks == own_frames(footfall.folded("script")) and stacks.total() > 40
    if "dwarf" in options:
        assert set(stacks) == {("main", "spend", *["recurse"] * 4, "leaf"),
                               ("second_thread", "spend", *["recurse"] * 2, "leaf")}


@pytest.mark.parametrize("events", ["cpu-clock,page-faults/period=1/", "{cpu-clock,task-clock}:S"])
def test_local_events_keep_their_counts_and_weights(footfall, folder, record, events):
    record("-e", events)
    expected = collections.defaultdict(lambda: [0, 0])
    for line in perf(folder, "script", "-F", "event,period", "-i", "perf.data").stdout.splitlines():
        period, event = line.split()
        expected[event[:-1]][0] += 1
        expected[event[:-1]][1] += int(period)
    assert len(expected) == 2
    assert footfall.json("info", "perf.data")["samples"] == sum(n for n, _ in expected.values())
    for event, totals in expected.items():
        footfall("export", "--event", event, "-o", "a.pprof", "perf.data")
        profile = Pprof(folder / "a.pprof")
        assert [sum(profile.folded(column).values()) for column in (0, 1)] == totals


@pytest.mark.parametrize("options", [
    ["--header"], ["-F", "+pid,+misc"], ["-F", "+srcline"], ["--ns", "--show-mmap-events"],
    ["-F", "comm,tid,ip,sym"], ["-F", "comm,tid,event,ip,sym,dso"], ["-F", "time,ip,sym"],
], ids=" ".join)
def test_local_script_forms(footfall, folder, record, options):
    record("-e", "cpu-clock:u", "-g")
    text = perf(folder, "script", "--no-inline", "-i", "perf.data", *options).stdout
    (folder / "script").write_text(text)
    assert footfall.json("info", "script")["samples"] == \
        footfall.json("info", "perf.data")["samples"]
    assert own_frames(footfall.folded("script")) == \
        own_frames(footfall.folded("--no-inline", "perf.data"))
    assert "neither samples nor frames" not in footfall("report", "script").stdout


def chains(**options):
    data = PerfData(perf_data.CALLCHAIN, **options)
    data.name("app")
    data.map("/nowhere/app", 0x10000)
    for time in range(1, 41):
        data.sample(0x10010, time, 3, perf_data.CONTEXT_USER, 0x10010, 0x10021)
    return data


CHAINS = {("app", "app+0x20", "app+0x10"): 40}


@pytest.mark.parametrize("layout", [PerfData.file, PerfData.pipe])
@pytest.mark.parametrize("order, arch", [("<", "i686"), (">", "s390x")])
@pytest.mark.parametrize("compressed", [None, 81, 83])
def test_layouts(footfall, folder, layout, order, arch, compressed):
    data = chains(order=order, arch=arch)
    if compressed:
        data.compress(compressed, piece=50)
    (folder / "a").write_bytes(layout(data))
    assert footfall.folded("--by-thread", "a") == CHAINS


def test_records_take_effect_in_order_of_time(footfall, folder):
    data = PerfData()
    data.sample(0x10010, 30)  # one CPU's ring, and then another's
    data.sample(0x10010, 15)
    data.map("/nowhere/old", 0x10000, time=10)
    data.map("/nowhere/new", 0x10000, time=20)
    (folder / "a").write_bytes(data.file())
    assert footfall.folded("a") == {("old+0x10",): 1, ("new+0x10",): 1}


@pytest.mark.parametrize("layout", [PerfData.file, PerfData.pipe])
def test_a_cut_file_gives_what_it_has_and_says_so(footfall, folder, layout):
    (folder / "a").write_bytes(layout(chains())[:-1000])
    info = footfall.json("info", "a")
    assert 20 < info["samples"] < 40 and not info["finished"]
    assert "cut off" in footfall("report", "a").stdout


def test_unknown_and_damaged_records_are_counted(footfall, folder):
    data = chains()
    data.add(55, b"future")
    data.sample(0x10010, 50, 2**61, 1)
    (folder / "a").write_bytes(data.file())
    report = footfall("report", "a").stdout
    assert "of type 55" in report and "1 damaged sample left out" in report
    assert footfall.folded("--by-thread", "a") == CHAINS


@pytest.mark.parametrize("compressed", [False, True])
def test_deferred_user_frames_join_their_samples(footfall, folder, compressed):
    data = PerfData(perf_data.CALLCHAIN)
    data.map("/nowhere/app", 0x10000)
    kernel = [perf_data.CONTEXT_KERNEL, 0xffffffff81000010]
    for time, cookie in (1, 7), (2, 7), (4, 9):
        data.sample(kernel[1], time, 4, *kernel, perf_data.CONTEXT_USER_DEFERRED, cookie,
                    misc=perf_data.KERNEL)
    data.sample(0x10010, 3, 2, perf_data.CONTEXT_USER_DEFERRED, 8)
    for cookie in 7, 8:
        data.add(22, data.pack("4Q", cookie, 2, 0x10010, 0x10021), time=5)
    if compressed:
        data.compress(81, piece=50)
    (folder / "a").write_bytes(data.file())
    user = ("app+0x20", "app+0x10")
    assert footfall.folded("a") == {(*user, "0xffffffff81000010"): 2, user: 1,
                                    ("[truncated]", "0xffffffff81000010"): 1}


def test_bts_samples_are_branches(footfall, folder):
    data = PerfData(perf_data.ADDR, config=4, period=1, exclude_kernel=True)
    data.name("app")
    data.map("/nowhere/app", 0x10000)
    pairs = [(0xffffffff81000000, 0x10000), (0x10004, 0x10100), (0x10108, 0x10009)]
    for source, target in pairs:
        data.sample(source, 7, target)
    (folder / "perf.data").write_bytes(data.file())
    assert branch_addresses(footfall, "perf.data") == pairs[1:]
    assert footfall("branches", "--kernel", "perf.data").stdout.count("[kernel]") == 1
    assert footfall("bts", "-a", "trace").stdout.count("=>") >= 3


def test_lbr_call_stacks_are_stacks_and_not_branches(footfall, folder):
    data = PerfData(perf_data.CALLCHAIN | perf_data.BRANCH_STACK, branch_type=1 << 11 | 1 << 17)
    data.map("/nowhere/app", 0x10000)
    data.sample(0x10310, 1, 2, perf_data.CONTEXT_USER, 0x10310,
                2, 99, 0x10210, 0x10300, 0, 0x10110, 0x10200, 0)
    (folder / "a").write_bytes(data.file())
    assert footfall.folded("a") == {("app+0x110", "app+0x210", "app+0x310"): 1}
    assert footfall.json("info", "a")["branches"] == 0


def test_a_zstd_bomb_is_refused(footfall, folder):
    data = PerfData()
    repeated_byte = (0x20000 << 3 | 2).to_bytes(3, "little") + b"\x44"  # as records: 17,476 bytes
    data.records = data.encode(81, perf_data.zstd_blocks(b"", first=True))
    data.records += data.encode(81, repeated_byte * 16000) * 8
    (folder / "a").write_bytes(data.pipe())
    assert "expands to more than" in footfall("report", "a", status=1).stderr


def test_a_file_without_build_ids_is_not_said_to_be_from_another_kernel(footfall, folder):
    """As when perf was killed, and never wrote the end of its file."""
    data = PerfData()
    start = 0xffffffff10000000  # where no kernel is
    data.add(1, data.pack("IIQQQ", 2**32 - 1, 0, start, 0x1000, start)
             + b"[kernel.kallsyms]_text\0", misc=perf_data.KERNEL)
    data.sample(start + 0x10, 1, misc=perf_data.KERNEL)
    (folder / "a").write_bytes(data.file())
    report = footfall("report", "a").stdout
    assert "no names for" in report and "is not the one" not in report
