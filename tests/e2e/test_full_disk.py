"""A disk that is really full, in every mode. Only a guest may mount one."""

import re

from support.guest import Guest
from support.running import BUILD

PLUGIN = BUILD / "plugins" / "qemu" / "footfall-qemu.so"
RECORD = "footfall record -o /small/full.rec -d 100"
MODES = {
    "cpu": f"{RECORD} --cpu -F 299 --raw-stack 8192 -p $server",
    "wall": f"{RECORD} --wall --raw-stack 8192 -p $server",
    "stops": f"deny perf {RECORD} --wall --raw-stack 8192 -p $server",
    "trace": f"{RECORD} --trace -p $server",
    "counts": f"{RECORD} --trace --counts -p $server",
    "step": f"{RECORD} --trace --engine step -p $server",
    "remote": f'{RECORD} --raw-stack 8192 --remote "$stub" --image $spinner',
    "remote-trace": f'{RECORD} --trace --remote "$stub" --image $spinner',
    "qemu": f"{RECORD} --qemu --image $spinner -- qemu-x86_64 $spinner spin",
    # Here nothing but the recording fills the disk.
    "alone-cpu": f"{RECORD} --cpu --raw-stack 8192 -p $server",
    "alone-trace": f"{RECORD} --trace -p $server",
}
SCRIPT = f"""
mkdir -p /small /usr/local/lib/footfall
cp {PLUGIN} /usr/local/lib/footfall
mount -t tmpfs -o size=256k tmpfs /small
mkfifo /tmp/input /tmp/output
exec 3<>/tmp/input 4<>/tmp/output
server <&3 >&4 & server=$!
spinner=$(readlink /usr/local/bin/process)
setsid $spinner spin & spinning=$!
stub="stdio:exec gdbserver --attach - $spinning 2>/dev/null"
fill() {{
    name=$1; shift
    "$@" 2>$name.err & recorder=$!
    if [ $name = ${{name#alone}} ]; then
        until [ -s /small/full.rec ]; do kill -0 $recorder; sleep 0.1; done
        while kill -0 $recorder; do cat /dev/zero >>/small/filler || sleep 0.1; done 2>/dev/null
    fi
    wait $recorder && echo 0 >$name.status || echo $? >$name.status
    stat -f -c %a /small >$name.free
    rm -f /small/filler
    mv /small/full.rec $name.rec
    echo >&3
    timeout 20 head -n1 <&4 >$name.answer
    cat /proc/$server/task/*/status /proc/$spinning/status >$name.threads
}}
"""


def test_the_disk_fills_while_recording(footfall, folder, compiled):
    """One test, so that parallel runs boot one guest."""
    programs = [compiled("faults/server.c", "-O2", "-pthread"), compiled("wall/deny.c"),
                compiled("remote/process.c", "-O1"), "gdbserver", "qemu-x86_64"]
    Guest(folder).run(SCRIPT + "".join(f"fill {name} {line}\n" for name, line in MODES.items()),
                      programs, files=[PLUGIN])
    for name in MODES:
        errors, status, answer, threads = ((folder / f"{name}.{kind}").read_text()
                                           for kind in ("err", "status", "answer", "threads"))
        assert int(status) == 125 and "free some space" in errors, (name, errors)
        assert int(answer) > 0, name
        assert re.findall(r"TracerPid:\t(\d+)", threads) == ["0"] * 4, name
        assert set(re.findall(r"State:\t(\w)", threads)) <= {"R", "S"}, name
        is_finished = footfall.json("info", f"{name}.rec")["finished"]
        if name.startswith("alone"):
            assert is_finished and int((folder / f"{name}.free").read_text()) > 0, name
