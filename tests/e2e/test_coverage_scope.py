"""What coverage is a share of: all of the user's code, wherever it is judged."""

import json
import os
import shutil

import pytest

from support.coverage import calls, copy_project, files
from support.running import run

SOURCES = ["src/units.c", "tests/test.c"]


@pytest.fixture
def project(footfall, folder):
    """It lies in a folder named src, and has one of its own."""
    root = copy_project("c", folder / "src" / "shop", whole_test=False)
    footfall.options["cwd"] = root
    return root


def build(project, *flags, compiler="gcc", sources=SOURCES, output="test"):
    run([compiler, "-g", *flags, *sources, "-o", output], cwd=project)


def names(footfall, *options, **settings):
    text = footfall("coverage", "--json", *options, **settings).stdout
    return sorted(files(json.loads(text)))


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-ffunction-sections -Wl,--gc-sections"),
    ("gcc", "-O2 -ffunction-sections -Wl,--gc-sections"),
    ("gcc", "-O2 -flto"),
    ("clang", "-ffunction-sections -fuse-ld=lld -Wl,--gc-sections")])
def test_a_dropped_function_has_not_run(footfall, project, compiler, flags):
    build(project, *flags.split(), compiler=compiler)
    assert "kibibytes" not in run(["nm", project / "test"]).stdout
    footfall("record", "--trace", "--counts", "./test")
    assert calls(files(footfall.json("coverage"))["units.c"])["kibibytes"] == 0
    footfall("coverage", "--include", "src", "--fail-under", "70", status=3)


def test_a_file_that_left_no_trace_is_found_by_sources(footfall, project):
    """Clang works the whole test out while it links, and then describes nothing of units.c."""
    build(project, "-O2", "-flto", "-fuse-ld=lld", compiler="clang")
    footfall("record", "--trace", "--counts", "./test")
    assert "matches no" in footfall("coverage", "--include", "src", status=1).stderr
    assert calls(files(footfall.json("coverage", "--sources", "src"))["units.c"])["kibibytes"] == 0


def test_a_method_that_shares_a_name_with_a_call_has_not_run(footfall, folder):
    copy_project("go", folder)
    (folder / "log.go").write_text(
        "package units\n\ntype Log struct{ size int }\n\n"
        "func (log *Log) append() {\n\tlog.size++\n}\n\n"
        "func (log *Log) Error() string {\n\treturn \"full\"\n}\n\n//go:noinline\n"
        "func Add(all []string, fault error) []string {\n\treturn append(all, fault.Error())\n}\n")
    (folder / "log_test.go").write_text(
        'package units\n\nimport (\n\t"io"\n\t"testing"\n)\n\n'
        "func TestAdd(t *testing.T) {\n\tAdd(nil, io.EOF)\n}\n")
    run(["go", "test", "-vet=off", "-exec", f"{footfall.program} record --trace --counts --"],
        cwd=folder)
    found = calls(files(footfall.json("coverage"))["log.go"])
    assert {name.split(".")[-1]: count for name, count in found.items()} == \
        {"append": 0, "Error": 0, "Add": 1}


def test_sources_adds_files_that_are_in_no_binary(footfall, project):
    (project / "src/spare.c").write_text("int spare(int value)\n{\n    return value + 1;\n}\n")
    build(project)
    footfall("record", "--trace", "--counts", "./test")
    assert names(footfall) == ["test.c", "units.c"]
    spare = files(footfall.json("coverage", "--sources", "src"))["spare.c"]
    assert (calls(spare), spare["lines"]) == ({"spare": 0}, {"run": 0, "total": 2})
    assert "\nFNDA:0,spare\n" in footfall("export", "-f", "lcov", "--sources", "src").stdout
    assert "cannot read absent" in footfall("coverage", "--sources", "absent", status=1).stderr


def test_a_trace_needs_neither_binary_nor_sources(footfall, folder, project):
    build(project, "-O2", "-ffunction-sections", "-Wl,--gc-sections")
    footfall("record", "--trace", "--counts", "-o", folder / "a.rec", "./test")
    expected = footfall.json("coverage", folder / "a.rec")
    assert expected["lines"]["run"] and not expected["problems"]
    build(project)
    assert footfall.json("coverage", folder / "a.rec") == expected
    shutil.rmtree(project)
    footfall.options["cwd"] = folder
    assert footfall.json("coverage", "a.rec") == expected


def test_traces_of_two_checkouts_merge(footfall, folder, project):
    other = copy_project("c", folder / "other job")
    for root in [project, other]:
        build(root)
        footfall("record", "--trace", "--counts", "./test", cwd=root)
    shutil.move(other / "footfall.rec", project / "other.rec")
    shutil.rmtree(other)
    (file,) = footfall.json("coverage", "--include", "src", "other.rec", "footfall.rec")["files"]
    assert file["path"] == str(project / "src/units.c")
    assert calls(file) == {"digits": 2, "kibibytes": 2}


@pytest.mark.parametrize("options", [["--sources", "src"], ["--sources", "src", "--include", "src"],
                                     ["--include", "src"]])
def test_a_trace_is_judged_in_another_checkout(footfall, folder, project, options):
    other = copy_project("c", folder / "other job")
    build(other)
    footfall("record", "--trace", "--counts", "-o", project / "footfall.rec", "./test", cwd=other)
    shutil.rmtree(other)
    (file,) = [file for file in footfall.json("coverage", *options)["files"]
               if file["path"].endswith("units.c")]
    assert calls(file) == {"digits": 1, "kibibytes": 2}
    assert (file["path"] == str(project / "src/units.c")) == ("--sources" in options)


def test_a_go_package_is_judged_in_another_checkout(footfall, folder):
    here = copy_project("go", folder / "here", whole_test=False)
    other = shutil.copytree(here, folder / "other")
    run(["go", "test", "-vet=off", "-exec",
         f"{footfall.program} record --trace --counts -o {folder}/footfall.rec --"], cwd=other)
    shutil.rmtree(other)
    assert [(file["path"], file["functions"]["run"])
            for file in footfall.json("coverage", "--sources", "here")["files"]] == \
        [(str(here / "sizes.go"), 0), (str(here / "units.go"), 1)]


def test_a_file_under_two_paths_is_one(footfall, project):
    (project / "link").symlink_to("src")
    build(project)
    build(project, sources=["link/units.c", "tests/../tests/test.c"], output="again")
    footfall("record", "--trace", "--counts", "sh", "-c", "./test && ./again")
    coverage = footfall.json("coverage")
    assert len(coverage["files"]) == 2 and calls(files(coverage)["units.c"])["digits"] == 2


def test_patterns(footfall, project):
    build(project)
    footfall("record", "--trace", "--counts", "./test")
    assert names(footfall, "--include", "src") == ["units.c"]
    assert names(footfall, "--exclude", "src") == ["test.c"]
    assert names(footfall, "--include", ".") == ["test.c", "units.c"]
    assert names(footfall, "--include", "../src", "../footfall.rec", cwd=project / "tests") == \
        ["units.c"]
    for option in ["--include", "--exclude"]:
        assert f"{option} unit.c matches no" in \
            footfall("coverage", "--include", "src", option, "unit.c", status=1).stderr


def test_generated_files_are_left_out(footfall, project):
    (project / "table.c").write_text("/* Generated by a script. Do not edit. */\n"
                                     "int table(void)\n{\n    return 1;\n}\n")
    build(project, "table.c")
    footfall("record", "--trace", "--counts", "./test")
    assert names(footfall) == ["test.c", "units.c"]
    assert names(footfall, "--include", "table.c") == ["table.c"]


def test_what_cannot_be_counted_fails_the_gate(footfall, project):
    build(project)
    build(project, "-s", output="stripped")
    footfall("record", "--trace", "--counts", "sh", "-c", "./test && ./stripped")
    assert "stripped has no debug information" in \
        footfall("coverage", "--fail-under", "1", status=1).stderr
    footfall("coverage", "--fail-under", "1", "--exclude", "stripped")

    build(project, "-O2")
    without_ctags = {"env": {"PATH": os.devnull}}
    footfall("record", "--trace", "--counts", "./test", **without_ctags)
    assert "install universal-ctags" in \
        footfall("coverage", "--fail-under", "1", status=1, **without_ctags).stderr
    footfall("coverage", "--fail-under", "1")


def test_statements_that_nest_too_deeply_fail_the_gate(footfall, folder):
    arms = "".join(f"else if (count == {n})\n    sink = {n};\n" for n in range(600))
    (folder / "chain.c").write_text("volatile int sink;\nint main(int count, char **words) {\n"
                                    f"if (!words) sink++;\n{arms}}}\n")
    run(["gcc", "-g", "-O1", "chain.c", "-o", "chain"], cwd=folder)
    footfall("record", "--trace", "--counts", "./chain")
    assert "chain.c nests its statements too deeply at line" in \
        footfall("coverage", "--fail-under", "0.1", status=1).stderr


def test_sources_as_windows_saves_them(footfall, project):
    results = []
    for _ in range(2):
        build(project, "-O2", "-ffunction-sections", "-Wl,--gc-sections")
        footfall("record", "--trace", "--counts", "./test")
        results.append(footfall.json("coverage"))
        path = project / "src/units.c"
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert results[0] == results[1] and results[0]["lines"]["run"]
