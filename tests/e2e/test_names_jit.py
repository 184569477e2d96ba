"""Code that is made at run time, named through perf-PID.map and jitdump."""

import platform
from pathlib import Path

import pytest

from support.names import SOURCES, leaves
from support.running import run

X86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it generates x86-64 code")


def record_jit(footfall, *command, options=()):
    """Records a command, and removes the map that it leaves."""
    output = footfall("record", *options, "--", "sh", "-c", 'echo $$; exec "$@"', "sh",
                      *command).stdout
    Path(f"/tmp/perf-{output.split()[0]}.map").unlink(missing_ok=True)


def part_with(stacks, *words):
    """The part of the samples whose stacks have frames with these words, in this order."""
    def matches(stack):
        frames = iter(stack)
        return all(any(word in frame for frame in frames) for word in words)

    return sum(count for stack, count in stacks.items() if matches(stack)) / sum(stacks.values())


@X86_64
@pytest.mark.parametrize("form", ["map", "dump"])
def test_an_address_that_is_used_twice(unprivileged, compiled, form):
    record_jit(unprivileged, compiled("names/jit.c"), form)
    counts = leaves(unprivileged)
    least = 0.4 if form == "dump" else 0.2  # a map has no times
    assert min(counts["early code"], counts["later code"]) > least * sum(counts.values())
    if form == "dump":
        lines = unprivileged("report", "--by", "line").stdout
        assert "generated.src:10" in lines and "generated.src:11" in lines


@X86_64
@pytest.mark.parametrize("form, code, options", [
    ("map", "other", ["--trace"]), ("dump", "other", ["--trace", "--counts"]),
    ("map", "same", ["--trace", "--counts"]), ("dump", "same", ["--trace"])], ids=str)
def test_a_trace_of_an_address_that_is_used_twice(unprivileged, compiled, form, code, options):
    record_jit(unprivileged, compiled("names/jit.c"), form, code, options=options)
    ran = [int(word) for word in (unprivileged.folder / "instructions").read_text().split()]
    counts = leaves(unprivileged)
    counted = [counts["early code"], counts["later code"]]
    assert sum(counted) == sum(ran)
    # Only the file tells that the same bytes have a new name, and it is read now and then.
    assert counted == ran if code == "other" else counted[1] > ran[1] / 4


@X86_64
@pytest.mark.parametrize("form, code", [("map", "same"), ("dump", "other")])
def test_stepping_through_an_address_that_is_used_twice(footfall, compiled, form, code):
    record_jit(footfall, compiled("names/jit.c", "-DTURNS=100"), form, code,
               options=["--trace", "--engine", "step", "--start", "main"])
    ran = [int(word) for word in (footfall.folder / "instructions").read_text().split()]
    counts = leaves(footfall)
    assert [counts["early code"], counts["later code"]] == ran


@X86_64
def test_a_map_in_other_namespaces(footfall, compiled):
    unshare = ["unshare", "--user", "--map-root-user", "--mount", "--pid", "--fork"]
    footfall("record", "--", *unshare, "sh", "-c",
             'exec 3<"$0"; mount -t tmpfs none /tmp && exec /dev/fd/3 map', compiled("names/jit.c"))
    assert leaves(footfall)["early code"] > 100


@X86_64
def test_a_link_is_not_followed_but_the_map_can_be_given_later(footfall, compiled, folder):
    record_jit(footfall, "sh", "-c", 'ln -sf "$PWD/perf-$$.map" /tmp; exec "$0" map',
               compiled("names/jit.c"))
    assert "early code" not in leaves(footfall)
    assert "no names for [jit]: no perf-PID.map" in footfall("info").stdout
    footfall("symbolize", "--symbols", folder)
    assert leaves(footfall)["early code"] > 100
    assert "no names for [jit]" not in footfall("info").stdout


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(footfall, flag):
    record_jit(footfall, "node", flag, "--no-turbo-inlining", "--interpreted-frames-native-stack",
               SOURCES / "hot.js")
    assert part_with(footfall.folded(), "node::Start", "caller", "leaf") > 0.5
    if flag == "--perf-prof":
        assert "hot.js:5" in footfall("report", "--by", "line", "--limit", "1").stdout


def test_java(footfall, folder):
    run(["javac", "-d", folder, SOURCES / "Hot.java"])
    record_jit(footfall, "java", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit",
               "-XX:+PreserveFramePointer", "-XX:-Inline", "-XX:-UsePerfData", "Hot")
    assert part_with(footfall.folded(), "JavaMain", "Hot.leaf") > 0.4
