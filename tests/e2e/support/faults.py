"""What the tests of faults share."""

import bisect
import re

import pytest

from support.running import Footfall


class Wrapped(Footfall):
    """footfall, started by another command: Wrapped(footfall, "prlimit", "--nofile=5")."""

    def __init__(self, inner, program, *arguments):
        super().__init__(program, inner.folder)
        self.arguments = (*arguments, inner.program, *getattr(inner, "arguments", ()))

    def __call__(self, *arguments, **options):
        return super().__call__(*self.arguments, *arguments, **options)

    def start(self, *arguments, **options):
        return super().start(*self.arguments, *arguments, **options)


def limited(footfall, limit, *arguments):
    return Wrapped(footfall, "prlimit", "--core=0", limit)(*arguments, status=None)


def least_memory(footfall):
    """The smallest address space in which the program starts at all."""
    sizes = range(2 << 20, 64 << 20, 16 << 10)
    return sizes[bisect.bisect(
        sizes, False, key=lambda size: not limited(footfall, f"--as={size}", "--help").returncode)]


def shortage(footfall, resource):
    """prlimit's options, from too little to enough, and how a message may name the cause."""
    if resource == "descriptors":
        return ([f"--nofile={count}" for count in (5, 6, 8, 10, 13, 18, 64)],
                "(?i)too many open files|descriptor")
    least = least_memory(footfall) + (32 << 10)
    return ([f"--as={least + (more << 20)}" for more in (0, 1, 6, 14, 30, 70, 150, 400, 64 << 10)],
            "(?i)memory|resource")


every_resource = pytest.mark.parametrize("resource", ["descriptors", "memory"])


def sized(everyday, full):
    return pytest.mark.parametrize("count", [everyday, pytest.param(full, marks=pytest.mark.slow)])


def has_content(footfall):
    result = footfall("info", "--json", status=None)
    return re.search(r'"(samples|instructions)":[1-9]', result.stdout)
