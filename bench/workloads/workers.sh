#!/bin/sh
# Python forks eight workers that do what it has done itself, as a server or a test runner does.
. "$(dirname "$0")/common.sh"
exec "$@" /usr/bin/python3 -c '
import argparse, ast, difflib, json, os, pickle, re, sys
def work():
    source = open(argparse.__file__).read()
    compile(source, "", "exec")
    words = re.findall(r"\w+", source)
    json.dumps(pickle.loads(pickle.dumps(sorted(words))))
    list(difflib.unified_diff(words[:500], words[9:509]))
work()
for _ in range(int(sys.argv[1])):
    if not os.fork():
        work()
        os._exit(0)
for _ in range(int(sys.argv[1])):
    os.wait()' "$(scaled 8)"
