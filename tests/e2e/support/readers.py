"""Other tools' readers, run on footfall's exports."""

import collections
import fcntl
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.running import BUILD, ROOT, run, started, wait_until

SAMPLES = ROOT.parent / "shared" / "samples"


def shared_sample(name):
    if not (SAMPLES / name).exists():
        pytest.skip(f"{SAMPLES} is not there")
    return SAMPLES / name


def node_modules():
    """The packages that tests/readers/package.json pins, installed on first use."""
    wanted = (ROOT / "tests" / "readers" / "package.json").read_text()
    home = BUILD / "readers"
    home.mkdir(exist_ok=True)
    with open(home / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        stamp = home / "installed"
        if not stamp.exists() or stamp.read_text() != wanted:
            (home / "package.json").write_text(wanted)
            run(["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=home,
                timeout=600)
            stamp.write_text(wanted)
    return home / "node_modules"


class Pprof:
    """What `go tool pprof` finds in a file. Given several, it adds them up."""

    def __init__(self, *paths):
        raw = run(["go", "tool", "pprof", "-raw", "-symbolize=none", *paths],
                  env={"GOTOOLCHAIN": "local", "HOME": str(Path(paths[0]).parent)}).stdout
        self.heading, rest = raw.split("Samples:\n")
        samples, rest = rest.split("Locations\n")
        self.types = samples.splitlines()[0].split()
        frames = self._read_locations(rest.split("Mappings\n")[0])
        self.samples = []  # (stack from the root, values, labels)
        for line in samples.splitlines()[1:]:
            if match := re.fullmatch(r"([\d ]+):([\d ]*)", line):
                stack = [name for number in match[2].split() for name in frames[number]]
                self.samples.append((tuple(stack[::-1]), list(map(int, match[1].split())), {}))
            else:
                self.samples[-1][2].update(re.findall(r"(\w+):\[(.*?)\](?= \w+:|$)", line))

    @staticmethod
    def _read_locations(text):
        frames = {}
        for line in text.splitlines():
            if match := re.match(r" *(\d+): 0x\w+ (?:M=\d+ )?(.*)", line):
                names = frames[match[1]] = []
            rest = match[2] if match else line.strip()
            names.append(re.sub(r" \S*:\d+(:\d+)? s=\d+.*$", "", rest))
        return frames

    def folded(self, column=0):
        totals = collections.Counter()
        for stack, values, _ in self.samples:
            totals[stack] += values[column]
        return dict(totals)


def firefox_functions(path):
    """{name: (self, total)} over all threads, from the Firefox Profiler's own loader."""
    command = ["node", node_modules() / ".bin" / "profiler-cli"]

    def ask(*words, status=0):
        return run([*command, *words, "--session", "test", "--json"], env=env, status=status)

    # `load` would start the daemon too, but gives it only half a second and never ends it.
    with tempfile.TemporaryDirectory() as sessions, \
            started([*command, "--daemon", path, "--session", "test"], stdout=subprocess.DEVNULL,
                    env=(env := {"PROFILER_CLI_SESSION_DIR": sessions})):
        # A client that comes before the daemon's socket may take the session for a stale one.
        wait_until(lambda: any(entry.name.endswith(".sock") for entry in os.scandir(sessions)),
                   "the daemon")
        wait_until(lambda: ask("status", status=None).returncode == 0, "the profile to load")
        info = json.loads(ask("profile", "info", "--all").stdout)
        found = collections.defaultdict(lambda: (0, 0))
        for thread in (thread for process in info["processes"] for thread in process["threads"]):
            listing = ask("thread", "functions", "--thread", thread["threadHandle"], "--limit", 999)
            for row in json.loads(listing.stdout)["functions"]:
                own, total = found[row["name"]]
                found[row["name"]] = (own + row["selfSamples"], total + row["totalSamples"])
        return dict(found)


def chrome_slices(path):
    """{thread: [(name, microseconds, depth)]}, from the trace engine of Chrome's DevTools."""
    script = ROOT / "tests" / "readers" / "chrome-slices.mjs"
    return json.loads(run(["node", script, node_modules(), path]).stdout)


def v8_samples(path):
    """{function: samples in its own code}, from Chrome's DevTools."""
    script = ROOT / "tests" / "readers" / "v8-samples.mjs"
    return json.loads(run(["node", script, node_modules(), path]).stdout)


def callgrind_functions(path, *options):
    """The program's total and {function: cost}, from callgrind_annotate, which must not warn."""
    result = run(["callgrind_annotate", "--threshold=100", "--auto=no", "--show-percs=no",
                  *options, path], cwd="/proc")
    assert result.stderr == ""
    total = int(re.search(r"([\d,]+) +PROGRAM TOTALS", result.stdout)[1].replace(",", ""))
    costs = collections.Counter()
    for cost, name in re.findall(r"^ *([\d,]+) +[^:\n]*:(.*?)(?: \[.*\])?$",
                                 result.stdout.split("file:function")[1], re.MULTILINE):
        costs[name] += int(cost.replace(",", ""))
    return total, costs
