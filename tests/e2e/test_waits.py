"""The `waits` view, and the causes that --wall records for it."""

import re
import signal

import pytest

from support.running import BUILD, PROGRAMS
from support.terminal import terminal_running
from support.wall import WAYS, await_state, finish, needs_root, target

pytest_plugins = ["support.wall_fixtures"]


def waits_by_thread(footfall):
    return {wait["threads"][0]["name"]: wait for wait in footfall.json("waits")["waits"]}


@pytest.mark.parametrize("way", WAYS)
def test_each_wait_has_its_cause(recorder, folder, compiled, way):
    footfall = recorder(way)
    with target(folder, compiled("wall/causes.c", "-O2")) as process:
        await_state(process.pid, "S")
        footfall("record", "--wall", "-n", 10, "-p", process.pid)
    waits = waits_by_thread(footfall)
    pipe, listener = f"pipe {process.facts['pipe']}", f"127.0.0.1:{process.facts['port']}"
    expected = {
        "mutex": "mutex table_lock",
        "member": "mutex shard+0x100",
        "heap": f"mutex {process.facts['heap_lock']}",
        "inherit": "mutex inheriting_lock",
        "condition": "condition variable queue_filled",
        "rwlock": "read-write lock index_lock",
        "semaphore": "semaphore free_slots",
        "join": "end of a thread",
        "sleep": "sleep",
        "pipe": pipe, "poll": pipe, "select": pipe,
        "accept": f"TCP socket {listener}",
        "unix": "UNIX socket service socket",
        "flock": f"lock on file {folder}/locked",
        "fifo": "file fifo",
        "child": "child process",
        "signal": "signal",
        **({"fault": "page fault"} if "fault" in waits else {}),
    }
    assert {name: waits[name]["cause"] for name in expected} == expected
    assert re.fullmatch(rf"TCP socket 127\.0\.0\.1:\d+ to {listener}", waits["receive"]["cause"])
    assert re.fullmatch(rf"epoll descriptor \d+ on TCP connections, TCP socket {listener}, {pipe}",
                        waits["epoll"]["cause"])
    assert re.fullmatch(r"eventfd descriptor \d+", waits["eventfd"]["cause"])

    holders = {name: wait["holders"][0]["name"] for name, wait in waits.items() if wait["holders"]}
    assert holders.pop("join") == f"sleep ({waits['sleep']['threads'][0]['tid']})"
    assert holders == dict.fromkeys(("mutex", "member", "heap", "inherit", "rwlock"),
                                    f"causes ({process.pid})")
    assert (waits["mutex"]["system_call"], waits["pipe"]["system_call"]) == ("futex", "read")
    for name in expected:
        assert (waits[name]["samples"], waits[name]["time_ns"]) == (10, 100_000_000)
        assert f"wait_{name}" in [frame["name"] for frame in waits[name]["stack"]]
    assert footfall.json("info")["truncated_stacks"] == 0
    assert (waits["pipe"]["stack"][-1]["module"] == "[kernel]") == (way == "root")


def test_the_ranking(footfall, folder, compiled):
    with target(folder, compiled("wall/causes.c", "-O2")) as process:
        await_state(process.pid, "S")
        footfall("record", "--wall", "-n", 10, "-p", process.pid)
    lines = footfall("waits", "--threads", "pipe,poll,select,mutex", "--exclude-threads",
                     "epoll").stdout
    assert re.search(
        rf"25\.00% +100 ms +1  mutex table_lock, held by causes \({process.pid}\)\n"
        r" +100% held by causes, waiting for pipe \d+ in await_end_of_input .* < main\n"
        rf"Of threads that hardly ever run:\n 75\.00% +300 ms +3  pipe {process.facts['pipe']}\n",
        lines)
    assert re.search(r":\n +\w*pthread_mutex_lock.*\n +wait_mutex  causes\.c:\d+\n\n", lines)
    assert "start_thread" not in lines and "start_thread" in footfall("waits", "--kernel").stdout
    assert "more stacks: see --limit" in footfall("waits", "--limit", 2).stdout
    assert "No thread was blocked" in footfall("waits", "--state", "running").stdout
    assert footfall.json("waits", "--focus", "wait_sleep", "--time", "0-0.05")["blocked"] == 5


@needs_root
def test_whole_kernel_stacks_on_request(footfall):
    footfall("record", "--wall", "sleep", 0.3)

    def kernel_frames(*options):
        stack = footfall.json("waits", *options)["waits"][0]["stack"]
        return [frame["name"] for frame in stack if frame["module"] == "[kernel]"]

    assert len(kernel_frames()) == 1 < len(kernel_frames("--kernel"))
    assert any("nanosleep" in name for name in kernel_frames("--kernel"))


@needs_root
def test_a_holder_in_another_pid_namespace(footfall, compiled):
    footfall("record", "--wall", "sh", "-c",
             f"sleep 1 | unshare --pid --fork --mount-proc {compiled('wall/causes.c', '-O2')}")
    [mutex] = footfall.json("waits", "--threads", "mutex")["causes"][:1]
    assert mutex["holders"][0]["name"] == f"causes ({mutex['threads'][0]['pid']})"


def test_a_wait_that_was_stopped_and_continued_keeps_its_cause(footfall, folder, compiled):
    with target(folder, compiled("wall/stacks.c", "-O2"), "sleep", "plain") as process:
        for number, state in ((0, "S"), (signal.SIGSTOP, "T"), (signal.SIGCONT, "S")):
            process.send_signal(number)
            await_state(process.pid, state)
        footfall("record", "--wall", "-n", 5, "-p", process.pid)
    assert waits_by_thread(footfall)["plain"]["cause"] == "sleep"


def test_a_recording_without_states_says_how_to_get_them(footfall, folder):
    (folder / "stacks.folded").write_text("main;work 3\n")
    assert "record --wall" in footfall("waits", "stacks.folded", status=1).stderr


def line_in_blame(text):
    lines = (PROGRAMS / "wall/blame.c").read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if text in line]
    return number


def names(party):
    return [frame["name"] for frame in party["stack"]]


def record_blame(footfall, folder, compiled, *options):
    with target(folder, compiled("wall/blame.c", "-O2")) as process:
        summary = footfall("record", "--wall", *options, "-d", 2, "-p", process.pid).stderr
        return summary, {name: float(seconds) for name, seconds in finish(process).items()}


@pytest.mark.alone
@pytest.mark.parametrize("way", WAYS)
def test_what_the_holder_of_a_lock_was_doing(recorder, folder, compiled, way):
    footfall = recorder(way)
    _, held = record_blame(footfall, folder, compiled)
    lock = footfall.json("waits", "--threads", "reader")["waits"][0]
    assert (lock["cause"], lock["site"]["line"]) == ("mutex table_lock",
                                                     line_in_blame("the reader's line"))
    [holder] = lock["holders"]
    flushing = [stack for stack in holder["stacks"] if "flush_log" in names(stack)]
    assert sum(stack["time_ns"] for stack in flushing) / lock["time_ns"] == pytest.approx(
        held["flush_log"] / sum(held.values()), abs=0.08)
    assert (flushing[0]["state"], flushing[0]["cause"]) == ("blocked", "sleep")
    assert any(stack["state"] == "running" and "rebuild_index" in names(stack)
               for stack in holder["stacks"])
    waits = footfall.json("waits", "--threads", "reader", "--time", "0.5-1")["waits"]
    part = waits[0]["holders"][0]
    assert sum(stack["time_ns"] for stack in part["stacks"]) == part["time_ns"]


def test_an_idle_pool_does_not_bury_the_answer(unprivileged, folder, compiled):
    summary, _ = record_blame(unprivileged, folder, compiled)
    waits = unprivileged.json("waits")["waits"]
    pool = max(waits, key=lambda wait: wait["time_ns"])
    assert (pool["cause"], pool["idle"]) == ("condition variable job_posted", True)
    assert {"mutex table_lock", "condition variable queue_filled"} <= \
        {wait["cause"] for wait in waits[:waits.index(pool)]}
    assert re.search(r" s  reader \(blame\.c:\d+\): mutex table_lock\n", summary)
    assert re.search(r" m?s +(\S+ m?s)?  spin_until\n", summary)
    assert "job_posted" not in summary and "futex" not in summary

    with terminal_running([BUILD / "footfall", "view", "footfall.rec"], folder, columns=160,
                          rows=50) as terminal:
        terminal.expect("5 Waits")
        terminal.press("5")
        terminal.expect(r" s +1 +▾ mutex table_lock\n.* held by writer, waiting for sleep in .* < "
                        r"flush_log[\s\S]* s +20 +. condition variable job_posted")
        terminal.type("/reader (blame")
        terminal.press("Enter", "Enter")
        terminal.expect("the reader's line")


def test_numbered_threads_make_one_chain(footfall, compiled):
    footfall("record", "--wall", compiled("wall/tellers.c", "-O2"))
    result = footfall.json("waits", "--threads", "teller")
    lock = next(cause for cause in result["causes"] if cause["cause"] == "mutex ledger_lock")
    chain = result["chains"][0]
    assert [(step["thread"], step["cause"]) for step in chain["steps"]] == [
        ("teller-*", "mutex ledger_lock"), ("teller-*", "sleep")]
    assert chain["time_ns"] > lock["time_ns"] / 2  # one pair of the eight has a fiftieth
    assert "% held by teller-*, waiting for sleep in" in footfall("waits").stdout


@needs_root
def test_wakers_and_the_chain_that_they_form(footfall, folder, compiled):
    record_blame(footfall, folder, compiled, "--wakers")
    result = footfall.json("waits", "--threads", "request,parser")
    end, queue = (next(wait for wait in result["waits"] if name in names(wait))
                  for name in ("load_input", "request"))
    waker = queue["wakers"][0]
    assert (waker["name"], waker["tid"]) == ("parser", end["threads"][0]["tid"])
    assert waker["site"]["line"] == line_in_blame("the parser's line")
    assert waker["time_ns"] > 0.9 * queue["time_ns"]
    assert (end["wakers"][0]["name"], end["wakers"][0]["tid"]) == ("timer", None)
    assert result["waits"][0] == end and end["blamed_ns"] > end["time_ns"] + queue["time_ns"] / 2
    assert [(step["thread"], step["cause"], step["waker"])
            for step in result["chains"][0]["steps"]] == [
                ("request", "condition variable queue_filled", "parser"),
                ("parser", "sleep", "timer")]
    assert re.search(r"request waits for condition variable queue_filled in request .*,\n"
                     r" +woken by parser, which waits for sleep in .* < load_input < parser, "
                     r"woken by a timer\n", footfall("waits").stdout)


def test_wakers_are_refused_where_they_cannot_work(unprivileged):
    assert "as root" in unprivileged("record", "--wall", "--wakers", "true", status=125).stderr
    assert "--wall" in unprivileged("record", "--wakers", "true", status=125).stderr
