"""Recordings for the tests of the interactive views, each made once and only if it is asked for."""

import functools
import shutil
import tempfile
from pathlib import Path

from support.running import BUILD, PROGRAMS, Footfall, run

SOURCE = PROGRAMS / "ui" / "workshop.c"
MARKUP = '<img src=x onerror="document.title=1"><!--</script>'
ESCAPES = "\x1b]0;stolen\x07\x1b[2J"

# Counts are chosen so that each share is a round number.
FOLDED = """\
main;parse;read_token 300
main;parse;parse;read_token 100
main;render;draw 400
main;render;read_token 150
main;tidy 50
"""
EARLIER_FOLDED = FOLDED.replace("draw 400", "draw 100").replace("tidy 50", "tidy 51") \
    + "main;dropped 200\n"


def line_of(text):
    """The number of the one line of workshop.c that holds some text."""
    [number] = [number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
                if text in line]
    return number


class Workshop:
    def __init__(self, public_folder):
        self.folder = Path(tempfile.mkdtemp(dir=public_folder))
        self.footfall = Footfall(BUILD / "footfall", self.folder)

    def build(self, source, name):
        run(["gcc", "-g", "-O0", "-D_GNU_SOURCE", "-pthread", "-Wl,-z,now", source, "-o", name],
            cwd=self.folder)
        return self.folder / name

    @functools.cached_property
    def program(self):
        return self.build(SOURCE, "workshop")

    def record(self, name, *options, program=None, rounds=100_000_000):
        self.footfall("record", "-o", name, *options, "--", program or self.program, rounds)
        return self.folder / name

    def write(self, name, text):
        (self.folder / name).write_text(text, errors="surrogateescape")
        return self.folder / name

    @functools.cached_property
    def cpu(self):
        return self.record("cpu.rec")

    @functools.cached_property
    def wall(self):
        return self.record("wall.rec", "--wall", "-F", 200)

    @functools.cached_property
    def trace(self):
        return self.record("trace.rec", "--trace", "--start", "main", rounds=50)

    @functools.cached_property
    def shorter_wall(self):
        return self.record("shorter.rec", "--wall", "-F", 300, rounds=30_000_000)

    @functools.cached_property
    def shorter_trace(self):
        return self.record("shorter-trace.rec", "--trace", "--start", "main", rounds=20)

    @functools.cached_property
    def long_trace(self):
        return self.record("long.rec", "--trace", "--start", "main", rounds=400_000)

    @functools.cached_property
    def counts(self):
        return self.record("counts.rec", "--trace", "--counts", "--start", "main", rounds=50)

    @functools.cached_property
    def cut_off(self):
        path = self.folder / "cut.rec"
        path.write_bytes(self.cpu.read_bytes()[:-20])
        return path

    @functools.cached_property
    def folded(self):
        return self.write("new.folded", FOLDED)

    @functools.cached_property
    def earlier_folded(self):
        return self.write("old.folded", EARLIER_FOLDED)

    @functools.cached_property
    def odd_functions(self):
        names = [MARKUP, ESCAPES.replace(";", ":"), "bad\udcff\udcfebytes", "漢字" * 60,
                 "e\u0301tude"]
        return self.write("odd.folded", "".join(f"main;{name} {50 - 10 * place}\n"
                                                for place, name in enumerate(names)))

    @functools.cached_property
    def odd_program(self):
        """Its thread, its module and its source file have markup and escapes in their names."""
        source = shutil.copy(SOURCE, self.folder / "<i>\x1b[2J.c")
        return self.record("odd.rec", program=self.build(source, "<u>\x1b[2J"), rounds=30_000_000)
