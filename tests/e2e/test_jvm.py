"""A JVM that was started with no flags for profilers."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support.conda import conda_environment
from support.running import PROGRAMS, run, started

MAIN = "Layers.main(String[])"
# Each frame of the program, and those that may be the nearest of its own above it, given inlining.
CALLERS = {
    "Layers.tally(Random)": {MAIN},
    "Layers.inC()": {MAIN},
    "Java_Layers_inC": {"Layers.inC()"},
    "native_leaf": {"Java_Layers_inC"},
    "Layers.calledBack()": {"Java_Layers_inC"},
    "Layers.fibonacci(int)": {"Layers.calledBack()", "Layers.fibonacci(int)"},
}


@pytest.fixture(params=["debian", *(pytest.param(version, marks=pytest.mark.slow)
                                    for version in ("11", "21", "25"))])
def home(request):
    javac = shutil.which("javac") if request.param == "debian" else \
        conda_environment(f"openjdk={request.param}") / "bin" / "javac"
    return Path(javac).resolve().parents[1]


def compile_java(home, name, folder):
    run([home / "bin" / "javac", "-J-XX:TieredStopAtLevel=1", "-d", folder,
         PROGRAMS / "runtimes" / f"{name}.java"])


@pytest.fixture
def layers(home, folder, compiled):
    """layers(milliseconds, *flags) is a command."""
    library = compiled("runtimes/layers_jni.c", "-O2", "-shared", "-fPIC", f"-I{home}/include",
                       f"-I{home}/include/linux")
    compile_java(home, "Layers", folder)
    return lambda milliseconds, *flags: [home / "bin" / "java", *flags, "-cp", folder, "Layers",
                                         milliseconds, library]


def check(footfall):
    folded = footfall.folded("--full-names")
    total = sum(folded.values())
    cut = {stack: count for stack, count in folded.items() if stack[0] == "[truncated]"}
    assert total >= 500 and sum(cut.values()) <= total / 100, cut
    seen = set()
    for stack in folded.keys() - cut.keys():
        own = [frame for frame in stack if frame in CALLERS or frame == MAIN]
        assert own[:1] in ([], [MAIN]), stack
        assert all(caller in CALLERS[callee] for caller, callee in zip(own, own[1:])), stack
        seen.update(stack)
    assert seen >= {*CALLERS, "JavaMain"}
    assert any(frame.startswith("java.util.TreeMap.") and "(Object" in frame for frame in seen)


def test_attaching(footfall, layers):
    with started(layers(1200), stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        footfall("record", "-p", target.pid)
    check(footfall)


@pytest.mark.parametrize("flags", [[], ["-Xint"]])
def test_by_command(footfall, layers, flags):
    footfall("record", "-F", 2000, "--", *layers(1200, *flags))
    check(footfall)


def test_intrinsics_that_move_the_stack_pointer_or_use_the_frame_pointer(footfall, home, folder):
    compile_java(home, "Strings", folder)
    footfall("record", "-F", 2000, "--", home / "bin" / "java", "-cp", folder, "Strings", 1500)
    own = {stack: count for stack, count in footfall.folded("--full-names").items()
           if any(frame.startswith("Strings.") for frame in stack)}
    wrong = {stack: count for stack, count in own.items()
             if not {"JavaMain", "Strings.main(String[])"} <= set(stack)}
    assert sum(own.values()) >= 500 and sum(wrong.values()) <= sum(own.values()) / 100, wrong
