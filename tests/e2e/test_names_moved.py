"""Code that is not where or as it was linked: on huge pages, or in a later layout of Go's."""

import struct
import subprocess

import pytest

from support import symbolizers
from support.names import SOURCES, ask_footfall, chains
from support.running import run, started

ALIGNED = ("-O1", "-no-pie", "-Wl,-z,max-page-size=0x200000,-z,separate-code")


def share(footfall, *frames):
    stacks = footfall.folded()
    return sum(n for stack, n in stacks.items() if stack[-len(frames):] == frames) / sum(
        stacks.values())


@pytest.mark.parametrize("part", ["part", "whole"])
def test_moved_code_keeps_its_names_and_callers(footfall, compiled, part):
    footfall("record", "--", compiled("formats/moved_code.c", "-O1"), part, 200)
    assert share(footfall, "main", "total") > 0.9


@pytest.mark.parametrize("part", ["part", "whole"])
def test_code_that_moved_before_the_recording(footfall, compiled, part):
    with started([compiled("formats/moved_code.c", *ALIGNED), part, 60000],
                 stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        footfall("record", "-p", program.pid, "-n", 100)
    assert share(footfall, "main", "total") > 0.9


@pytest.mark.parametrize("part, is_named", [("part", True), ("unloaded", False)])
def test_a_library_is_named_only_while_the_code_is_its_own(footfall, compiled, part, is_named):
    library = compiled("formats/moved_code.c", "-O1", "-shared", "-fPIC")
    footfall("record", "--", compiled("formats/moved_code.c", "-O1"), part, 400, library)
    found = share(footfall, "main", "total")
    assert found > 0.9 if is_named else found == 0


@pytest.mark.parametrize("word, is_known", [(43, True), (45, False)], ids=["1.27", "unknown"])
def test_go_module_data_in_another_layout(footfall, folder, public_folder, word, is_known):
    """The pointer to the functions' data moves to `word`, and another takes its place."""
    run(["go", "build", "-o", "whole", SOURCES / "inlines.go"], cwd=folder,
        env={"GOCACHE": str(public_folder / "go-cache"), "HOME": str(folder)})
    symbols = {line.split()[-1]: int(line.split()[0], 16) for line
               in run(["nm", "--defined-only", folder / "whole"]).stdout.splitlines()}
    run(["objcopy", "--strip-all", "whole", "stripped"], cwd=folder)
    data = bytearray((folder / "stripped").read_bytes())
    module = data.rindex(struct.pack("<QQ", symbols["runtime.text"],
                                     symbols["runtime.etext"])) - 22 * 8
    words = list(struct.unpack_from("<48Q", data, module))
    functions = symbols.get("go:func.*") or symbols["go.func.*"]
    words[words.index(functions)], words[word] = symbols["runtime.types"], functions
    struct.pack_into("<48Q", data, module, *words)
    (folder / "stripped").write_bytes(data)

    outer, = symbolizers.symbol_ranges(folder / "whole")["main.outer"]
    answers, said = ask_footfall(footfall, folder / "stripped", outer)
    if is_known:
        assert (answers, said) == ask_footfall(footfall, folder / "whole", outer)
    else:
        assert chains(answers) == {("main.outer",)} and "version of Go" in said
