"""The `waits` view, and the causes that --wall records for it."""

import re
import signal

import pytest

from support.wall import WAYS, await_state, needs_root, target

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
    assert re.fullmatch(r"epoll descriptor \d+", waits["epoll"]["cause"])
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
        rf"75\.00% +300 ms +3  pipe {process.facts['pipe']}\n"
        rf" 25\.00% +100 ms +1  mutex table_lock, held by causes \({process.pid}\)\n", lines)
    assert re.search(r"wait_mutex  causes\.c:\d+\n", lines)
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
