"""Stacks under --wall, which for a blocked thread start from only its stack pointer and pc."""

import os

import pytest

from support.running import PROGRAMS, run
from support.wall import await_state, contains, needs_root, target

pytest_plugins = ["support.wall_fixtures"]

EXPECTED = {
    "plain": ("plain", "middle", "inner", "leaf"),
    "deep": ("deep", *["recurse"] * 5000, "inner", "leaf"),
    "large": ("large", "large_frame", "inner", "leaf"),
    "variable": ("variable", "inner", "leaf"),
    "handled": ("handled", "handler", "inner", "leaf"),
    "coroutine": ("coroutine_entry", "inner", "leaf"),
}
OWN_NAMES = {name for stack in EXPECTED.values() for name in stack}
x86_only = pytest.mark.skipif(os.uname().machine != "x86_64", reason="x86-64 only")
BUILDS = [
    pytest.param("gcc", ["-O2"], id="O2"),
    pytest.param("gcc", ["-O0"], id="O0"),
    pytest.param("gcc", ["-O2", "-fno-omit-frame-pointer"], id="frame-pointers"),
    pytest.param("clang", ["-O0"], id="clang-O0"),
    pytest.param("clang", ["-O2", "-fno-omit-frame-pointer", "-fuse-ld=lld"], id="clang-lld"),
    pytest.param("gcc", ["-O0", "-static"], id="static"),
    pytest.param("gcc", ["-O0", "-m32"], id="32-bit", marks=x86_only),
    pytest.param("musl-gcc", ["-O0"], id="musl"),
]


def whole_share(footfall, case, *options):
    """No stack may be wrong; gives the share of those observed that is whole."""
    stacks = footfall.folded("--threads", case, *options)
    stacks.pop(("[not observed]",), None)
    whole = 0
    for stack, count in stacks.items():
        own = tuple(name for name in stack if name in OWN_NAMES)
        if "[truncated]" in stack:
            assert own == EXPECTED[case][len(EXPECTED[case]) - len(own):], case
        else:
            assert own == EXPECTED[case], case
            whole += count
    return whole / sum(stacks.values())


@pytest.mark.parametrize("compiler, flags", BUILDS)
def test_blocked_stacks_are_whole(unprivileged, folder, compiled, compiler, flags):
    cases = [case for case in EXPECTED if (compiler, case) != ("musl-gcc", "coroutine")]
    with target(folder, compiled("wall/stacks.c", *flags, compiler=compiler), "sleep",
                *cases) as process:
        await_state(process.pid, "S")
        unprivileged("record", "--wall", "-n", 10, "-p", process.pid)
    cut = {case for case in cases if whole_share(unprivileged, case) < 1}
    # The size of an alloca frame is known only if one of its callees saved the frame pointer.
    assert cut <= ({"variable"} if flags == ["-O2"] else set())
    [wait] = unprivileged.json("waits", "--threads", "plain")["waits"]
    assert wait["cause"] == "sleep" and "nanosleep" in wait["system_call"]


@needs_root
@pytest.mark.parametrize("state, activity", [("blocked", "sleep"), ("runnable", "spin")])
def test_as_root_no_stack_off_a_cpu_is_cut(footfall, folder, compiled, state, activity):
    with target(folder, "taskset", "-c", min(os.sched_getaffinity(0)),
                compiled("wall/stacks.c", "-O2"), activity, *EXPECTED) as process:
        if state == "blocked":
            await_state(process.pid, "S")
        footfall("record", "--wall", "-n", 50, "-p", process.pid)
    for case in EXPECTED:
        assert whole_share(footfall, case, "--state", state, "--time", "0.3-") == 1, case


@pytest.mark.parametrize("way, options", [("user", ["--deep-stacks"]), ("denied", [])])
def test_running_stacks_are_whole(recorder, folder, compiled, way, options):
    footfall = recorder(way)
    cases = ["deep", "large", "handled"]
    with target(folder, compiled("wall/stacks.c", "-O0"), "spin", *cases) as process:
        footfall("record", "--wall", "-F", 500, "-d", 2, *options, "-p", process.pid)
    for case in cases:
        # A thread's first stacks are cut: they show that it needs stops, or a larger copy.
        assert whole_share(footfall, case, "--state", "running") >= 0.9, case
        assert whole_share(footfall, case, "--time", "0.5-2", "--state", "running") == 1, case


def test_a_torn_copy_is_never_passed_off(unprivileged, folder, compiled):
    with target(folder, compiled("wall/stacks.c", "-O2"), "sleep", "alternate") as process:
        unprivileged("record", "--wall", "-F", 5000, "-d", 1.5, "-p", process.pid)
    stacks = unprivileged.folded("--threads", "alternate")
    for caller, leaf in (("left", "left_leaf"), ("right", "right_leaf")):
        under_leaf = [stack for stack in stacks if leaf in stack and "[truncated]" not in stack]
        assert under_leaf and all(
            contains(stack, "alternate", caller, leaf) for stack in under_leaf)


def test_go(unprivileged, folder):
    run(["go", "build", "-o", folder / "sleeper", PROGRAMS / "wall/sleeper.go"],
        env={"GOCACHE": os.environ.get("GOCACHE", str(folder / "cache"))})
    with target(folder, folder / "sleeper") as process:
        await_state(process.pid, "S")
        unprivileged("record", "--wall", "-n", 20, "-p", process.pid)
    stacks = unprivileged.folded("--state", "blocked")
    assert any(contains(stack, "runtime.main", "main.main", "main.awaitInput") for stack in stacks)
    assert unprivileged.json("info")["truncated_stacks"] == 0, stacks


def test_rust(unprivileged, folder):
    run(["rustc", "-g", "-O", "-o", folder / "sleeper", PROGRAMS / "wall/sleeper.rs"])
    with target(folder, folder / "sleeper") as process:
        await_state(process.pid, "S")
        unprivileged("record", "--wall", "-n", 10, "-p", process.pid)
    [wait] = unprivileged.json("waits", "--threads", "waiter")["waits"]
    assert wait["cause"] == "mutex sleeper::TABLE"
    assert "sleeper::update_table" in [frame["name"] for frame in wait["stack"]]
    assert unprivileged.json("info")["truncated_stacks"] == 0
