"""--wall on AArch64: causes, blocked stacks, and sampling by stops."""

import json

import pytest

from support.running import PROGRAMS, run
from support.wall import contains
from test_arm64 import BASE, boot, folded, info

ATTACH = """
ip link set lo up
mkfifo /tmp/input /tmp/output
exec 3<>/tmp/input
attach() {
    name=$1; shift
    "$@" <&3 >/tmp/output & target=$!
    grep -q ready /tmp/output
    sleep 1
    $SANDBOX footfall record -q --wall -d 3 -F 20 -o $name.rec -p $target
    kill $target
    footfall export -f folded --no-inline $name.rec >$name.folded
    footfall info --json $name.rec >$name.json
}
"""


def build(folder, name, *flags):
    run([
        BASE / "cc", "-g", "-D_GNU_SOURCE", PROGRAMS / "wall" / f"{name}.c", *flags, "-o",
        folder / name
    ])
    return folder / name


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_wall_clock_in_every_way(tmp_path, level):
    boot(tmp_path, ATTACH + """
        attach causes causes
        footfall waits --json causes.rec >waits
        attach asleep stacks sleep plain deep large handled
        SANDBOX="deny perf"
        attach stopped stacks spin plain
    """, *(build(tmp_path, name, level) for name in ("causes", "stacks", "deny")))

    waits = {
        wait["threads"][0]["name"]: wait
        for wait in json.loads((tmp_path / "waits").read_text())["waits"]
    }
    assert waits["mutex"]["cause"] == "mutex table_lock"
    assert waits["mutex"]["holders"][0]["name"].startswith("causes")
    # These wait in a function whose return address is only in a register, which /proc lacks.
    cut = {name for name, wait in waits.items() if wait["stack"][0]["name"] == "[truncated]"}
    assert cut <= {"flock", "fault", "inherit", "rwlock"}
    assert waits["condition"]["cause"] == "condition variable queue_filled"
    assert waits["poll"]["cause"] == waits["select"]["cause"] == waits["pipe"]["cause"]
    assert waits["epoll"]["system_call"] == "epoll_pwait"
    for name in ("asleep", "stopped"):
        assert info(tmp_path, name)["truncated_stacks"] == 0, folded(tmp_path, name)

    asleep = folded(tmp_path, "asleep")
    for path in (("plain", "middle"), ("deep", *["recurse"] * 5000), ("large", "large_frame"),
                 ("handled", "handler")):
        assert any(contains(stack, *path, "inner", "leaf") for stack in asleep), path[0]
    assert info(tmp_path, "stopped")["counters"]["stops"] > 10
    assert any(
        contains(stack, "plain", "middle", "inner", "leaf")
        for stack in folded(tmp_path, "stopped"))


def test_with_bpf_no_blocked_stack_is_cut(tmp_path):
    boot(tmp_path, ATTACH + """
        export LD_LIBRARY_PATH=/usr/local/bin
        attach causes causes
        footfall waits --json causes.rec >waits
        attach asleep stacks sleep variable
    """, BASE / "root/usr/lib/aarch64-linux-gnu/libbpf.so.1",
         *(build(tmp_path, name, "-O2") for name in ("causes", "stacks")))
    waits = {
        wait["threads"][0]["name"]: wait
        for wait in json.loads((tmp_path / "waits").read_text())["waits"]
    }
    for name in ("flock", "inherit", "rwlock"):
        assert f"wait_{name}" in [frame["name"] for frame in waits[name]["stack"]]
    assert waits["mutex"]["cause"] == "mutex table_lock"
    assert info(tmp_path, "causes")["truncated_stacks"] == 0
    assert info(tmp_path, "asleep")["truncated_stacks"] == 0
    assert any(contains(stack, "variable", "inner", "leaf") for stack in folded(tmp_path, "asleep"))
