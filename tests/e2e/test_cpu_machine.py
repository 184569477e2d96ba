"""What needs a whole machine: -a, cgroups, tracepoints, sysctls and limits."""

import re

import pytest

from support.guest import Guest
from support.known_stacks import PATHS, check_stacks
from support.running import BUILD, Footfall

SCRIPT = """
step() {
    name=$1; shift
    "$@" >$name.out 2>$name.err && echo 0 >$name.status || echo $? >$name.status
}
record() { name=$1; shift; step $name $AS footfall record -F 499 -o $name.rec "$@"; }

mkdir -p /sys/fs/cgroup/group/inner
sh -c 'echo $$ >/sys/fs/cgroup/group/inner/cgroup.procs; exec calls chain 600000' &
before=$!
record machine -a -- calls kernel 300
record by_process --cgroup /group -- calls callback 400
echo +pids >/sys/fs/cgroup/cgroup.subtree_control # brings in the perf_event controller too
record cgroup --cgroup /group -- calls callback 400
footfall bzsprof -f 20 >bzsprof.out &
until grep -q ' main+' bzsprof.out; do sleep 0.2; done
kill -INT $!
wait $!
AS="unshare -fp --mount-proc"
record contained -a -- sh -c 'calls callback 300'
AS=
kill $before

step tprof footfall tprof -o counters calls kernel 200
step tpfmt footfall tpfmt <counters
record tracepoint -e syscalls:sys_enter_write -- \
    dd if=/dev/zero of=/dev/null bs=1 count=25 status=none
record unknown -e sched:nothing -- true

AS=as_user
record forbidden -e cpu-clock -- touch forbidden.ran
record fallback -- calls chain 300
echo 2 >/proc/sys/kernel/perf_event_paranoid
record all_as_user -a -- touch all_as_user.ran
mkfifo -m 666 /tmp/go
as_user sh -c 'echo $$ >/tmp/joiner; read go </tmp/go; calls chain 900; echo >/tmp/go' &
(until [ -s joined.rec ]; do sleep 0.1; done
 cat /tmp/joiner >/sys/fs/cgroup/group/inner/cgroup.procs
 sleep 0.5; echo >/tmp/go; read go </tmp/go; touch /tmp/done) &
record joined --cgroup /group -- sh -c 'until [ -e /tmp/done ]; do sleep 0.1; done'
echo 100 >/proc/sys/kernel/perf_event_max_sample_rate
step throttled $AS footfall record -o throttled.rec -e cpu-clock -c 200000 -- calls chain 200
ulimit -l 0
record small_rings -- calls chain 500
echo 16 >/proc/sys/kernel/perf_event_mlock_kb
record no_rings -- touch no_rings.ran
step doctor as_user footfall doctor
"""


class Outcomes:
    def __init__(self, folder):
        self.folder = folder
        self.footfall = Footfall(BUILD / "footfall", folder)

    def text(self, name):
        return (self.folder / name).read_text(errors="replace")

    def errors(self, step, status=0):
        errors = self.text(f"{step}.err")
        assert int(self.text(f"{step}.status")) == status, errors
        assert not (self.folder / f"{step}.ran").exists()
        return errors

    def folded(self, step, *arguments):
        self.errors(step)
        return self.footfall.folded("--no-inline", *arguments, f"{step}.rec")


@pytest.fixture(scope="module")
def guest(compiled, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    Guest(folder).run(SCRIPT, programs=[compiled("cpu/calls.c", "-O2", compiler="gcc")])
    return Outcomes(folder)


def check_whole_machine(guest):
    folded = guest.folded("machine", "--focus", "^main$", "--threads", "calls")
    check_stacks(folded, [*PATHS["calls"]["chain"], ("main", "kernel")], least=5)
    assert any("kernel" in stack and "vfs_read" in stack for stack in folded)


def check_pid_namespace(guest):
    """The kernel reports all that runs outside under the idle task's number."""
    assert "--pid=host" in guest.errors("contained")
    folded = guest.folded("contained", "--by-thread")
    assert any(stack[0] == "calls" and stack[-1] == "compare" for stack in folded)
    assert any(stack[:2] == ("[outside]", "[truncated]") for stack in folded)
    assert not any("swapper" in stack or "leaf" in stack for stack in folded)


def check_cgroup(guest):
    for step in ("cgroup", "by_process", "joined"):
        # The shell that joins is busybox, which has no unwind tables.
        check_stacks(guest.folded(step, "--threads", "calls"), PATHS["calls"]["chain"], least=5)
        assert not any("callback" in stack for stack in guest.folded(step))


def check_bzsprof(guest):
    assert re.search(r"Kernel \(\d+\):\n  0 \[<0000\w{12}>\] leaf\+0x", guest.text("bzsprof.out"))
    assert "[<fffffffffffff" not in guest.text("bzsprof.out")


def check_tprof(guest):
    errors = guest.errors("tprof")
    assert "only the command" not in errors
    samples = int(re.search(r"\tsample (\d+)", errors)[1])
    lines = [line.split("\t") for line in guest.text("tpfmt.out").splitlines()]
    assert sum(int(line[0]) for line in lines) == samples > 10
    assert any(re.fullmatch(r"\w*(clear_user|read_zero|rep_stos)\w*\+0x\w+", line[2])
               for line in lines)


def check_tracepoints(guest):
    assert sum(guest.folded("tracepoint").values()) == 25
    assert "no tracepoint sched:nothing" in guest.errors("unknown", 125)


def check_permissions(guest):
    assert "perf_event_paranoid is 3" in guest.errors("forbidden", 125)
    assert "perf_event_paranoid is 3" in guest.errors("fallback")
    assert any(stack[-1] == "leaf" for stack in guest.folded("fallback"))
    assert "perf_event_paranoid=0" in guest.errors("all_as_user", 125)


def check_limits(guest):
    assert "paused sampling" in guest.errors("throttled")
    assert guest.footfall.json("info", "throttled.rec")["throttled"] > 0
    assert "sampled at 100 Hz" in guest.errors("small_rings")
    assert any(stack[-1] == "leaf" for stack in guest.folded("small_rings"))
    assert "ulimit -l" in guest.errors("no_rings", 125)
    assert "ulimit -l" in guest.text("doctor.out")


def test_in_a_guest(guest):
    """One test, so that parallel runs boot one guest."""
    for check in (check_whole_machine, check_pid_namespace, check_cgroup, check_bzsprof,
                  check_tprof, check_tracepoints, check_permissions, check_limits):
        check(guest)
