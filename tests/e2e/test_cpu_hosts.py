"""Machines unlike this one, made up by mounting files over sysfs and procfs in a namespace."""

import os
import re

from support.running import BUILD, run

DEVICES = "/sys/bus/event_source/devices"
PARANOID = "/proc/sys/kernel/perf_event_paranoid"
SOFTWARE = 1  # the type of the kernel's own events, of which cpu-clock is 0


def with_mount(folder, source, target, *command, **options):
    return run(["unshare", "-rm", "sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"',
                source, target, *command], cwd=folder, **options)


def make_hybrid(folder, atom_type):
    """The last CPU is the only small core."""
    *_, last = sorted(os.sched_getaffinity(0))
    for name, kind, cpus in ("cpu_core", 4, f"0-{last - 1}"), ("cpu_atom", atom_type, last):
        (folder / "devices" / name).mkdir(parents=True)
        (folder / "devices" / name / "type").write_text(f"{kind}\n")
        (folder / "devices" / name / "cpus").write_text(f"{cpus}\n")
    return last


def config_of(text):
    """strace writes a generic event's PMU apart, as in 0x4<<32|0."""
    pmu, _, event = text.rpartition("<<32|")
    return int(pmu or "0", 0) << 32 | int(event, 0)


def opened(folder, *arguments):
    """(type, config, cpu) of each event that a recording of `true` tries to open."""
    errors = with_mount(folder, "devices", DEVICES, "strace", "-fqq", "-o", "calls", "-X", "raw",
                        "-e", "perf_event_open", "-e", "signal=none", BUILD / "footfall", "record",
                        *arguments, "--", "true").stderr
    calls = re.findall(r"type=(\w+),.*?config=([\w<|]+),.*\}, \S+, (-?\d+), -1,",
                       (folder / "calls").read_text())
    return errors, {(int(kind, 0), config_of(config), int(cpu)) for kind, config, cpu in calls}


def test_an_event_of_one_kind_of_core_is_opened_only_there(folder):
    small = make_hybrid(folder, SOFTWARE)
    errors, events = opened(folder, "-e", "cpu_atom/config=0/")
    assert {cpu for kind, config, cpu in events if (kind, config) == (SOFTWARE, 0)} == {small}
    assert f"only CPUs {small} were sampled" in errors


def test_cycles_are_asked_of_the_pmu_that_lists_the_cpu(folder):
    make_hybrid(folder, 10)
    assert (0, 4 << 32, 0) in opened(folder)[1]


def test_the_capability_that_is_advised_is_one_that_helps(folder):
    """The namespace's root has no privilege over the machine, so `doctor` gives advice."""
    for level, capability in (2, "CAP_PERFMON"), (3, "CAP_SYS_ADMIN"):
        (folder / "level").write_text(f"{level}\n")
        said = with_mount(folder, "level", PARANOID, BUILD / "footfall", "doctor").stdout
        assert set(re.findall(r"root or with (CAP_\w+)", said)) == {capability}
