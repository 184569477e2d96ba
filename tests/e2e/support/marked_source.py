"""Finds the lines of a test program that a comment marks with @NAME."""

import re

from support.running import PROGRAMS


def marks(source):
    """{name: line number}"""
    lines = (PROGRAMS / source).read_text().splitlines()
    return {name: number for number, line in enumerate(lines, 1)
            for name in re.findall(r"@(\w+)", line)}
