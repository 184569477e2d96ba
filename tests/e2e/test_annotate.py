"""annotate and tpann: counts on the right instructions, and never against the wrong text."""

import os
import re
import shutil

import pytest

from support import firmware
from support.guest import Guest
from support.marked_source import marks
from support.running import PROGRAMS, run
from support.terminal import terminal_running

GRADES = marks("source/grades.c")


def counted_lines(text):
    """{line: count} from `annotate --source`."""
    return {int(line): int(count.replace(",", ""))
            for count, line in re.findall(r"^ *[\d.]+% +([\d,]+) +(\d+)  ", text, re.MULTILINE)}


def counted_instructions(text):
    return [(int(count.replace(",", "")), code) for count, code in
            re.findall(r"^ *[\d.]+% +([\d,]+) +[0-9a-f]+:  (.*)", text, re.MULTILINE)]


@pytest.fixture
def project(footfall, folder):
    """Builds and traces a copy of grades.c, which the test is then free to spoil."""

    def make(*flags, compiler="gcc"):
        shutil.copytree(PROGRAMS / "source", folder / "source")
        run([compiler, "-g", "-I.", "source/grades.c", *flags, "-o", "grades"], cwd=folder)
        footfall("record", "--trace", "./grades", "50")
        return folder / "source" / "grades.c"

    return make


def test_exact_counts_and_branches(footfall, project):
    project()
    lines = counted_lines(footfall("annotate", "--function", "grade", "--source").stdout)
    assert [lines.get(GRADES[mark]) for mark in ["grade", "fail", "pass", "honours"]] == \
        [50, 30, 20, None]
    text = footfall("annotate", "--function", "grade").stdout
    assert re.search(r" 50 +[0-9a-f]+:  jg +0x[0-9a-f]+ <grade\+0x\w+>  \[taken 40\.0%\]", text)
    assert re.search(r"call +0x[0-9a-f]+ <clamp>", text) and "(%rip), %eax <failures>" in text
    self = next(row["self"] for row in footfall.json("report")["rows"] if row["name"] == "grade")
    assert sum(count for count, _ in counted_instructions(text)) == self
    assert "no instructions in a function named absent" in \
        footfall("annotate", "--function", "absent", status=1).stderr


def test_an_inlined_function_is_found_in_its_callers(footfall, project):
    project("-O2")
    text = footfall("annotate", "--function", "clamp").stdout
    assert "\ngrade  (grades)" in text
    assert re.search(r" \?  clamp\.h:\d+  clamped\+\+;.*\(in clamp, inlined\)\n.*% +20 .*<clamped>",
                     text)


@pytest.mark.parametrize("flags", [["-O2"], ["-O2", "-s"]])
def test_samples_fall_in_the_loop(footfall, unprivileged, compiled, flags):
    unprivileged("record", compiled("source/spin.c", *flags), "20", "200")
    hottest = unprivileged.json("report", "--no-inline")["rows"][0]
    text = footfall("annotate", "--limit", "1").stdout  # others may not reach the checkout
    assert f"\n{hottest['name']}  (spin)" in text
    assert sum(count for count, _ in counted_instructions(text)) == hottest["self"]
    assert "<clock@plt>" in text
    assert ("@body" in text) == ("-s" not in flags)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_changed_text_is_named_and_not_shown(footfall, project, compiler):
    source = project(compiler=compiler)
    dates = source.stat()
    source.write_text("/* a new first line */\n" + source.read_text())
    os.utime(source, ns=(dates.st_atime_ns, dates.st_mtime_ns))
    for view in [["annotate", "--function", "grade"], ["coverage", "--source"]]:
        text = footfall(*view).stdout
        assert "grades.c has changed since it was compiled" in text and "@fail" not in text
    assert counted_lines(footfall("annotate", "--function", "grade", "--source").stdout)[
        GRADES["fail"]] == 30


def test_a_fresh_checkout_with_other_line_ends_is_the_same_text(footfall, folder, project):
    source = project()
    (folder / "moved").mkdir()
    (folder / "moved" / "grades.c").write_bytes(source.read_bytes().replace(b"\n", b"\r\n"))
    source.unlink()
    assert "grades.c cannot be read" in footfall("annotate", "--function", "grade").stdout
    text = footfall("annotate", "--function", "main", "--source-map",
                    f"{folder}/source={folder}/moved").stdout
    assert "grade(score); /* @call */\n" in text and "note:" not in text


def test_a_changed_binary_is_named_and_the_trace_shows_what_ran(footfall, folder, project):
    project()
    before = counted_instructions(footfall("annotate", "--function", "grade").stdout)
    run(["gcc", "-g", "-O2", "-I.", "source/grades.c", "-o", "grades"], cwd=folder)
    text = footfall("annotate", "--function", "grade").stdout
    assert re.search(r"note: .*grades.* changed", text)
    assert [count for count, _ in counted_instructions(text)] == [count for count, _ in before]


@pytest.mark.parametrize("name, refusal", [("secret.txt", "not named like source"),
                                           ("link.c", "link to something that is not source")])
def test_debug_information_cannot_pull_in_other_files(footfall, folder, name, refusal):
    (folder / "secret.txt").write_text("password\n" * 5)
    (folder / "link.c").symlink_to("secret.txt")
    (folder / "a.c").write_text(f'#line 1 "{folder}/{name}"\nint main(void) {{ return 0; }}\n')
    run(["gcc", "-g", "a.c"], cwd=folder)
    footfall("record", "--trace", "./a.out")
    for view in [["annotate", "--function", "main"], ["coverage", "--source"]]:
        text = footfall(*view).stdout
        assert refusal in text and "password" not in text


def test_tpann_counts_bare_program_counters(footfall, compiled):
    image = compiled("source/grades.c", "-no-pie")
    entry = int(re.search(r"(\w+) t grade\n", run(["nm", image]).stdout)[1], 16)
    counters = b"".join(address.to_bytes(8, "little") for address in [entry] * 3 + [entry + 1])
    lines = footfall("tpann", "-k", image, input=counters, text=False).stdout.decode().splitlines()
    start = lines.index(f"          {entry:016x} <grade>:")
    assert lines[start + 1] == f"       3  {entry:8x}:\t55                   \tpush   %rbp"
    assert lines[start + 2].startswith(f"       1  {entry + 1:8x}:\t48 89 e5 ")
    assert lines[start + 3].startswith("       0  ")


def test_the_running_kernel(folder):
    Guest(folder).run("""
        footfall record -q -- dd if=/dev/urandom of=/dev/null bs=1M count=30
        footfall annotate --limit 1 >annotated
        footfall tpann <footfall.rec >listed
    """)
    text = (folder / "annotated").read_text()
    assert "([kernel])" in text and "(no code)" not in text
    assert any(code.startswith(("rol", "xor", "add", "mov")) for _, code in
               counted_instructions(text))
    assert "Disassembly of [kernel]" in (folder / "listed").read_text()


@pytest.mark.parametrize("board, call", [("cortex-m", "bl"), ("arm", "bl"), ("aarch64", "bl"),
                                         ("riscv32", "jalr?"), ("i386", "call")])
def test_firmware(footfall, public_folder, board, call):
    image = firmware.build(public_folder, board)
    footfall("record", "--qemu", "--image", image, "--start", "begin", "--stop", "finished", "--",
             *firmware.qemu_command(board, image))
    row = next(row for row in footfall.json("report")["rows"] if row["name"] == "fibonacci")
    text = footfall("annotate", "--function", "fibonacci").stdout
    instructions = counted_instructions(text)
    assert sum(count for count, _ in instructions) == row["self"]
    assert instructions[0][0] == row["calls"]
    assert any(re.match(rf"{call} ", code) for _, code in instructions)
    assert "return n < 2 ? n" in text and "[taken " in text and "<fibonacci" in text
    assert ".byte" not in text and "note:" not in text

    (file,) = footfall.json("coverage", "--include", "firmware.c")["files"]
    calls = {function["name"]: function["calls"] for function in file["function_counts"]}
    assert (calls["fibonacci"], calls["on_timer"]) == (row["calls"], 0)


def test_the_lines_of_a_script(footfall, folder):
    script = folder / "sums.py"
    script.write_text("def add_squares():\n    total = 0\n    for number in range(5_000_000):\n"
                      "        total += number * number\n\n\n"
                      "add_squares()\n")
    footfall("record", "/usr/bin/python3", script)
    os.utime(script)  # as a fresh checkout leaves it
    assert re.search(r"% +\d+ +4 +total \+= number", footfall("annotate").stdout)
    with terminal_running([footfall.program, "view"], folder) as terminal:
        terminal.expect("Functions")
        terminal.type("/add_squares")
        terminal.press("Enter", "Enter")
        terminal.expect(r"% +4 +total \+= number")
    script.write_text("pass\n" * 9)
    text = footfall("annotate", "--function", "add_squares").stdout
    assert "sums.py has changed" in text and "pass" not in text
