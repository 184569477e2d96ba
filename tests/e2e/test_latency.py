"""--timed, `latency` and --call, on programs whose slow calls are known."""

import json
import re
import subprocess

import pytest

from support.running import run, started, wait_until

SLOW_KEYS = {123, 623, 1123}


@pytest.fixture(scope="module")
def server(compiled):
    return compiled("latency/server.c", "-O2", "-pthread")


@pytest.fixture(scope="module")
def exits(compiled):
    return compiled("latency/exits.cc", "-O2")


def timed(footfall, *options):
    [function] = footfall.json("latency", "--limit", 0, *options)["functions"]
    return function


def values(call):
    return {argument["name"]: argument["value"] for argument in call["arguments"]}


def in_order(function):
    return sorted(function["slowest"], key=lambda call: call["call"])


def rows(footfall, *options):
    return {row["name"]: row for row in footfall.json("report", *options)["rows"]}


@pytest.mark.parametrize("mode, cause", [("path", "rebuild_index"), ("lock", "futex")])
def test_the_slow_calls_and_their_cause(footfall, server, mode, cause):
    done = footfall("record", "--trace", "--timed", "handle_request", server, mode, 1500)
    own_times = dict(map(int, line.split()) for line in done.stdout.splitlines())
    function = timed(footfall, "--explain")
    assert function["calls"] == sum(bar["calls"] for bar in function["histogram"]) == 1500
    assert function["p50_ns"] <= function["p90_ns"] <= function["p99_ns"] <= function["max_ns"]
    slowest = function["slowest"][:3]
    assert {int(values(call)["key"]) for call in slowest} == SLOW_KEYS
    for call in slowest:
        key = int(values(call)["key"])
        assert (call["call"], int(call["result"])) == (key + 1, 2 * key + 1)
        assert 0.5 < (call["duration_ns"] + call["paused_ns"]) / own_times[key] < 1.01
    first = function["explanation"][0]
    assert first["name"] == cause
    if mode == "path":
        assert first["extra_instructions"] == pytest.approx(
            rows(footfall)[cause]["total"] / 3, rel=0.001)
    else:
        assert first["path"][0] == "look_up"
    text = footfall("latency", "--explain").stdout
    assert "(key=623) = 1247" in text and cause in text and "traced speed" in text


def test_a_first_call_is_not_slow_for_being_translated(footfall, exits):
    footfall("record", "--trace", "--no-cache", "--timed", "timed", exits, "throw", 2)
    first = in_order(timed(footfall))[0]
    assert first["paused_ns"] > first["duration_ns"]


@pytest.mark.parametrize("log", ["", "16"], ids=["usual", "tiny"])
@pytest.mark.parametrize("mode", ["return", "recursion", "tail", "throw", "longjmp", "coroutine",
                                  "thread", "fork"])
def test_a_call_ends_however_it_is_left(footfall, exits, mode, log):
    count = 30 if log or mode == "throw" else 20000
    footfall("record", "--trace", "--timed", "timed", exits, mode, count,
             env={"FOOTFALL_LOG_BYTES": log, "FOOTFALL_CACHE_BYTES": log and "200000"})
    function = timed(footfall)
    unwinds = mode in ("throw", "longjmp")
    assert function["calls"] == count * (4 if mode == "recursion" else 1)
    assert (function["unwound_calls"], function["unfinished_calls"]) == (count * unwinds, 0)
    for call in function["slowest"]:
        assert call["result"] == (None if unwinds else str(int(values(call)["number"]) + 1))
    last = in_order(function)[-1]
    seen = rows(footfall, "--call", last["call"])
    assert sum(footfall.folded("--call", last["call"]).values()) == last["instructions"]
    assert seen["inside"]["calls"] == 1 and "outside" not in seen


def test_signals_neither_add_calls_nor_lose_them(footfall, exits):
    footfall("record", "--trace", "--timed", "timed", exits, "signals", 300000)
    function = footfall.json("latency")["functions"][0]
    assert (function["calls"], function["unwound_calls"]) == (300000, 0)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_values_are_shown_by_their_types(footfall, compiled, compiler):
    program = compiled("latency/values.c", "-O1", compiler=compiler)
    footfall("record", "--trace", "--timed", "take_*", "--timed", "also_inlined", program)
    functions = {function["name"]: function for function in footfall.json("latency")["functions"]}

    def only_call(name):
        [call] = functions[name]["slowest"]
        return values(call), call["result"]

    assert only_call("take_scalars") == (
        {"small": "-5", "big": str(2**64 - 1), "flag": "true", "letter": r"'\n'",
         "colour": "GREEN", "pointer": "0x1234"}, "NONE")
    assert only_call("take_floats") == ({"single": "0.1", "between": "0", "full": "2.5"}, "2.5")
    assert list(only_call("take_many")[0].values()) == [*"123456", "-7", r'"\x01ighth"']
    assert only_call("take_structures") == (
        {"point": "?", "after": "33", "large": "?", "last": "0.25"}, None)
    assert [values(call)["text"] for call in in_order(functions["take_text"])] == [
        r'"secret \"word\"\x1b[2J"', "NULL", "0x10 (unreadable)", f'"{"x" * 100}"...', '"xxx"...']
    inlined = functions["also_inlined"]
    assert (inlined["calls"], inlined["inlined_calls"]) == (1, 70)


def test_without_dwarf_values_are_registers(footfall, compiled):
    footfall("record", "--trace", "--timed", "take_many", compiled("latency/values.c", "-g0"))
    [call] = timed(footfall)["slowest"]
    assert values(call) == dict(zip("rdi rsi rdx rcx r8 r9".split(), map(hex, range(1, 7))))
    assert call["result"] == hex(15)


def test_no_arguments_keeps_none(footfall, compiled):
    footfall("record", "--trace", "--timed", "take_*", "--no-arguments",
             compiled("latency/values.c", "-g0"))
    calls = [call for function in footfall.json("latency")["functions"]
             for call in function["slowest"]]
    assert len(calls) == 9 and not any(call["arguments"] or call["result"] for call in calls)


@pytest.mark.parametrize("engine", ["translate", "step"])
def test_calls_shows_the_system_calls_that_strace_sees(footfall, folder, compiled, engine):
    program = compiled("latency/values.c", "-O1", "-static")
    footfall("record", "--trace", "--engine", engine, "--start", "main", program)
    shown = re.findall(r"^ +(\w+)\(\) = (\S+)  // [\d.]+ .?s$", footfall("calls").stdout, re.M)
    run(["strace", "-o", "truth", program], cwd=folder)
    truth = re.findall(r"^(\w+)\(.*= [-\w]", (folder / "truth").read_text(), re.M)
    assert [name for name, _ in shown] == truth[truth.index("rt_sigprocmask"):]
    assert ("openat", "-ENOENT") in shown


def test_call_narrows_every_view(footfall, folder, server):
    footfall("record", "--trace", "--timed", "handle_request", server, "lock", 200)
    call = timed(footfall)["slowest"][0]
    chosen = ["--call", call["call"]]
    assert sum(footfall.folded(*chosen).values()) == call["instructions"]
    assert len(footfall("steps", *chosen).stdout.splitlines()) == call["instructions"]
    assert "hold_lock" not in footfall("tree", *chosen).stdout
    assert "look_up" in footfall("annotate", *chosen, "--function", "look_up").stdout
    lines = footfall("calls", *chosen).stdout.splitlines()
    assert lines[1] == "handle_request() {"
    assert lines[-1] == f"}}  // {call['instructions']:,} instructions"
    footfall("export", *chosen, "-o", "call.chrome.json")
    events = json.loads((folder / "call.chrome.json").read_text())["traceEvents"]
    for name, nanoseconds in ("handle_request", call["duration_ns"]), \
                             ("futex", call["system_calls_ns"]):
        length = sum(event["ts"] * (1 if event["ph"] == "E" else -1)
                     for event in events if event["name"] == name)
        assert length * 1000 == pytest.approx(nanoseconds, abs=200)
    assert "no call 201" in footfall("tree", "--call", 201, status=1).stderr


def test_a_trigger_saves_the_slow_call_of_a_running_server(footfall, server):
    with started([server, "lock", 10**9], stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        footfall("record", "--trace", "--last", 1000, "--timed", "handle_request",
                 "--trigger", "200ms", "-p", target.pid)
        assert target.stdout.readline() and target.poll() is None
    last = in_order(timed(footfall))[-1]
    assert last["triggered"] and int(values(last)["key"]) % 500 == 123
    assert "futex() = 0" in footfall("calls", "--call", last["call"]).stdout


def test_last_keeps_only_the_calls_at_the_end(footfall, exits):
    footfall("record", "--trace", "--last", 1000, "--timed", "timed", exits, "return", 200000)
    numbers = [int(values(call)["number"]) for call in in_order(timed(footfall))]
    assert numbers == list(range(numbers[0], 200000)) and numbers[0] > 150000


@pytest.mark.parametrize("options, message", [
    (["--timed", "f"], "only for --trace"),
    (["--trace", "--timed", "f", "--engine", "step"], "translate engine"),
    (["--trace", "--timed", "f", "--counts"], "cannot go together"),
    (["--trace", "--trigger", "1ms"], "only for --timed"),
    (["--trace", "--timed", "f", "--trigger", "5"], "with its unit"),
    (["--trace", "--timed", "no_such_function"], "has such a function"),
])
def test_what_cannot_work_is_refused(footfall, options, message):
    assert message in footfall("record", *options, "true", status=125).stderr


def test_redis_agrees_with_its_slow_log(footfall, folder):
    socket = folder / "redis.sock"

    def redis(*words):
        return run(["redis-cli", "-s", socket, *words]).stdout

    with started(["redis-server", "--port", "0", "--unixsocket", socket, "--save", "",
                  "--enable-debug-command", "yes"], cwd=folder,
                 stdout=subprocess.DEVNULL) as server:
        wait_until(socket.exists, "redis")
        redis("debug", "populate", 200000)
        redis("slowlog", "reset")
        with footfall.start("record", "--trace", "--timed", "processCommand", "-q",
                            "-p", server.pid) as recorder:
            wait_until((folder / "footfall.rec").exists, "the attach")
            for _ in range(3):
                run(["redis-benchmark", "-s", socket, "-q", "-n", 500, "-c", 4, "get", "key:7"])
                redis("keys", "*")
            recorder.terminate()
            assert recorder.wait(60) == 0
        logged = [entry[2] * 1000 for entry in json.loads(redis("--json", "slowlog", "get", -1))
                  if entry[3][0] == "keys"]
    function = timed(footfall, "--explain")
    slowest = sorted(function["slowest"][:3], key=lambda call: -call["call"])
    assert [call["duration_ns"] + call["paused_ns"] for call in slowest] == \
        pytest.approx(logged, rel=0.25)
    assert function["explanation"][0]["name"] == "keysCommand"


def test_sqlite_with_a_query_that_lacks_an_index(footfall):
    run(["sqlite3", footfall.folder / "shop.db",
         "create table orders(id integer primary key, customer);"
         "insert into orders select value, value from generate_series(1, 300000)"])
    queries = "".join(f"select count(*) from orders where {'customer' if n == 123 else 'id'}={n};\n"
                      for n in range(300))
    footfall("record", "--trace", "--timed", "sqlite3_step", "sqlite3", "shop.db", input=queries)
    function = timed(footfall, "--explain")
    slowest, *others = function["slowest"]
    assert slowest["instructions"] > 300000 * 10 > 10 * max(call["instructions"] for call in others)
    assert function["explanation"][0]["name"] == "sqlite3VdbeExec"
    assert "sqlite3BtreeNext" in [cause["name"] for cause in function["explanation"]]
