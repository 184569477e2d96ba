"""CPython's regression suite and the tests of Go's standard library, natively and traced.

All of it takes about half an hour; choose modules with -k. Each runs as an ordinary user,
with no network but a loopback interface of its own.
"""

import os
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.running import NOBODY, run

pytestmark = [pytest.mark.slow,
              pytest.mark.skipif(os.uname().machine != "x86_64", reason="tracing needs x86-64")]

PYTHON = "/usr/bin/python3"
TIME_LIMIT = 3600
NEED_MORE_PACKAGES = {"test_idle"}  # Tk
KNOWN_DIFFERENCES = {
    # They take the second executable mapping in /proc/self/maps for a library. It is the cache.
    "runtime/pprof": {"TestConvertCPUProfile", "TestConvertMemProfile"},
    # They skip themselves if /proc/self/status shows a tracer.
    "runtime": {f"TestDebugCall{kind}"
                for kind in ("", "GC", "GrowStack", "Large", "Panic", "UnsafePoint")},
}


def pytest_generate_tests(metafunc):
    if metafunc.config.option.markexpr == "not slow":  # listing them takes seconds
        lists = {"module": lambda: [], "package": lambda: []}
    else:
        lists = {
            "module": lambda: run([PYTHON, "-m", "test", "--list-tests"]).stdout.split(),
            "package": lambda: run(["go", "list", "-f",
                                    "{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}",
                                    "std"]).stdout.split(),
        }
    for name in lists.keys() & metafunc.fixturenames:
        metafunc.parametrize(name, lists[name]())


def isolated(folder, *command, cwd=None):
    """The shell stays, so that the command leads no session, natively either."""
    is_root = os.geteuid() == 0
    user = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups") * is_root
    return run(["unshare", "--net", *(() if is_root else ("--map-root-user",)), "sh", "-c",
                'ip link set lo up && "$@"; exit', "-", *user, *command],
               cwd=cwd or folder, status=None, timeout=TIME_LIMIT,
               env={"HOME": str(folder), "TMPDIR": str(folder), "GOCACHE": str(folder / "go"),
                    "GOPROXY": "off", "XDG_CACHE_HOME": str(folder / "cache")})


def compare(name, outcomes, program, folder):
    """`outcomes(*prefix)` runs the tests, and gives the exit status and each test's outcome."""
    native_status, native = outcomes()
    status, traced = outcomes(program, "record", "--trace", "-o", folder / "trace.rec", "--")
    differences = {test: (native.get(test), traced.get(test)) for test in {*native, *traced}
                   if native.get(test) != traced.get(test)}
    known = KNOWN_DIFFERENCES.get(name, set())
    print(f"{name}: {len(native)} tests, {len(differences)} differences")
    assert native or native_status == 0 or name in NEED_MORE_PACKAGES, "no test ran natively"
    assert {test.partition("/")[0] for test in differences} == known, differences
    assert status == native_status or known
    assert "instructions" in run([program, "info", folder / "trace.rec"]).stdout


def test_cpython(public_program, folder, module):
    def outcomes(*prefix):
        report = folder / f"{len(prefix)}.xml"
        # On a kernel without UDP-Lite, its tests bring down all of test_socket.
        result = isolated(folder, *prefix, PYTHON, "-m", "test", "--use=none", "--junit-xml",
                          report, "--ignore=*UDPLITE*", module)
        print(result.stdout[-3000:], result.stderr[-1000:])
        # The report keeps control characters that XML does not allow.
        root = ElementTree.fromstring(re.sub(r"[\0-\x08\x0b-\x1f]|&#\d+;", "", report.read_text()))
        return result.returncode, {
            case.get("name"): sorted({child.tag for child in case} - {"system-out", "system-err"})
            for case in root.iter("testcase")}

    compare(module, outcomes, public_program, folder)


def test_go(public_program, public_folder, folder, package):
    def outcomes(*prefix):
        result = isolated(folder, *prefix, folder / "tests", "-test.short", "-test.v",
                          "-test.timeout=0", cwd=source)
        print(result.stdout[-3000:], result.stderr[-1000:])
        without_addresses = re.sub(r"0xc[0-9a-f]{9}\b", "0x", result.stdout)  # some names have them
        return result.returncode, {test: outcome for outcome, test in re.findall(
            r"^\s*--- (PASS|FAIL|SKIP): (\S+)", without_addresses, re.MULTILINE)}

    source = Path(run(["go", "list", "-f", "{{.Dir}}", package]).stdout.strip())
    tags = ["-tags=timetzdata"] * (package == "time")  # Debian's Go has no zoneinfo.zip
    run(["go", "test", "-c", "-vet=off", *tags, "-o", folder / "tests", package],
        timeout=TIME_LIMIT, env={"GOCACHE": str(public_folder / "go"), "GOPROXY": "off"})
    compare(package, outcomes, public_program, folder)
