"""A throwaway Linux machine under QEMU, for tests that need all of one.

    result = Guest(folder).run("footfall record -a -o /out/a.rec -- sleep 1", programs=[spin])

The script runs as root under `sh -e`, in /out, with busybox, footfall and the given programs on
PATH. `as_user COMMAND...` drops root. What it leaves in /out comes back to `folder`.
"""

import dataclasses
import fcntl
import os
import re
import shutil
import stat
import tarfile
import tempfile
from pathlib import Path

from support.running import BUILD, run

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/usr/local/bin:/bin HOME=/tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tracefs tracefs /sys/kernel/tracing
ln -s /proc/self/fd /dev/fd
chmod 1777 /tmp /out
cd /out
mkfifo /tmp/.never
{
    read -t "$patience" <>/tmp/.never
    echo "The script hangs."; cat /tmp/.output; ps -T -o pid,ppid,stat,args
    grep . /proc/[0-9]*/task/*/stack | grep -v 'kthread\\|worker_thread\\|ret_from_fork'
    poweroff -f
} &
sh -e /script </dev/null >/tmp/.output 2>&1
echo $? >.status
cp /tmp/.output .output
while [ ! -b /dev/nvme0n1 ]; do sleep 0.1; done
tar cf /dev/nvme0n1 .
sync
poweroff -f
"""

AS_USER = """#!/bin/sh
exec su nobody -c 'PATH=/usr/local/bin:/bin exec "$0" "$@"' -- "$@"
"""


@dataclasses.dataclass(frozen=True)
class Machine:
    qemu: tuple
    console: str
    triplet: str
    root: Path  # where busybox and the shared libraries are
    footfall: Path
    kernel: Path = None  # this machine's is fetched when first needed


HOST = Machine(("qemu-system-x86_64",), "ttyS0", "x86_64-linux-gnu", Path("/"), BUILD / "footfall")


@dataclasses.dataclass
class Result:
    status: int
    output: str  # standard output and standard error together


def cloud_kernel():
    """Debian's cloud kernel, which needs no modules to reach its disk."""
    cache = BUILD / "guest"
    cache.mkdir(exist_ok=True)
    kernel = cache / "vmlinuz"
    with open(cache / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not kernel.exists():
            depends = run(["apt-cache", "depends", "linux-image-cloud-amd64"]).stdout
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                run(["apt-get", "download", re.search(r"Depends: (\S+)", depends)[1]],
                    cwd=scratch, timeout=600)
                run(["sh", "-c", "dpkg-deb --fsys-tarfile *.deb | tar x ./boot"], cwd=scratch)
                next(Path(scratch).glob("boot/vmlinuz-*")).rename(kernel)
    return kernel


class Archive:
    """An initramfs, in cpio's "newc" format."""

    def __init__(self, output):
        self.output = output
        self.names = {"/"}

    def add(self, name, data=b"", mode=stat.S_IFREG | 0o755):
        name = os.path.normpath(name)
        if name not in self.names:
            self.names.add(name)
            self.add(os.path.dirname(name), mode=stat.S_IFDIR | 0o755)
            self.write(name[1:], data, mode)

    def write(self, name, data=b"", mode=0):
        encoded = os.fsencode(name) + b"\0"
        fields = (0, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(encoded), 0)
        for part in (b"070701" + b"".join(b"%08x" % field for field in fields) + encoded, data):
            self.output.write(part + b"\0" * (-len(part) % 4))


class Guest:
    def __init__(self, folder, machine=HOST, cpus=2, memory_mb=1024):
        self.folder = folder
        self.machine = machine
        self.cpus = cpus
        self.memory_mb = memory_mb

    def run(self, script, programs=(), files=(), status=0, timeout=300):
        """`programs` come with their libraries. Like `files`, they keep their paths, so that a
        recording of them can be read outside. The exit status is checked unless it is None."""
        with tempfile.TemporaryDirectory() as scratch:
            initramfs, disk = Path(scratch, "initramfs"), Path(scratch, "disk")
            with open(initramfs, "wb") as output:
                self._pack(Archive(output), script, programs, files)
            with open(disk, "wb") as output:
                output.truncate(1 << 30)
            console = self._boot(initramfs, disk, timeout)
            with tarfile.open(disk) as returned:
                found = {os.path.normpath(member.name): returned.extractfile(member).read()
                         for member in returned if member.isfile()}
        assert ".status" in found, f"the guest did not finish:\n{console}"
        result = Result(int(found.pop(".status")), found.pop(".output").decode(errors="replace"))
        for name, data in found.items():
            path = self.folder / name
            assert self.folder.resolve() in path.resolve().parents
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        assert status in (None, result.status), \
            f"the script exited {result.status}:\n{result.output}\n{console}"
        return result

    def _boot(self, initramfs, disk, timeout):
        machine = self.machine
        return run([*machine.qemu, "-accel", "tcg", "-smp", self.cpus, "-m", self.memory_mb,
                    "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot",
                    "-kernel", machine.kernel or cloud_kernel(), "-initrd", initramfs,
                    "-drive", f"file={disk},format=raw,if=none,id=out,cache=unsafe",
                    "-device", "nvme,drive=out,serial=out",
                    "-append", f"console={machine.console} quiet panic=-1 mitigations=off "
                               f"cryptomgr.notests no_timer_check patience={timeout}"],
                   timeout=timeout + 60).stdout  # only a guest that is dead says nothing by then

    def _pack(self, archive, script, programs, files):
        for name in ("proc", "sys", "dev", "tmp", "out"):
            archive.add(f"/{name}", mode=stat.S_IFDIR | 0o755)
        for name, text in {"/init": INIT, "/script": script, "/usr/local/bin/as_user": AS_USER,
                           "/etc/passwd": "root:x:0:0::/:/bin/sh\n"
                                          "nobody:x:65534:65534::/:/bin/sh\n",
                           "/etc/group": "root:x:0:\nnogroup:x:65534:\n"}.items():
            archive.add(name, text.encode())
        self._add_program(archive, "/bin/busybox", self.machine.root / "bin/busybox")
        self._add_program(archive, "/usr/local/bin/footfall", self.machine.footfall)
        for program in programs:
            path = Path(shutil.which(program) or program).absolute()
            self._add_program(archive, path, path)
            archive.add(f"/usr/local/bin/{path.name}", bytes(path), stat.S_IFLNK | 0o777)
        for path in files:
            archive.add(Path(path).absolute(), Path(path).read_bytes())
        archive.write("TRAILER!!!")

    def _add_program(self, archive, name, path):
        if str(name) in archive.names:
            return
        archive.add(name, path.read_bytes())
        headers = run(["readelf", "-Wld", path], status=None).stdout
        root, triplet = self.machine.root, self.machine.triplet
        for needed in re.findall(r"(?:interpreter: |Shared library: \[)(.*)\]", headers):
            places = [Path(folder, needed) for folder in (f"/usr/lib/{triplet}", f"/lib/{triplet}")]
            for place in places:
                if (root / place.relative_to("/")).exists():
                    self._add_program(archive, place, root / place.relative_to("/"))
                    break
