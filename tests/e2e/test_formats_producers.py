"""Files that real tools write here, read by footfall and by each format's best-known reader."""

import collections
import json

import pytest

from support.readers import Pprof, callgrind_functions, v8_samples
from support.running import PROGRAMS, run


def own_counts(footfall, *arguments):
    totals = collections.Counter()
    for stack, count in footfall.folded(*arguments).items():
        totals[stack[-1]] += count
    return totals


def check_totals_as_pprof(footfall, path):
    profile = Pprof(path)
    for column, kind in enumerate(profile.types):
        expected = sum(values[column] for _, values, _ in profile.samples)
        event = kind.split("/")[0]
        event = {"objects": "inuse_objects", "space": "inuse_space"}.get(event, event)
        assert footfall.json("report", "--event", event, path)["total"] == expected > 0


SPIN = """
function spin() { let sum = 0; for (let i = 0; i < 1e5; i++) sum += i % 7; return sum; }
function outer() { while (process.cpuUsage().user < 250000) spin(); }
outer();
"""
# Under --trace-event-categories, node exits without writing the profile's events.
TRACED = f"""
const tracing = require('trace_events').createTracing(
    {{categories: ['disabled-by-default-v8.cpu_profiler']}});
tracing.enable();
{SPIN}
tracing.disable();
"""
TRACING = ["--trace-event-file-pattern=out", "-e", TRACED]


@pytest.mark.parametrize("options", [["--cpu-prof", "--cpu-prof-name=out", "-e", SPIN], TRACING],
                         ids=["cpuprofile", "ProfileChunk"])
def test_nodes_samples_agree_with_devtools(footfall, folder, options):
    run(["node", "--no-turbo-inlining", *options], cwd=folder)
    expected = v8_samples(folder / "out")
    found = own_counts(footfall, "out")
    assert found.total() == sum(expected.values())
    # DevTools gives a lone "(program)" sample to the function around it.
    assert 10 < found["spin"] <= expected["spin"] <= found["spin"] + found["(program)"]
    assert any(stack[-2:] == ("outer", "spin") for stack in footfall.folded("out"))


INSPECTED = """
const session = new (require('inspector').Session)();
session.connect();
session.post('Profiler.enable');
session.post('Profiler.start');
"""
STOPPED = SPIN + "session.post('Profiler.stop');"


@pytest.mark.parametrize("script, cause", [
    (INSPECTED + TRACED.replace(SPIN, STOPPED), "began before the trace"),
    (TRACED.replace(SPIN, INSPECTED + STOPPED), "another profile")], ids=["before", "within"])
def test_a_thread_that_two_profilers_sample_counts_its_time_once(footfall, folder, script, cause):
    run(["node", "--trace-event-file-pattern=out", "-e", script], cwd=folder)
    times = [event["ts"] for event in json.loads((folder / "out").read_text())["traceEvents"]]
    report = footfall.json("report", "out")
    assert 0 < report["total_weight"] < 1.1 * 1000 * (max(times) - min(times))
    assert footfall.json("info", "out")["threads"] == 1
    assert any(cause in note for note in report["caveats"])


def test_nodes_heap_profile(footfall, folder):
    run(["node", "--heap-prof", "--heap-prof-name=out", "--heap-prof-interval=4096", "-e",
         "function keep() { return Array.from({length: 2e4}, (_, i) => ({i})); } kept = keep();"],
        cwd=folder)
    nodes = [json.loads((folder / "out").read_text())["head"]]
    for node in nodes:
        nodes += node["children"]
    report = footfall.json("report", "out")
    assert (report["unit"], report["total"]) == ("bytes", sum(node["selfSize"] for node in nodes))
    assert any("keep" in stack for stack in footfall.folded("out"))


def test_gos_text_profiles_agree_with_pprof(footfall, folder, public_folder):
    run(["go", "run", PROGRAMS / "formats" / "text_profiles.go"], cwd=folder,
        env={"GOCACHE": str(public_folder / "go-cache"), "HOME": str(folder)})
    for name in "heap", "goroutine", "block", "mutex":
        check_totals_as_pprof(footfall, folder / f"{name}.txt")
    assert own_counts(footfall, "heap.txt")["main.allocate"] == pytest.approx(2000 * 1024, rel=0.3)
    assert any("main.contend" in stack for stack in footfall.folded("mutex.txt"))


def test_gperftools_cpu_profile_agrees_with_pprof(footfall, folder, compiled):
    run([compiled("formats/work.c", "-O1"), 300], cwd=folder,
        env={"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": "out", "CPUPROFILE_FREQUENCY": "250"})
    profile = Pprof(folder / "out")
    report = footfall.json("report", "out")
    assert [report["total"], report["total_weight"]] == \
        [sum(profile.folded(column).values()) for column in (0, 1)]
    named = sum(count for stack, count in footfall.folded("out").items()
                if stack[-3:] == ("recurse", "leaf", "inlined_loop"))
    assert named > 0.8 * report["total"] > 0


def test_tcmallocs_heap_profile_has_every_byte(footfall, folder, compiled):
    run([compiled("formats/allocate.c", "-O0")], cwd=folder,
        env={"LD_PRELOAD": "libtcmalloc.so.4", "HEAPPROFILE": "out"})
    check_totals_as_pprof(footfall, folder / "out.0001.heap")
    assert own_counts(footfall, "out.0001.heap")["keep"] == 1000 * 10000
    assert own_counts(footfall, "--event", "alloc_space", "out.0001.heap")["borrow"] == 1000 * 3000


def test_jemallocs_heap_profile_is_scaled_to_the_truth(footfall, folder, compiled):
    run([compiled("formats/allocate.c", "-O0")], cwd=folder, env={
        "LD_PRELOAD": "libjemalloc.so.2",
        "MALLOC_CONF": "prof:true,prof_final:true,lg_prof_sample:14,prof_prefix:out"})
    [path] = folder.glob("out.*.heap")
    kept = sum(count for stack, count in footfall.folded(path).items() if "keep" in stack)
    assert kept == pytest.approx(1000 * 10240, rel=0.2)


def valgrind(folder, compiled, *options):
    run(["valgrind", *options, compiled("formats/allocate.c", "-O0", "-static")], cwd=folder)


def test_callgrinds_parts_add_up_to_the_whole_run(footfall, folder, compiled):
    valgrind(folder, compiled, "--tool=callgrind", "--callgrind-out-file=whole")
    valgrind(folder, compiled, "--tool=callgrind", "--callgrind-out-file=parts",
             "--combine-dumps=yes", "--dump-before=main", "--dump-after=main")
    assert (folder / "parts").read_text().count("\npart:") > 1
    expected = collections.Counter()
    for name, cost in callgrind_functions(folder / "whole")[1].items():
        expected[name.split(".")[0]] += cost  # a clone, such as f.isra.0, is shown as its function
    assert own_counts(footfall, "parts") == +expected
    assert footfall.json("info", "parts")["finished"]
    assert "not the sums" not in footfall("report", "parts").stdout


def test_each_of_cachegrinds_events_has_its_summary(footfall, folder, compiled):
    valgrind(folder, compiled, "--tool=cachegrind", "--cache-sim=yes", "--cachegrind-out-file=out")
    lines = dict(line.split(":", 1) for line in (folder / "out").read_text().splitlines()
                 if line.startswith(("events:", "summary:")))
    totals = dict(zip(lines["events"].split(), map(int, lines["summary"].split())))
    for event in "Ir", "Dr", "Dw", "I1mr":
        assert footfall.json("report", "--event", event, "out")["total"] == totals[event] > 0
