"""gdbpmp: on the command line, inside GDB, and reading the original's files."""

import pickle
import re
import signal
import subprocess
import sys
import types

import pytest

from support.running import BUILD, ROOT, run, wait_until
from support.wall import await_state, status_of_threads, target

ORIGINAL_FILE = ROOT.parent / "shared" / "samples" / "gdbpmp-64-threads.data"

gdbtypes = sys.modules["gdbtypes"] = types.ModuleType("gdbtypes")
for class_name in ("GDBThread", "GDBFunction"):
    setattr(gdbtypes, class_name, type(class_name, (), {"__module__": "gdbtypes"}))


def function(name, count, *subfunctions):
    node = gdbtypes.GDBFunction()
    vars(node).update(name=name, indent=2, subfunctions=list(subfunctions), count=count)
    return node


def thread(number, name, *functions):
    node = gdbtypes.GDBThread()
    vars(node).update(name=name, num=number, ptid=(70000, 70000 + number, 0),
                      function=function(None, 0, *functions))
    return {number: node}


def example():
    main = function("main", 0, function("alpha", 400, function(None, 100)), function("beta", 500),
                    function("rare", 0, function("hidden", 1)),
                    function("gamma", 0, function("alpha", 999)))
    return {**thread(7, "idle"), **thread(2, "bäcker", main)}


def threads_of(text):
    return {(int(number), name): int(count) for number, name, count in
            re.findall(r"^Thread: (\d+) \((.*)\) - (\d+) samples $", text, re.MULTILINE)}


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_the_layout(footfall, folder, protocol):
    (folder / "saved").write_bytes(pickle.dumps(example(), protocol))
    assert footfall("gdbpmp", "-i", "saved").stdout.split("\n") == [
        "", "", "Thread: 2 (bäcker) - 2000 samples ", "",
        "+ 100.00% main",
        "  + 49.95% gamma",
        "  | + 49.95% alpha",
        "  + 25.00% beta",
        "  + 25.00% alpha",
        "  | + 5.00% ???",
        "  + 0.05% rare",
        "", "Thread: 7 (idle) - 0 samples ", "", ""]


def test_options_for_showing(footfall, folder):
    (folder / "saved").write_bytes(pickle.dumps(example()))

    def show(*options):
        return footfall("gdbpmp", "--input", "saved", *options).stdout

    assert "hidden" in show("-t", 0) and "???" not in show("--threshold", 30)
    assert "\n+ 69.95% alpha\n| + 49.95% gamma\n| | + 49.95% main\n| + 20.00% main\n" in show("-v")
    assert max(len(line) for line in show("-r", "-w", 14).splitlines() if "%" in line) == 14
    assert show("-g", "/no/gdb", "-d", "-w", 14) == show()
    assert threads_of(show("-x", "cker")) == {(2, "bäcker"): 0, (7, "idle"): 0}
    assert footfall.folded("saved")[("main", "gamma", "alpha")] == 999
    assert "record --wall" in footfall("waits", "saved", status=1).stderr
    footfall("gdbpmp", status=2)
    footfall("gdbpmp", "-i", "saved", "-p", 1, status=2)


def test_python_2_files(footfall, folder):
    (folder / "saved").write_bytes(
        b"\x80\x02}q\x00K\x01(cgdbtypes\nGDBThread\nq\x01oq\x02}"
        b"(U\x04nameU\x03oldU\x03num\x8a\x01\x01"
        b"U\x08function(cgdbtypes\nGDBFunction\nq\x03o}(U\x05countq\x04K\x00U\x0csubfunctionsq\x05]"
        b"(h\x03o}(U\x04nameU\x04mainh\x04K\x09h\x05]ubaububs.")
    assert list(pickle.loads((folder / "saved").read_bytes())) == [1]
    assert "Thread: 1 (old) - 9 samples \n\n+ 100.00% main\n" in footfall("gdbpmp", "-i",
                                                                          "saved").stdout


@pytest.mark.skipif(not ORIGINAL_FILE.exists(), reason="the original's sample file is not here")
def test_a_file_of_the_original(footfall):
    def total(node):
        return node.count + sum(map(total, node.subfunctions))

    saved = pickle.loads(ORIGINAL_FILE.read_bytes())
    assert len(saved) == 64
    assert threads_of(footfall("gdbpmp", "-i", ORIGINAL_FILE).stdout) == \
        {(each.num, each.name): total(each.function) for each in saved.values()}


def test_hostile_files_run_nothing_and_end(footfall, folder):
    class Command:
        def __reduce__(self):
            return open, (str(folder / "ran"), "w")

    loop = function("loop", 1)
    loop.subfunctions.append(loop)
    files = {"more than plain data": pickle.dumps({**example(), 9: Command()}),
             "twice": pickle.dumps(thread(1, "a", loop)),
             "not a GDBFunction": pickle.dumps(thread(1, "a", function("f", -1))),
             "cut off": pickle.dumps(example())[:-20],
             "not one of gdbpmp's": pickle.dumps([1, 2])}
    for message, contents in files.items():
        (folder / "saved").write_bytes(contents)
        assert message in footfall("gdbpmp", "-i", "saved", status=1).stderr
    assert not (folder / "ran").exists()


def test_sampling_a_process(footfall, folder, compiled):
    with target(folder, compiled("wall/stacks.c", "-O2"), "sleep", "plain", "large",
                "variable") as process:
        await_state(process.pid, "S")
        printed = footfall("gdbpmp", "-p", process.pid, "-n", 20, "-m", "plain,ar", "-x",
                           "var").stdout
        saving = footfall("gdbpmp", "--pid", process.pid, "-n", 10, "-s", 0.003, "-o",
                          "saved").stdout
    assert printed.startswith(f"Attaching to process {process.pid}...Done.\n"
                              f"Gathering Samples{'.' * 20}\nProfiling complete with 20 samples.\n")
    assert threads_of(printed) == {
        (1, "stacks"): 0,
        (2, "plain"): 20,
        (3, "large"): 20,
        (4, "variable"): 0
    }
    assert re.search(r"\n( +)\+ 100.00% plain\n\1  \+ 100.00% middle\n", printed)
    assert "Thread" not in saving and footfall.json("info", "saved")["samples"] == 40
    assert set(threads_of(footfall("gdbpmp", "-i", "saved").stdout).values()) == {10}


def test_ctrl_c_prints_what_was_gathered(footfall, folder, compiled):
    with target(folder, compiled("wall/pool.c", "-O2"), 1) as pool:
        with footfall.start("gdbpmp", "-p", pool.pid, stdout=subprocess.PIPE, text=True) as sampler:
            assert sampler.stdout.readline().startswith("Attaching")
            sampler.send_signal(signal.SIGINT)
            text = sampler.stdout.read()
            assert sampler.wait() == 0
    count = int(re.search(r"complete with (\d+) samples", text)[1])
    assert 0 < count < 1000 and threads_of(text) == {(1, "pool"): count, (2, "worker-0"): count}


def in_gdb(folder, *arguments, commands, **options):
    script = ["-x", ROOT / "plugins" / "gdb" / "gdbpmp.py"]
    return run(["gdb", "-nx", "-batch", *arguments, *script, *(f"-ex={line}" for line in commands)],
               cwd=folder, env={
                   "FOOTFALL": str(BUILD / "footfall")
               }, stderr=subprocess.STDOUT, **options).stdout


def test_inside_gdb_it_resumes_samples_and_stops(footfall, folder, compiled):
    with target(folder, compiled("wall/pool.c", "-O2"), 3, "spin") as pool:
        text = in_gdb(folder, "-p", pool.pid,
                      commands=["gdbpmp --bogus", "gdbpmp -n 30", "info threads",
                                "gdbpmp -n 10 -m spin -o saved",
                                "echo SAVED\\n", "gdbpmp -i saved", "detach"])
        wait_until(lambda: "R" in status_of_threads(pool.pid, "State").values(),
                   "the target to run on")
    first, saved = text.split("SAVED\n")
    assert "--bogus" in first
    numbered = {
        (int(number), name)
        for number, name in re.findall(r'^. +(\d+) +Thread [^"]*"(.*?)"', first, re.MULTILINE)
    }
    assert len(numbered) == 5 and threads_of(first) == dict.fromkeys(numbered, 30), text
    assert threads_of(saved) == {key: 10 * (key[1] == "spinner") for key in numbered}
    assert "(running)" not in first and "% spin\n" in first
    assert footfall.json("report", "--by", "thread", "saved")["rows"][0]["blocked"] <= 1


def test_inside_gdb_threads_have_its_numbers_and_a_breakpoint_ends_sampling(folder, compiled):
    text = in_gdb(
        folder, compiled("wall/churn.c", "-O2"), commands=[
            "gdbpmp", "tbreak brief", "ignore 1 5", "run", "break _exit", "gdbpmp -n 100000", "kill"
        ])
    assert "not being run" in text and "Breakpoint 2" in text
    numbers = [number for number, name in threads_of(text) if name == "brief"]
    assert min(numbers) > 5 and max(numbers) == 205, text
