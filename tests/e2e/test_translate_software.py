"""Real software gives the same results traced as it does natively."""

import os
import subprocess

import pytest

from support.running import run, started, wait_until

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="tracing needs x86-64")

FILES = {
    "Makefile": "hello: hello.c\n\t@gcc -O2 $< -o $@\n",
    "hello.c": '#include <stdio.h>\nint main(void) { puts("hello"); }\n',
    "spin.go": """package main
import ("fmt"; "runtime")
func main() {
    sums := make(chan int)
    for worker := 0; worker < 8; worker++ {
        go func(sum int) {
            for i := 0; i < 30000000; i++ { sum = sum*31 + i }  // preempted by signals
            sums <- sum + len(make([]byte, 1<<20))
        }(worker)
    }
    total := 0
    for worker := 0; worker < 8; worker++ { runtime.GC(); total += <-sums }
    defer func() { fmt.Println(total, recover() != nil) }()
    var nothing *int
    *nothing = 1
}
""",
    "Nulls.java": """public class Nulls {
    static int length(String text) {
        try { return text.length(); } catch (NullPointerException e) { return -1; }
    }
    public static void main(String[] words) {
        long sum = 0;
        for (int i = 0; i < 3000000; i++) sum += length(i % 500000 == 499999 ? null : "n" + i);
        System.out.println(sum);
    }
}
""",
}
JAVASCRIPT = ("let sum = 0; const add = x => sum = (sum + x.n) % 1e9;"
              "for (let i = 0; i < 3e6; i++) add(i < 2e6 ? {n: i} : {m: 0, n: i / 2});"
              "setTimeout(() => console.log(sum), 1)")
GIT = ("rm -rf r; git init -q r; cd r; cp ../hello.c .; git add .;"
       " export GIT_AUTHOR_DATE='@0 +0000' GIT_COMMITTER_DATE='@0 +0000';"
       " git -c user.name=a -c user.email=a@example.org commit -qm a; git gc -q;"
       " git log --format=%H")


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize("preparation, script", [
    ("", "seq 20000 | sort -r | (grep 7; sleep 0.01 & wait) | md5sum; yes | head -1"),
    ("", GIT),
    slow("", "make -B && ./hello"),
    slow("GOCACHE=$PWD/cache go build spin.go", "./spin"),
    slow("", f"node -e '{JAVASCRIPT}'"),
    slow("javac Nulls.java", "java Nulls"),
], ids=["bash", "git", "make", "go", "node", "java"])
def test_same_output(footfall, folder, preparation, script):
    for name, text in FILES.items():
        (folder / name).write_text(text)
    run(["bash", "-c", preparation], cwd=folder)
    result = footfall("record", "--trace", "--", "bash", "-ec", script, timeout=600)
    assert result.stdout == run(["bash", "-ec", script], cwd=folder).stdout != ""
    assert "untraced" not in result.stderr


def test_redis_under_load(footfall, folder):
    socket = folder / "redis.sock"
    with started(["redis-server", "--port", "0", "--unixsocket", socket], cwd=folder,
                 stdout=subprocess.DEVNULL) as server:
        wait_until(socket.exists, "redis")
        with footfall.start("record", "--trace", "-q", "-p", server.pid) as recorder:
            wait_until((folder / "footfall.rec").exists, "the attach")
            run(["redis-benchmark", "-s", socket, "-q", "-n", "5000", "incr", "counter"])
            assert "started" in run(["redis-cli", "-s", socket, "bgsave"]).stdout
            wait_until((folder / "dump.rdb").exists, "the background save")
            recorder.terminate()
            assert recorder.wait(60) == 0
        assert run(["redis-cli", "-s", socket, "get", "counter"]).stdout == "5000\n"
    calls = {row["name"]: row["calls"] for row in footfall.json("report")["rows"]}
    assert calls["incrCommand"] == 5000
