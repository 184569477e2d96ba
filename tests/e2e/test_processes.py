"""Which processes are recorded, and what `processes` and `report --by program` say of them."""

import gzip
import os
import re
import shutil
import subprocess

import pytest

from support.faults import has_content
from support.pyroscope import serving
from support.running import started, wait_until

MODES = pytest.mark.parametrize("mode", ["--cpu", "--wall", "--trace"])
# From this version on, the kernel tells a process that is neither parent nor tracer.
KERNEL_TELLS_STATUS = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 15)


@pytest.fixture
def family(compiled):
    with started([compiled("processes/family.c", "-O1")], stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE, text=True) as parent:
        parent.pids = {role: int(pid) for role, pid in
                       (parent.stdout.readline().split() for _ in range(3))}
        yield parent


def by_pid(footfall, *arguments):
    return {row["pid"]: row for row in footfall.json("processes", *arguments)["processes"]}


def start_latecomer(family):
    print(file=family.stdin, flush=True)
    family.pids["latecomer"] = int(family.stdout.readline().split()[1])


@pytest.mark.parametrize("mode", ["--cpu", "--cpu --deep-stacks", "--wall", "--trace",
                                  "--trace --engine step"])
def test_descendants_are_recorded_whether_old_or_new(footfall, folder, family, mode):
    def is_saved(role):
        result = footfall("processes", "--focus", "^serve$", status=None)
        return re.search(rf" {family.pids[role]} +{role}\n", result.stdout)

    with footfall.start("record", "-q", *mode.split(), "-p", family.pid) as recorder:
        wait_until(lambda: has_content(footfall), "something to be saved")
        start_latecomer(family)
        for role in "child", "grandchild", "latecomer":
            wait_until(lambda: is_saved(role), f"the {role} to be saved", 60)
        recorder.terminate()
        assert recorder.wait(60) == 0
    pids, rows = family.pids, by_pid(footfall)
    assert {pid: row["parent"] for pid, row in rows.items()} == \
        {pids["parent"]: None, pids["child"]: pids["parent"], pids["grandchild"]: pids["child"],
         pids["latecomer"]: pids["parent"]}
    late = rows[pids["latecomer"]]
    assert (late["title"], late["arguments"]) == ("latecomer", family.args)
    assert late["start_s"] > 0 and not any(row["ended"] for row in rows.values())
    assert {row["program"] for row in rows.values()} == {family.args[0]}
    assert rows[pids["parent"]]["tree_total"] == footfall.json("report")["total"]


@MODES
def test_no_children_leaves_out_the_old_and_the_new(footfall, family, mode):
    with footfall.start("record", "-q", mode, "--no-children", "-p",
                        f"{family.pid},{family.pids['child']}") as recorder:
        wait_until(lambda: has_content(footfall), "something to be saved")
        start_latecomer(family)
        total = footfall.json("report")["total"]
        wait_until(lambda: footfall.json("report")["total"] > total, "more to be saved")
        recorder.terminate()
        recorder.wait(60)
    assert set(by_pid(footfall)) == {family.pid, family.pids["child"]}


@MODES
def test_no_children_of_a_command(footfall, compiled, mode):
    script = f"{compiled('source/spin.c', '-O2')} 50 0; i=0; while [ $i -lt 9999 ]; do " \
        "i=$((i + 1)); done"
    footfall("record", mode, "--no-children", "sh", "-c", script)
    assert [row["name"] for row in by_pid(footfall).values()] == ["sh"]


def test_no_children_is_refused_where_it_means_nothing(footfall):
    assert "only for a command and -p" in \
        footfall("record", "--no-children", "--remote", "./stub", status=125).stderr


@MODES
def test_a_build_can_be_read(footfall, folder, compiled, mode):
    shutil.copy(compiled("source/spin.c", "-O2"), folder / "cc")
    script = """./cc 150 0; env ./cc 150 1
                sh -c 'sleep 0.4; exit 3' 'two words' ''
                sh -c 'sleep 0.4; kill -TERM $$' doomed; exit 5"""
    footfall("record", mode, "sh", "-c", script, status=5)
    top, *others = footfall.json("processes")["processes"]
    assert (top["arguments"], top["parent"], top["exit_status"]) == (["sh", "-c", script], None, 5)
    first, second, failed, doomed = [row for row in others if row["parent"] == top["pid"]]
    assert [first["arguments"], second["arguments"]] == [["./cc", "150", "0"], ["./cc", "150", "1"]]
    assert failed["arguments"][3:] == ["two words", ""] and failed["title"] is None
    assert first["start_s"] + first["duration_s"] <= second["start_s"] + 0.05
    assert first["duration_s"] >= 0.1 and 0.35 <= failed["duration_s"] < top["duration_s"]
    endings = [(row["ended"], row["exit_status"], row["signal"]) for row in (first, failed, doomed)]
    if mode == "--trace" or KERNEL_TELLS_STATUS:
        assert endings == [(True, 0, None), (True, 3, None), (True, None, "SIGTERM")]
        assert re.search(r"exit 3 +\d+    sh -c .* 'two words' ''\n", footfall("processes").stdout)
    else:
        assert all(ended for ended, _, _ in endings)

    report = footfall.json("report", "--by", "program")
    [compiler] = [row for row in report["rows"] if row["name"] == "cc"]
    at_work = footfall.json("report", "--focus", "^steady$")["total"]
    # The two processes were sh and env before they were cc.
    assert 0 < at_work <= compiler["self"] <= first["total"] + second["total"]
    assert compiler["program"] == str(folder / "cc")
    assert sum(row["self"] for row in report["rows"]) == report["total"] == top["tree_total"]
    assert set(by_pid(footfall, "--focus", "^steady$")) == {top["pid"], first["pid"], second["pid"]}


def test_every_interval_keeps_the_tree(footfall, folder, family):
    footfall("record", "--every", 1, "-d", 1.5, "-o", "profiles/", "-p", family.pid)
    rows = by_pid(footfall, max((folder / "profiles").iterdir()))
    grandchild = rows[family.pids["grandchild"]]
    assert (grandchild["parent"], grandchild["start_s"], grandchild["arguments"]) == \
        (family.pids["child"], None, ["grandchild"])


def test_arguments_stay_text(footfall):
    footfall("record", "--trace", "true", "\x1b[2J")
    assert "\\x1b[2J" in footfall("processes").stdout.splitlines()[-1]


def test_arguments_are_not_pushed(footfall, compiled):
    with serving() as server:
        footfall("record", "--push", server.url, compiled("source/spin.c", "-O2"), 200, "0-secret")
    sent = [gzip.decompress(profile.gzipped) + str(profile.labels).encode()
            for profile in server.profiles]
    assert any(b"steady" in part for part in sent) and not any(b"secret" in part for part in sent)
