"""Profiles for BOLT and clang, held against what LLVM's own tools make of the same run."""

import collections
import functools
import re
import shutil
from pathlib import Path

import pytest

from support import firmware, perf_data
from support.running import PROGRAMS, run

LLVM = Path("/usr/lib/llvm-19/bin")
MACHINE, DRIVER = (PROGRAMS / "feedback" / name for name in ("machine.c", "driver.c"))
PROFILING = ("-O2", "-g", "-fdebug-info-for-profiling")
ROUNDS = 600


def compile_with(folder, *flags, compiler=LLVM / "clang", output="program"):
    run([compiler, *flags, "-o", output], cwd=folder)
    return folder / output


def build(folder, kind="pie", compiler=LLVM / "clang"):
    """The program to run, and the binary that holds the machine."""
    flags = PROFILING if compiler != "gcc" else ("-O2",)
    make = functools.partial(compile_with, folder, *flags, "-Wl,-q", compiler=compiler)
    if kind == "shared":
        library = make("-shared", "-fPIC", MACHINE, output="libmachine.so")
        return make(DRIVER, library), library
    program = make(*{"pie": ["-fpie", "-pie"], "fixed": ["-fno-pie", "-no-pie"]}[kind],
                   DRIVER, MACHINE)
    return program, program


def record(footfall, program, *options, rounds=ROUNDS, name="footfall.rec"):
    return footfall("record", "--trace", *options, "-o", name, "--", program, rounds).stdout


def export(footfall, name, *arguments):
    return footfall("export", "-f", name, *arguments).stdout


def bolt_graphs(binary, profile, *flags):
    """What BOLT made of a profile: each function's count, edges and indirect calls."""
    done = run([LLVM / "llvm-bolt", binary, "-data", profile, "-o", f"{binary}.fast", "-print-cfg",
                "-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions", *flags])
    # One object is always ignored: [unknown], which stands for all code outside the binary.
    assert not re.findall("BOLT-.*(?:invalid|stale|profile for (?!1 ).* ignored).*",
                          done.stdout + done.stderr)
    graphs = {}
    for name, text in re.findall(r'^Binary Function "(.*?)"(.*?)^End of Function', done.stdout,
                                 re.MULTILINE | re.DOTALL):
        if "Profile Acc" in text:
            assert "Profile Acc : 100.0%" in text
            graphs[name.partition("(")[0]] = {
                "runs": int(re.search(r"Exec Count  : (\d+)", text)[1]),
                "edges": [int(count) for count in re.findall(r"count: (\d+)\)", text)],
                "calls": sorted(re.findall(r"\{ (\S+): (\d+) \(", text))}
    return graphs


def bolt_graphs_of(footfall, binary, *arguments):
    footfall("export", "-o", "footfall.fdata", "--module", binary, *arguments)
    return bolt_graphs(binary, footfall.folder / "footfall.fdata")


@pytest.mark.parametrize("kind, compiler", [("pie", LLVM / "clang"), ("fixed", LLVM / "clang"),
                                            ("pie", "gcc"), ("fixed", "gcc")])
def test_bolt_counts_as_its_own_instrumentation_does(footfall, folder, kind, compiler):
    program, _ = build(folder, kind, compiler)
    output = record(footfall, program, "--counts")
    found = bolt_graphs_of(footfall, program)
    assert run([f"{program}.fast", ROUNDS]).stdout == output
    run([LLVM / "llvm-bolt", program, "-instrument", f"-instrumentation-file={folder}/own.fdata",
         "-o", folder / "counting"])
    run([folder / "counting", ROUNDS])
    expected = bolt_graphs(program, folder / "own.fdata")
    for name in ("step/1", "machine_run", "depth_of/1", "often/1", "seldom/1", "helper/1", "main"):
        assert found[name] == expected[name], name
    assert found["machine_run"]["calls"] == [("often/1", "450"), ("seldom/1", "150")]


def test_bolt_takes_a_shared_library(footfall, folder):
    program, library = build(folder, "shared")
    output = record(footfall, program, "--counts")
    graphs = bolt_graphs_of(footfall, library)
    assert [graphs[name]["runs"] for name in ("machine_run", "step/1", "often/1")] == [1, 600, 450]
    assert export(footfall, "bolt") == (folder / "footfall.fdata").read_text()
    shutil.move(f"{library}.fast", library)
    assert run([program, ROUNDS]).stdout == output
    record(footfall, program, "--counts")
    assert "through BOLT already" in footfall("export", "-f", "bolt", status=1).stderr


def test_bolt_takes_exceptions_and_cold_parts(footfall, folder):
    (folder / "throws.cc").write_text("""#include <cstdio>
        #include <string>
        __attribute__((noinline)) int check(int i) { std::string kept(i, 'x');
            if (i % 10 == 0) throw i; return kept.size(); }
        int main() { int sum = 0; for (int i = 0; i < 100; i++)
            try { sum += check(i); } catch (int) { sum--; } printf("%d\\n", sum); }""")
    program = compile_with(folder, "-O2", "-Wl,-q", "throws.cc", compiler="g++")
    output = record(footfall, program, "--counts")
    graphs = bolt_graphs_of(footfall, program)
    assert [graphs[name]["runs"] for name in ("main", "_Z5checki")] == [1, 100]
    assert run([f"{program}.fast"]).stdout == output


def lines_of(text):
    """Of a sample profile: {(function, inlined call, ..., line): (count, calls)}. Lines 0, which
    come out as offsets far above any function's length, are left out."""
    lines, way = {}, []
    for line in text.splitlines():
        depth, words = len(line) - len(line.lstrip()), line.split()
        if not depth:
            name, total, entries = line.split(":")
            way = [name]
            lines[name, ] = (int(total), int(entries))
        elif not words[1].isdigit():
            name, total = words[1].split(":")
            way[depth:] = [words[0] + name]
            lines[tuple(way)] = (int(total), [])
        elif float(words[0][:-1]) < 60000:
            lines[(*way[:depth], words[0])] = (int(words[1]), sorted(words[2:]))
    return lines


def branches_of(footfall):
    """Every taken branch of the trace, at its addresses in the running program."""
    return [tuple(int(address, 16) for address in pair) for pair in re.findall(
        r"0x(\w+) +=>.* 0x(\w+)", footfall("branches", "-a").stdout)]


def profgen(folder, program, branches):
    """llvm-profgen's profile of a fixed executable, from one endless branch record."""
    [(start, size)] = re.findall(r"LOAD +\S+ (\S+) \S+ (\S+) \S+ R E",
                                 run(["readelf", "-lW", program]).stdout)
    start, size = int(start, 16), int(size, 16)
    ranges = [(first[1], second[0]) for first, second in zip(branches, branches[1:])]
    text = ""
    for pairs, joint in ((ranges, "-"), (branches, "->")):
        counts = collections.Counter(pair for pair in pairs if 0 <= pair[1] - start < size)
        text += f"{len(counts)}\n" + "".join(
            f"{(first - start) % 2**64:x}{joint}{second - start:x}:{count}\n"
            for (first, second), count in counts.items())
    (folder / "ranges").write_text(text)
    run([LLVM / "llvm-profgen", f"--binary={program}", "--unsymbolized-profile=ranges",
         "--format=text", "--output=profgen.prof"], cwd=folder)
    return (folder / "profgen.prof").read_text()


def test_the_profile_for_clang_is_that_of_llvm_profgen(footfall, folder):
    program, _ = build(folder, "fixed")
    record(footfall, program)
    found = lines_of(export(footfall, "llvm"))
    assert found == lines_of(profgen(folder, program, branches_of(footfall)))
    assert (ROUNDS, ["often:450", "seldom:150"]) in found.values()
    assert any(re.fullmatch(r"\d+\.\d+:note", part) for way in found for part in way)


@pytest.mark.parametrize("kind", ["pie", "shared"])
def test_clang_applies_the_profile(footfall, folder, kind):
    program, binary = build(folder, kind)
    output = record(footfall, program, "--counts")
    footfall("export", "-f", "llvm", "--module", binary.name, "-o", "a.prof")
    run([LLVM / "llvm-profdata", "merge", "--sample", "a.prof", "-o", "a.profdata"], cwd=folder)
    flags = [*PROFILING, "-fprofile-sample-use=a.prof"]
    remarks = run([LLVM / "clang", *flags, "-Werror", "-Rpass=pgo-icall-prom",
                   "-Rpass-analysis=sample-profile", DRIVER, MACHINE, "-o", "fast"],
                  cwd=folder).stderr
    assert re.search(r"Applied 60 samples from profile \(offset: 6\.\d+\)", remarks)
    assert "Promote indirect call to often with count 450 out of 600" in remarks
    assert run([folder / "fast", ROUNDS]).stdout == output


@pytest.mark.parametrize("name", ["bolt", "llvm"])
def test_traces_counts_recordings_and_processes_add_up_alike(footfall, folder, name):
    program, _ = build(folder)
    record(footfall, program, name="whole.rec")
    record(footfall, program, "--counts", name="counts.rec")
    footfall("record", "--trace", "--counts", "-o", "both.rec", "--", "sh", "-c",
             f"./program {ROUNDS}; ./program {ROUNDS}")
    once = export(footfall, name, "whole.rec")
    assert export(footfall, name, "counts.rec") == once
    twice = export(footfall, name, "whole.rec", "counts.rec")
    assert export(footfall, name, "both.rec") == twice
    assert [":450" in once, ":900" in twice] == [name == "llvm"] * 2
    assert [" 0 450\n" in once, " 0 900\n" in twice] == [name == "bolt"] * 2


def write_branch_samples(path, program, samples):
    data = perf_data.PerfData(perf_data.BRANCH_STACK)
    data.name("program")
    data.map(str(program), 0x400000, 0x2000)
    for time, branches in enumerate(samples, 1):
        words = [word for source, target in reversed(branches) for word in (source, target, 0)]
        data.sample(branches[-1][1], time, len(branches), *words)
    path.write_bytes(data.file())


def test_branch_records_give_the_counts_of_the_trace(footfall, folder):
    program, _ = build(folder, "fixed")
    record(footfall, program)
    branches = branches_of(footfall)
    write_branch_samples(folder / "long.data", program,
                         [branches[start:start + 2001] for start in range(0, len(branches), 2000)])
    write_branch_samples(folder / "sampled.data", program,
                         [branches[start:start + 32] for start in range(0, len(branches), 61)])
    found = ("--symbols", folder)  # these files hold no build ids
    exact = lines_of(export(footfall, "llvm"))
    long = lines_of(export(footfall, "llvm", *found, "long.data"))
    assert {way: long[way][0] for way in long} == pytest.approx(
        {way: exact[way][0] for way in exact}, abs=2)

    done = footfall("export", "-f", "llvm", *found, "sampled.data")
    assert "left out" not in done.stderr
    sampled = lines_of(done.stdout)
    for name in ("step", "machine_run", "depth_of"):
        assert sampled[name, ][0] == pytest.approx(exact[name, ][0] * 31 / 61, rel=0.1)
    graphs = bolt_graphs_of(footfall, program, *found, "sampled.data")
    assert graphs["step/1"]["runs"] == pytest.approx(ROUNDS * 32 / 61, rel=0.1)

    write_branch_samples(folder / "holes.data", program, [branches[-1000::2]])
    assert "do not fit the code" in footfall("export", "-f", "llvm", *found, "holes.data").stderr


@pytest.mark.parametrize("board", ["cortex-m", "aarch64", "riscv64"])
def test_firmware_gets_a_profile(footfall, folder, public_folder, board):
    image = firmware.build(public_folder, board, "-fdebug-info-for-profiling")
    firmware.trace_in_qemu(footfall, board, image)
    footfall("export", "-f", "llvm", "-o", "a.prof")
    entries = firmware.addresses(footfall, "footfall.rec").count(
        firmware.symbols(image)["fibonacci"] & ~1)
    assert lines_of((folder / "a.prof").read_text())["fibonacci", ][1] == entries > 10
    code = run(["clang", *firmware.BOARDS[board].compiler_flags.split(), "-O1", "-g", "-S",
                "-ffreestanding", "-emit-llvm", "-fprofile-sample-use=a.prof", "-o", "-",
                firmware.SOURCES / "firmware.c"], cwd=folder).stdout
    assert "branch_weights" in code and '"function_entry_count"' in code
    if board == "cortex-m":
        assert "-f llvm" in footfall("export", "-f", "bolt", status=1).stderr
    else:
        assert sum(int(count) for count in re.findall(r" fibonacci(?:/1)? 0 0 (\d+)\n",
                                                      export(footfall, "bolt"))) == entries


@pytest.mark.parametrize("flags, name, status, advice", [
    (["-O2"], "bolt", 0, "-Wl,-q"),
    (["-O2", "-s"], "bolt", 1, "without -s"),
    (["-O2"], "llvm", 1, "-g -fdebug-info-for-profiling"),
    (["-O2", "-gline-tables-only"], "llvm", 1, "-fdebug-info-for-profiling"),
    (["-O2", "-g"], "llvm", 0, "-fdebug-info-for-profiling"),
    ([*PROFILING, "-mllvm", "-enable-fs-discriminator"], "llvm", 1, "without")])
def test_what_a_binary_lacks_is_named_with_its_flag(footfall, folder, flags, name, status, advice):
    record(footfall, compile_with(folder, *flags, DRIVER, MACHINE), "--counts")
    assert advice in footfall("export", "-f", name, "-o", "out", status=status).stderr
    assert (folder / "out").exists() == (status == 0)


def test_only_the_recorded_build_is_taken(footfall, folder):
    def refusal(*arguments, status=1):
        return footfall("export", "-f", "bolt", *arguments, status=status).stderr

    program, _ = build(folder)
    shutil.copy(program, folder / "kept")
    run(["strip", program])
    record(footfall, program, "--counts", name="old.rec")
    assert " step/1 " in export(footfall, "bolt", "--module", "kept", "old.rec")
    build(folder, "fixed")
    record(footfall, program, "--counts")
    assert "--module PATH" in refusal("old.rec")
    assert "is not the build that old.rec recorded" in refusal("--module", program, "old.rec")
    assert "is not the build that old.rec recorded" in refusal(
        "--module", program, "footfall.rec", "old.rec")
    assert "did not run /bin/true" in refusal("--module", "/bin/true")
    assert "ran no code of nothing" in refusal("--module", "nothing")
    assert "cannot show a comparison" in refusal("--baseline", "old.rec", status=2)
    assert "--module" in footfall("export", "-f", "svg", "--module", program, status=2).stderr
    footfall("record", "-o", "samples.rec", "--", program, 1_000_000)
    assert "--trace --counts" in refusal("samples.rec")
