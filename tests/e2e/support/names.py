"""What the tests of names share."""

import collections
import random
import shutil

from support import symbolizers
from support.running import PROGRAMS, run

SOURCES = PROGRAMS / "names"
UNITS = [SOURCES / "inlines.c", SOURCES / "other_unit.c"]


def build_inlines(folder, *flags, compiler="gcc", name="inlines"):
    run([compiler, "-g", "-O2", *UNITS, *flags, "-o", name], cwd=folder)
    return folder / name


def build_plugin(compiled, destination, name, *flags, milliseconds=300):
    built = compiled("names/plugin.c", "-O1", f"-DNAME={name}", f"-DMILLISECONDS={milliseconds}",
                     *flags)
    shutil.copy(built, destination)
    return destination


def split_debug(program, debug):
    """Moves a program's symbols and DWARF into another file."""
    debug.parent.mkdir(parents=True, exist_ok=True)
    run(["objcopy", "--only-keep-debug", program, debug])
    run(["strip", program])


def text_addresses(program, limit=4000):
    start, size = symbolizers.text_section(program)
    return random.Random(1).sample(range(start, start + size), min(size, limit))


def listing(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


def ask_footfall(footfall, program, addresses, *options, **keywords):
    """The frames at each address, and what was said on standard error."""
    result = footfall("symbolize", "--image", program, "--addresses", "-", *options,
                      input=listing(addresses), **keywords)
    return symbolizers.parse_footfall(result.stdout), result.stderr


def ask_llvm(program, addresses):
    return symbolizers.parse_llvm(run(["llvm-symbolizer", f"--obj={program}",
                                       *symbolizers.LLVM_FLAGS], input=listing(addresses)).stdout)


def chains(answers):
    """The distinct lists of function names, innermost first."""
    return {tuple(name for name, _, _ in frames) for frames in answers.values()}


def leaves(footfall, *arguments):
    """Samples by innermost function."""
    counts = collections.Counter()
    for stack, count in footfall.folded(*arguments).items():
        counts[stack[-1]] += count
    return counts


def share(footfall, name, *arguments):
    """The part of all samples that have a frame of this name."""
    stacks = footfall.folded(*arguments)
    return sum(count for stack, count in stacks.items() if name in stack) / sum(stacks.values())
