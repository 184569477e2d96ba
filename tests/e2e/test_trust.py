"""The promises of SECURITY.md: planted links and hostile recordings."""

import os

import pytest

from support.names import leaves
from support.perf_data import PerfData
from support.running import NOBODY, wait_until

AS_ROOT = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")
ONE_SAMPLE = "main;work 1\n"


def plant(link, target, owner=NOBODY):
    link.symlink_to(target)
    os.lchown(link, owner, owner)


@pytest.fixture
def vault(folder):
    """A folder that the planter of a link would like root to write to."""
    (folder / "vault").mkdir()
    (folder / "vault" / "out").write_text("precious")
    (folder / "stacks").write_text(ONE_SAMPLE)
    (folder / "addresses").write_text(f"{0x1000:016x}\n")
    return folder / "vault"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


WRITERS = {
    "record": "record -q -e page-faults -c 1 -o {} -- true",
    "wall": "record -q --wall -o {} -- sleep 0.1",
    "counts": "record -q --trace --counts -o {} -- true",
    "export": "export -f folded -o {} stacks",
    "web": "view --web -o {} stacks",
    "symbolize": "symbolize -o {} stacks",
    "gsp-syms": "gsp-syms -i /bin/true -t addresses -o {}",
}
NO_DESKTOP = {"BROWSER": "", "DISPLAY": "", "WAYLAND_DISPLAY": ""}


@AS_ROOT
@pytest.mark.parametrize("command", WRITERS.values(), ids=WRITERS)
def test_a_link_at_an_outputs_name_is_replaced(footfall, folder, vault, command):
    plant(folder / "out", vault / "out")
    plant(folder / "out.old", vault / "out")
    footfall(*command.format("out").split(), env=NO_DESKTOP)
    assert contents(vault) == {"out": b"precious"}
    assert not (folder / "out").is_symlink() and (folder / "out").stat().st_size


@AS_ROOT
@pytest.mark.parametrize("command", [*WRITERS.values(), "record --every 1 -o {}.d/ -- true",
                                     "record --every 1 -o {} -- true"],
                         ids=[*WRITERS, "every-folder", "every-stem"])
@pytest.mark.parametrize("path", ["planted/out", "own/out", "own-file"])
def test_a_link_on_the_way_to_an_output_is_refused(footfall, folder, vault, command, path):
    if path == "own-file" and "--every" in command:
        path = "./planted/../vault/out"
    plant(folder / "planted", vault)
    (folder / "own").symlink_to("planted")
    (folder / "own-file").symlink_to("planted/out")
    result = footfall(*command.format(path).split(), status=125 if "record" in command else 1)
    assert "planted is a link that belongs to another user" in result.stderr
    assert contents(vault) == {"out": b"precious"}


@AS_ROOT
def test_a_link_at_a_default_name_is_replaced(footfall, unprivileged, folder, vault):
    """tprof would sample the whole machine as root, so its link is a third user's."""
    (vault / "out").chmod(0o666)
    plant(folder / "tprof.out", vault / "out", owner=NOBODY - 1)
    plant(folder / "stacks.html", vault / "out")
    unprivileged("tprof", "true")
    footfall("view", "--web", "stacks", env=NO_DESKTOP)
    assert contents(vault) == {"out": b"precious"}
    assert not (folder / "tprof.out").is_symlink() and not (folder / "stacks.html").is_symlink()


@AS_ROOT
def test_a_planted_fifo_gets_nothing(footfall, folder, vault):
    os.mkfifo(folder / "out")
    os.chown(folder / "out", NOBODY, NOBODY)
    footfall("export", "-f", "folded", "-o", "out", "stacks", timeout=30)
    assert (folder / "out").read_text() == ONE_SAMPLE


@AS_ROOT
def test_a_folder_that_becomes_a_link_gets_no_more_intervals(footfall, folder, vault):
    wait = "until [ -e done ]; do sleep 0.05; done"
    with footfall.start("record", "--every", 0.1, "-o", "series/", "sh", "-c", wait) as record:
        wait_until(lambda: list(folder.glob("series/*.rec")), "an interval")
        plant(folder / "link", vault)
        (folder / "series").rename(folder / "moved")
        (folder / "link").rename(folder / "series")
        (folder / "done").touch()
        record.wait(60)
    assert contents(vault) == {"out": b"precious"}


@pytest.mark.parametrize("make_link, is_read", [("cp", True), ("ln", False)])
def test_a_perf_map_with_a_second_name_is_not_read(footfall, compiled, make_link, is_read):
    if os.uname().machine != "x86_64":
        pytest.skip("it generates x86-64 code")
    script = f'echo $$; m=/tmp/perf-$$; touch $m.map; {make_link} $m.map $m.2; exec "$0" map'
    pid = footfall("record", "--", "sh", "-c", script, compiled("names/jit.c")).stdout.split()[0]
    os.unlink(f"/tmp/perf-{pid}.map")
    os.unlink(f"/tmp/perf-{pid}.2")
    assert ("early code" in leaves(footfall)) == is_read


def test_own_links_and_streams_are_followed(footfall, folder, vault):
    (folder / "own").symlink_to("vault")
    (folder / "own-file").symlink_to("own/out")
    for path in "own/out", "own-file", f"/proc/{os.getpid()}/root{vault}/out":
        (vault / "out").write_text("old")
        footfall("export", "-f", "folded", "-o", path, "stacks")
        assert contents(vault) == {"out": ONE_SAMPLE.encode()}
    for path in "/dev/stdout", "/dev/fd/1":
        assert footfall("export", "-f", "folded", "-o", path, "stacks").stdout == ONE_SAMPLE


def test_a_recording_is_private(footfall, folder):
    footfall("record", "--", "true", umask=0)
    assert (folder / "footfall.rec").stat().st_mode & 0o777 == 0o600


VIEWS = ["info", "report", "report --by module", "report --by thread", "tree", "samples",
         "annotate", "export -f folded"]


def test_names_in_a_file_run_nothing_and_write_nothing(footfall, folder):
    """The module is a FIFO, which would block whoever opened it."""
    hostile = "$(touch ran);`touch ran`\x1b]0;x\x07"
    os.mkfifo(folder / hostile)
    data = PerfData()
    data.name("../\x1b[2J`>ran`")
    data.map(f"{folder}/{hostile}", 0x1000)
    data.map("/dev/zero", 0x2000)
    data.sample(0x1010, 1)
    data.sample(0x2010, 2)
    (folder / "a").write_bytes(data.pipe())
    (folder / "work").mkdir()
    footfall("symbolize", "a", "-o", "a.rec")
    before = set(folder.rglob("*"))
    printed = ""
    for view in VIEWS:
        result = footfall(*view.split(), "../a.rec", cwd=folder / "work", timeout=30)
        printed += result.stdout + result.stderr
    for form in "svg", "html", "pprof", "speedscope", "firefox", "chrome", "callgrind":
        footfall("export", "-f", form, "-o", "out", "../a.rec", cwd=folder / "work")
    assert "touch ran" in printed and "\x1b" not in printed and "\x07" not in printed
    assert set(folder.rglob("*")) == before | {folder / "work" / "out"}
