"""Each sample is named from the file that was mapped at its moment, whatever became of its path."""

import os
import subprocess

import pytest

from support.names import build_plugin, leaves, share, split_debug
from support.running import as_ordinary_user, run, started

SHARED = ("-shared", "-fPIC")
BUILD_IDS = pytest.mark.parametrize("build_id", ["-Wl,--build-id", "-Wl,--build-id=none"])
MOST = 0.7


def test_libraries_that_take_turns_at_one_address(unprivileged, compiled, folder):
    plugins = [build_plugin(compiled, folder / f"{name}.so", name, *SHARED)
               for name in ("first", "other")]
    addresses = unprivileged("record", "--", compiled("names/load.c"), "300", *plugins).stdout
    assert len(set(addresses.split())) == 1
    assert min(share(unprivileged, "first"), share(unprivileged, "other")) > 0.3


@BUILD_IDS
@pytest.mark.parametrize("replace", ["mv other app", "cat other >app", "rm app; cp other app"])
def test_a_program_that_is_replaced_between_runs(footfall, compiled, folder, build_id, replace):
    build_plugin(compiled, folder / "app", "first", build_id)
    build_plugin(compiled, folder / "other", "other", build_id)
    footfall("record", "--", "sh", "-c", f"./app; {replace}; ./app; rm app")
    assert min(share(footfall, "first"), share(footfall, "other")) > 0.3


def test_a_large_program_cut_short_in_place_is_a_note_and_no_crash(footfall, compiled, folder):
    program = build_plugin(compiled, folder / "app", "first")
    os.truncate(program, 16 << 20)
    footfall("record", "--", "sh", "-c", "./app; : >app")
    assert "first" not in leaves(footfall)
    assert f"no names for {program}" in footfall("info").stdout


@BUILD_IDS
@pytest.mark.parametrize("part", ["program", "library"])
def test_attaching_after_an_upgrade(unprivileged, compiled, folder, build_id, part):
    flags = (build_id, *SHARED) if part == "library" else (build_id,)
    path = build_plugin(compiled, folder / "app", "first", *flags, milliseconds=60000)
    command = [compiled("names/load.c"), "60000", path] if part == "library" else [path]
    with started(command, stdout=subprocess.PIPE, **as_ordinary_user()) as target:
        if part == "library":
            target.stdout.readline()
        build_plugin(compiled, folder / "new", "other", *flags, milliseconds=60000).rename(path)
        unprivileged("record", "-p", target.pid, "-d", "0.5")
    assert share(unprivileged, "first") > MOST
    assert share(unprivileged, "__libc_start_main") > MOST


def test_a_library_without_a_path(unprivileged, compiled, folder):
    plugin = build_plugin(compiled, folder / "first.so", "first", *SHARED)
    unprivileged("record", "--", compiled("names/load.c"), "500", f"memory:{plugin}")
    assert share(unprivileged, "first") > MOST


@BUILD_IDS
def test_other_mount_and_pid_namespaces(footfall, compiled, folder, build_id):
    unshare = ["unshare", "--user", "--map-root-user", "--mount", "--pid", "--fork"]
    (folder / "box").mkdir()
    build_plugin(compiled, folder / "box" / "app", "other", build_id)
    inside = build_plugin(compiled, folder / "app", "first", build_id, milliseconds=600)
    split_debug(inside, folder / "app.dbg")
    run(["objcopy", "--add-gnu-debuglink=app.dbg", inside], cwd=folder)
    footfall("record", "--", *unshare, "sh", "-c",
             "mount -t tmpfs none box && mv app app.dbg box && box/app")
    assert share(footfall, "first") > MOST


def test_processes_that_live_a_few_milliseconds(unprivileged, compiled, folder):
    build_plugin(compiled, folder / "app", "first", milliseconds=3)
    (folder / "Makefile").write_text(f"all: {' '.join(map(str, range(150)))}\n"
                                     "Makefile: ;\n%:\n\t@./app\n")
    unprivileged("record", "-F", "4000", "--", "make", "-j4", env={"MAKEFLAGS": ""})
    assert share(unprivileged, "first", "--threads", "app") > 0.3
    assert not [name for stack in unprivileged.folded() for name in stack
                if name.startswith(("0x", "app+"))]


def test_a_recording_reads_the_same_after_a_rebuild(footfall, compiled, folder):
    build_plugin(compiled, folder / "app", "first")
    footfall("record", "--", "./app")
    before = footfall.folded()
    build_plugin(compiled, folder / "app", "other")
    assert footfall.folded() == footfall.folded("--symbols", folder) == before
    assert share(footfall, "first") > MOST
