"""Exact traces and their views, from each engine that runs on this machine."""

import os
import re
import resource
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support.running import kill_recorder, serving_pid, started, wait_until

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="tracing needs x86-64")

COUNTED_STEPS = (["_start"] + ["_start(+0x5)", "leaf", "leaf(+0x1)", "_start(+0xa)",
                               "_start(+0xc)"] * 3
                 + [f"_start(+{offset:#x})"
                    for offset in (0xe, 0x10, 0x12, 0x19, 0x1e, 0x20, 0x25, 0x27, 0x2e)]
                 + ["hop", "leaf", "leaf(+0x1)", "_start(+0x30)", "_start(+0x35)", "_start(+0x3a)"])
CALL_LEAF = [("_start+0x5", "leaf+0x0"), ("leaf+0x1", "_start+0xa")]
AGAIN = [("_start+0xc", "_start+0x5")]
COUNTED_BRANCHES = (CALL_LEAF + AGAIN + CALL_LEAF + AGAIN + CALL_LEAF
                    + [("_start+0xe", "_start+0x10"), ("_start+0x2e", "hop+0x0"),
                       ("hop+0x0", "leaf+0x0"), ("leaf+0x1", "_start+0x30")])


@pytest.fixture(params=["step", "translate"])
def engine(request):
    return request.param


@pytest.fixture
def trace(footfall, engine):
    def record(*arguments, **options):
        return footfall("record", "--trace", "--engine", engine, *arguments, **options)

    return record


@pytest.fixture
def counted(compiled):
    return compiled("trace/counted.S", "-nostdlib", "-static")


@pytest.fixture
def stacks(compiled):
    return compiled("trace/stacks.c", "-O2", "-static")  # the loader would take long to step


def pairs(text):
    return [tuple(side.strip() for side in line.split("=>")) for line in text.splitlines()]


def rows(footfall, *arguments):
    return {row["name"]: row for row in footfall.json("report", *arguments)["rows"]}


def probes(footfall):
    """How often probe() ran under each stack, from main on where it has main."""
    size = rows(footfall)["probe"]
    found = Counter()
    for stack, count in footfall.folded("--no-inline", "--focus", "^probe$").items():
        names = [name.removesuffix(".cold") for name in stack]
        assert names[-1] == "probe"
        start = names.index("main") if "main" in names else 0
        found[" ".join(names[start:-1])] += count * size["calls"] // size["self"]
    return found


def test_counts_are_those_made_by_hand(footfall, trace, counted, engine):
    trace(counted, status=7)
    assert footfall("steps").stdout.splitlines() == COUNTED_STEPS
    assert pairs(footfall("branches").stdout) == COUNTED_BRANCHES
    info = footfall.json("info")
    assert (info["engine"], info["instructions"], info["branches"]) == \
        (engine, len(COUNTED_STEPS), len(COUNTED_BRANCHES))
    assert {name: (row["self"], row["total"], row["calls"])
            for name, row in rows(footfall).items()} == \
        {"_start": (22, 31, 1), "leaf": (8, 8, 4), "hop": (1, 1, 1)}
    assert footfall.folded() == {("_start",): 22, ("_start", "leaf"): 8, ("_start", "hop"): 1}
    pid = footfall.json("processes")["processes"][0]["pid"]
    assert re.sub(r"  // [\d.]+ .?s\n", "\n", footfall("calls").stdout).splitlines() == [
        "_start() {", *["  leaf()  // 2 instructions"] * 3, f"  getpid() = {pid}",
        "  hop()  // 1 instruction",
        "  leaf()  // 2 instructions, tail call", "}  // 31 instructions, did not return"]
    assert footfall("calls", "--depth", "1").stdout == \
        "_start()  // 31 instructions, did not return\n"


def test_branch_columns_kernel_entries_and_tail(footfall, trace, counted):
    trace(counted, status=7)
    with_kernel = pairs(footfall("branches", "--kernel").stdout)
    assert with_kernel == [("[kernel]", "_start+0x0"), *COUNTED_BRANCHES[:-3],
                           ("[kernel]", "_start+0x27"), *COUNTED_BRANCHES[-3:]]
    for count in (0, 1, 5, 100, 10**7):
        assert pairs(footfall("branches", "--tail", count).stdout) == \
            COUNTED_BRANCHES[max(0, len(COUNTED_BRANCHES) - count):]
    source, target = pairs(footfall("branches", "-A").stdout)[0]
    pid, command, address, symbol, file, line = source.split()
    assert (command, symbol, file) == ("counted", "_start+0x5", str(counted))
    assert line.endswith("counted.S:8") and target.split()[0] == pid
    assert int(address, 16) == int(footfall("steps", "-a").stdout.split()[1], 16)
    assert pairs(footfall("branches", "--focus", "^hop$").stdout) == [("hop+0x0", "leaf+0x0")]
    assert footfall("branches", "--exclude-threads", "count").stdout == ""


def test_counts_keep_calls_but_no_order(footfall, trace, counted):
    trace("--counts", counted, status=7)
    assert {name: (row["self"], row["calls"]) for name, row in rows(footfall).items()} == \
        {"_start": (22, 1), "leaf": (8, 4), "hop": (1, 1)}
    assert footfall.json("info")["branches"] == len(COUNTED_BRANCHES)
    for view in ("branches", "steps", "calls"):
        assert "--counts" in footfall(view, status=1).stderr
    assert "--counts" in footfall("report", "--focus", "leaf", status=1).stderr


SIGNAL_STACKS = {"main trap handler": 1, "main trap": 1, "main recover fault handler": 1,
                 "main recover": 1}
COROUTINE_STACKS = {"work": 2, "work work work": 3, "main schedule": 1}


@pytest.mark.parametrize("case, expected", [
    ("recursion", {"main recurse recurse recurse recurse": 1}),
    ("tail", {"main tail_second": 1}),
    ("longjmp", {"main jump_out jump_out jump_out": 1}),
    ("signal", SIGNAL_STACKS),
    ("altstack", SIGNAL_STACKS),
    ("coroutines", COROUTINE_STACKS),
    ("heap_coroutines", COROUTINE_STACKS),
    ("fork", {"main split": 1}),
])
def test_stacks_stay_right(footfall, trace, stacks, case, expected):
    assert trace("--start", "main", stacks, case).stdout == "done\n"
    found = {stack.removeprefix("[truncated] "): count for stack, count in probes(footfall).items()}
    assert found == {**expected, "main": 1}


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_stacks_through_exceptions(footfall, trace, compiled, level):
    program = compiled("trace/exceptions.cc", level, "-Wl,-z,now")
    trace("--start", "descend", "--stop", "exit", program)
    assert probes(footfall) == {"main descend descend descend descend": 1,
                                "main descend descend": 1, "main": 1}
    assert "unwound" in footfall("calls", "--focus", "^descend").stdout


def test_each_coroutine_has_its_own_depth(footfall, trace, stacks):
    trace("--start", "main", stacks, "coroutines")
    stack, depths = 1, {}
    for line in footfall("calls").stdout.splitlines():
        if line.startswith("// on stack "):
            stack = int(line.split()[-1])
        elif line.lstrip().startswith("probe()"):
            depths.setdefault(stack, []).append(line.index("p") // 2)
    assert (depths[2], depths[3]) == ([1, 1], [3, 3, 3])
    assert depths[1][0] == depths[1][1] + 1


def test_calls_hide_plt_stubs(footfall, trace, compiled):
    trace("--start", "finish", compiled("trace/stacks.c", "-O2"), "nothing")
    text = footfall("calls", "--all").stdout
    assert "plt" not in text and "stacks+0x" not in text
    assert re.search(r"^( +)main\(\) \{.*?^\1  (_IO_)?puts\(\) \{$", text, re.M | re.S)
    assert rows(footfall)["puts@plt"]["calls"] == 1


def test_totals_agree_with_stacks(footfall, trace, stacks):
    """`report` sums without keeping stacks, so it is checked against the sums that keep them."""
    trace("--start", "main", stacks, "altstack")
    totals = Counter()
    for stack, count in footfall.folded().items():
        totals.update(dict.fromkeys(stack, count))
    report = footfall.json("report")["rows"]
    names = Counter(row["name"] for row in report)
    assert {row["name"]: row["total"] for row in report if names[row["name"]] == 1} == \
        {name: total for name, total in totals.items() if names[name] == 1}
    assert sum(row["self"] for row in report) == footfall.json("info")["instructions"] == \
        len(footfall("steps").stdout.splitlines())


def test_threads_and_exec_keep_their_own_traces(footfall, trace, stacks, counted):
    trace("--start", "main", stacks, "thread")
    assert footfall.json("info")["threads"] == 2
    assert [stack[-2:] for stack in footfall.folded("--threads", "helper", "--focus", "^probe$")] \
        == [("thread_body", "probe")]
    trace("--start", "main", stacks, "exec", counted, status=7)
    assert footfall("steps", "--threads", "counted").stdout.splitlines() == COUNTED_STEPS


def test_start_and_stop(footfall, trace, stacks):
    assert trace("--start", "recurse", "--stop", "finish", stacks, "recursion").stdout == "done\n"
    steps = footfall("steps").stdout.splitlines()
    assert steps[0] == "recurse" and steps[-1].startswith("main(")
    assert set(rows(footfall)) >= {"recurse", "probe"} and "finish" not in rows(footfall)
    assert pairs(footfall("branches").stdout)[-1][1] == "finish+0x0"
    assert rows(footfall)["recurse"]["calls"] == 4

    result = trace("--start", "nowhere", stacks, "recursion", status=125)
    assert result.stdout == "done\n" and "no" in result.stderr and "'nowhere'" in result.stderr
    assert "crash never ran" in trace("--start", "crash", stacks, "recursion").stderr


def test_last_shows_how_it_came_to_crash(footfall, trace, stacks, engine):
    rounds = 100 if engine == "step" else 5_000_000
    trace("--start", "main", "--last", "50", stacks, "crash", rounds, status=128 + signal.SIGSEGV)
    assert 50 <= len(footfall("branches").stdout.splitlines()) < 1_000_000
    assert footfall.json("info")["branches"] > 2 * rounds
    result = footfall("branches", "--tail", "1")
    assert pairs(result.stdout)[0][1] == "fault+0x0"
    report = result.stderr.partition("Segmentation fault\n")[2]
    assert [line.split()[0] for line in report.splitlines()][:5] == \
        ["fault", "crash", "crash", "crash", "main"]
    assert report in footfall("branches", "--tail", "0", "--stack").stdout


def tracer_of(pid):
    return int(re.search(r"TracerPid:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def exchange(server):
    server.stdin.write(b"x")
    server.stdin.flush()
    assert server.stdout.read(1) == b"x"


def has_probed(footfall, server):
    exchange(server)
    return "probe" in footfall("steps", status=None).stdout


def test_attach_knows_the_callers_and_lets_go(footfall, stacks, engine, folder):
    with started([stacks, "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout.read(1) == b">"
        with footfall.start("record", "--trace", "-q", "--engine", engine, "-p",
                            server.pid) as recorder:
            wait_until(lambda: has_probed(footfall, server), "the first flush")
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(60) == 0
        assert tracer_of(server.pid) == 0
        exchange(server)
        assert server.communicate(b"", 30)[0] == b"done\n" and server.returncode == 0
    assert set(probes(footfall)) == {"main recurse recurse"}
    assert {stack[0] for stack in footfall.folded()} == {"_start"}


@pytest.mark.parametrize("keep", [("--counts",), ("--last", "10")])
def test_snapshots_survive_the_recorder(footfall, stacks, keep):
    with footfall.start("record", "--trace", *keep, stacks, "serve", stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE) as recorder:
        assert recorder.stdout.read(1) == b">"
        wait_until(lambda: exchange(recorder) or "probe" in footfall(
            "export", "-f", "folded", status=None).stdout, "a snapshot")
        kill_recorder(recorder)
    assert not footfall.json("info")["finished"] and rows(footfall)["probe"]["calls"] >= 1


def test_duration_lets_the_command_go_on(footfall, trace):
    assert trace("-d", "0.2", "sh", "-c", "sleep 0.6; echo on; exit 3", status=3).stdout == "on\n"
    assert footfall.json("info")["finished"]


def test_full_disk_stops_the_recording_only(footfall, stacks, engine, folder):
    with footfall.start("record", "--trace", "--engine", engine, "--start", "main", stacks, "serve",
                        stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                        stderr=subprocess.PIPE) as recorder:
        assert recorder.stdout.read(1) == b">"
        wait_until(lambda: has_probed(footfall, recorder), "the first flush")
        size = (folder / "footfall.rec").stat().st_size
        serving = serving_pid(recorder)
        resource.prlimit(serving, resource.RLIMIT_FSIZE, (size + 10, size + 10))
        exchange(recorder)
        server = int(Path(f"/proc/{serving}/task/{serving}/children").read_text())
        wait_until(lambda: exchange(recorder) or tracer_of(server) == 0, "the release")
        output, errors = recorder.communicate(b"", 60)
    assert (recorder.returncode, output) == (125, b"done\n")
    assert b"cannot write footfall.rec" in errors
    assert not footfall.json("info")["finished"] and "probe" in rows(footfall)


def test_as_an_ordinary_user(unprivileged, counted, engine):
    unprivileged("record", "--trace", "--engine", engine, counted, status=7)
    assert unprivileged("steps").stdout.splitlines() == COUNTED_STEPS


def test_summary_agrees_with_report(footfall):
    summary = footfall("record", "--trace", "true").stderr.splitlines()
    shown = [int(line.split()[1].replace(",", "")) for line in summary if line[:7].endswith("%")]
    assert shown == [row["self"] for row in footfall.json("report")["rows"][:5]]


def test_bts_command(footfall, counted):
    footfall("bts", "record", counted, status=7)
    lines = footfall("bts", "trace").stdout.splitlines()
    assert lines[:3] == [f"{'function+offset':32} ", f"{'[kernel]':32} => {'_start+0x0':32} ",
                         f"{'_start+0x5':32} => {'leaf+0x0':32} "]
    before = footfall("bts", "-cas", "trace").stdout
    assert before == footfall("bts", "-c", "trace", "-a", "-s", "-i", "footfall.rec").stdout
    assert before.split("\n")[0].split() == ["command", "address", "function+offset"]
    assert re.fullmatch(r"counted {6}0x[0-9a-f]{16} _start\+0x5 +=> counted {6}0x[0-9a-f]{16} "
                        r"leaf\+0x0 +", before.split("\n")[2])
    assert footfall("bts", "-A", "trace").stdout.split("\n")[0].split() == \
        ["pid", "command", "address", "function+offset", "elf_filepath"]
    assert "record" in footfall("bts", "replay", status=2).stderr


@pytest.mark.skipif(" bts " in Path("/proc/cpuinfo").read_text(), reason="this CPU has BTS")
def test_bts_engine_is_refused_without_the_hardware(footfall, folder):
    result = footfall("record", "--trace", "--engine", "bts", "echo", "ran", status=125)
    assert "no Branch Trace Store" in result.stderr and result.stdout == ""
    assert not (folder / "footfall.rec").exists()


def test_path_views_say_how_to_record_one(footfall, folder):
    footfall("record", "-q", "true")
    for view in ("branches", "steps", "calls"):
        assert "record --trace" in footfall(view, status=1).stderr


def test_no_trap_flag_is_left_and_sigtrap_stays_as_the_program_set_it(trace, compiled):
    program = compiled("trace/trap_state.c", "-O1", "-mno-red-zone", "-static")
    assert trace("--start", "main", "--stop", "let_go", program).stdout == \
        "flag 0, blocked 1 1, handled 1\n"


def test_stepping_a_busy_process_leaves_it_unharmed(footfall, compiled):
    with started([compiled("trace/busy.c", "-O2")], stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE) as busy:
        assert busy.stdout.readline() == b"ready\n"
        for bounds in [("-d", "0.1"), ("--start", "do_nothing", "--stop", "finish")] * 4:
            footfall("record", "--trace", "--engine", "step", *bounds, "-p", busy.pid)
            assert tracer_of(busy.pid) == 0
        assert "do_nothing" in rows(footfall)
        assert busy.communicate(b"", 30)[0] == b"0 faults\n" and busy.returncode == 0
