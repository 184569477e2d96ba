"""Names, lines and inlined frames from each form of ELF file and debug information."""

import random
import re
import shutil
from pathlib import Path

import pytest

from support import symbolizers
from support.names import (SOURCES, ask_footfall, ask_llvm, build_inlines, chains, split_debug,
                           text_addresses)
from support.running import run

CHAIN = ("innermost", "middle", "outer")
BARE = ["-nostdlib", "-fuse-ld=lld", "-static", "-Wl,-e,main"]
DROP = ["-ffunction-sections", "-Wl,--gc-sections"]


def check_against_llvm(footfall, program, *options, reference=None, symbols=None):
    """`reference` is the same program in a form that llvm-symbolizer reads."""
    reference = reference or program
    addresses = text_addresses(reference)
    ours, said = ask_footfall(footfall, program, addresses, "--mangled", *options)
    theirs = ask_llvm(reference, addresses)
    assert symbolizers.differences(symbols or reference, ours, theirs)[:3] == []
    assert said == ""
    return chains(ours)


@pytest.fixture
def program(folder):
    return build_inlines(folder)


@pytest.fixture
def original(program, folder):
    return Path(shutil.copy(program, folder / "original"))


@pytest.mark.parametrize("compiler, flags", [
    *((compiler, [flag]) for compiler in ("gcc", "clang")
      for flag in ("-O0", "-gdwarf-2", "-gdwarf-4", "-gdwarf-5", "-gdwarf64", "-m32", "-gz")),
    ("gcc", ["-gz=zlib-gnu"]),
    ("gcc", ["-fdebug-types-section"]),
    ("gcc", ["-flto"]),
    ("clang", ["-flto", "-fuse-ld=lld"]),
    ("gcc", [*DROP, "-fuse-ld=bfd"]),
    ("gcc", [*DROP, "-fuse-ld=gold"]),
    ("gcc", [*DROP, "-fuse-ld=mold"]),
    ("clang", [*DROP, "-fuse-ld=lld", "-gdwarf-4"]),
    *(("clang", [f"--target={target}", *BARE]) for target in
      ("aarch64-linux-gnu", "aarch64_be-linux-gnu", "armv7a-none-eabi", "thumbv7m-none-eabi",
       "powerpc-linux-gnu")),
    ("clang", ["--target=riscv32-unknown-elf", "-mno-relax", *BARE]),
], ids=lambda value: value if isinstance(value, str) else " ".join(value[:3]))
def test_agrees_with_llvm(footfall, folder, compiler, flags):
    found = check_against_llvm(footfall, build_inlines(folder, *flags, compiler=compiler))
    assert CHAIN in {tuple(name.split(".")[0] for name in chain) for chain in found}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cplusplus(footfall, compiled, compiler):
    program = compiled("names/templates.cc", "-O2", compiler=compiler)
    assert max(map(len, check_against_llvm(footfall, program))) >= 5
    found = chains(ask_footfall(footfall, program, text_addresses(program, 10000))[0])
    assert any(chain[-1].startswith("shapes::Box<int>::area(int) const") for chain in found)
    assert not [name for chain in found for name in chain if name.startswith("_Z")]


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rust(footfall, folder, flags):
    run(["rustc", "-g", "-O", *flags, SOURCES / "inlines.rs"], cwd=folder)
    area, = (extents[0] for name, extents in symbolizers.symbol_ranges(folder / "inlines").items()
             if "6shapes4area" in name)
    found = chains(ask_footfall(footfall, folder / "inlines", area)[0])
    assert ("inlines::shapes::square", "inlines::shapes::area") in {chain[-2:] for chain in found}


def test_the_c_library_by_its_installed_debug_file(footfall):
    library = Path(run(["gcc", "-print-file-name=libc.so.6"]).stdout.strip()).resolve()
    debug = symbolizers.debug_file(library)
    assert ("malloc",) in check_against_llvm(footfall, library, reference=debug)


def test_dropped_code_does_not_cover_firmware_at_address_zero(footfall, folder):
    for linker in ("bfd", "lld"):
        program = build_inlines(folder, *DROP, "-nostdlib", "-static", f"-fuse-ld={linker}",
                                "-Wl,-e,main,-Ttext=0,--build-id=none")
        answers, _ = ask_footfall(footfall, program, text_addresses(program))
        source = (SOURCES / "inlines.c").read_text().splitlines()
        lines = {source[line - 1] for frames in answers.values() for _, file, line in frames
                 if file.endswith("inlines.c")}
        assert CHAIN in chains(answers)
        assert answers[0][-1][2] > 0
        assert not [line for line in lines if "rounds * 3" in line or "dropped" in line]


def test_sections_compressed_with_zstd(footfall, program, original):
    run(["objcopy", "--compress-debug-sections=zstd", program])
    assert "ZSTD" in run(["readelf", "-t", program]).stdout
    assert CHAIN in check_against_llvm(footfall, program, reference=original)


@pytest.mark.parametrize("place", [".build-id", "any/where/at all.dbg"])
def test_debug_file_by_build_id(footfall, folder, program, original, place):
    store = folder / "store"
    split_debug(program, symbolizers.debug_file(program, store) if place == ".build-id"
                else store / place)
    assert CHAIN in check_against_llvm(footfall, program, "--symbols", store, reference=original)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_debug_link(footfall, folder, build_id):
    program = build_inlines(folder, f"-Wl,--build-id={build_id}")
    original = Path(shutil.copy(program, folder / "original"))
    debug = folder / ".debug" / "inlines.dbg"
    split_debug(program, debug)
    run(["objcopy", f"--add-gnu-debuglink={debug}", program])
    assert CHAIN in check_against_llvm(footfall, program, reference=original)

    split_debug(build_inlines(folder, f"-Wl,--build-id={build_id}", "-O1", name="rebuilt"), debug)
    answers, said = ask_footfall(footfall, program, text_addresses(program))
    assert chains(answers) == {("",)}
    assert said.count("from another build") == 1


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("version", [4, 5])
def test_split_dwarf(footfall, folder, compiler, version):
    whole = build_inlines(folder, f"-gdwarf-{version}", compiler=compiler, name="whole")
    program = build_inlines(folder, f"-gdwarf-{version}", "-gsplit-dwarf", compiler=compiler)
    pieces = list(folder.glob("*.dwo"))
    assert len(pieces) == 2
    assert CHAIN in check_against_llvm(footfall, program, reference=whole)

    (folder / "store").mkdir()
    pieces = [piece.rename(folder / "store" / piece.name) for piece in pieces]
    assert CHAIN in check_against_llvm(footfall, program, "--symbols", "store", reference=whole)
    answers, said = ask_footfall(footfall, program, text_addresses(program))
    assert ("outer",) in chains(answers) and CHAIN not in chains(answers)
    assert said.count("is missing") == 1

    if (compiler, version) != ("gcc", 5):  # which neither dwp nor llvm-dwp 14 can pack
        run(["llvm-dwp", *pieces, "-o", "inlines.dwp"], cwd=folder, timeout=20)
        assert CHAIN in check_against_llvm(footfall, program, reference=whole)


@pytest.mark.parametrize("flags", [[], ["--dwarf-5"]], ids=["gnu", "standard"])
def test_dwz(footfall, folder, program, original, flags):
    twin = shutil.copy(program, folder / "twin")
    run(["dwz", *flags, "-m", "common.debug", "-r", program, twin], cwd=folder)
    assert CHAIN in check_against_llvm(footfall, program, reference=original)

    (folder / "common.debug").unlink()
    answers, said = ask_footfall(footfall, program, text_addresses(program))
    assert ("outer",) in chains(answers) and CHAIN not in chains(answers)
    assert said.count("dwz file") == 1


def test_mini_debug_info(footfall, folder, program):
    outer, = symbolizers.symbol_ranges(program)["outer"]
    split_debug(program, folder / "mini")
    run(["strip", "--strip-debug", folder / "mini"])
    run(["xz", folder / "mini"])
    assert chains(ask_footfall(footfall, program, outer)[0]) == {("",)}
    run(["objcopy", f"--add-section=.gnu_debugdata={folder}/mini.xz", program])
    assert chains(ask_footfall(footfall, program, outer)[0]) == {("outer",)}


@pytest.mark.parametrize("flags", [[], pytest.param(["-buildmode=pie"], marks=pytest.mark.slow)],
                         ids=["fixed", "pie"])
def test_stripped_go_agrees_with_its_own_dwarf(footfall, folder, public_folder, flags):
    run(["go", "build", *flags, "-o", "whole", SOURCES / "inlines.go"], cwd=folder,
        env={"GOCACHE": str(public_folder / "go-cache"), "HOME": str(folder)})
    run(["objcopy", "--strip-all", "whole", "stripped"], cwd=folder)
    outer, = symbolizers.symbol_ranges(folder / "whole")["main.outer"]
    answers, _ = ask_footfall(footfall, folder / "stripped", outer)
    assert ("main.innermost", "main.middle", "main.outer") in chains(answers)
    assert answers == ask_footfall(footfall, folder / "whole", outer)[0]
    assert answers == ask_llvm(folder / "whole", outer)


@pytest.mark.parametrize("flags", [[], ["-Wl,--no-eh-frame-hdr"], ["-m32"]], ids=str)
def test_each_stripped_function_has_one_name(footfall, folder, flags):
    program = build_inlines(folder, *flags)
    functions = symbolizers.symbol_ranges(program)
    run(["strip", program])
    for name in ("outer", "dropped", "main"):
        extent, = functions[name]
        rows = footfall("symbolize", "--image", program, "--addresses", "-",
                        input="\n".join(map(hex, extent))).stdout.splitlines()
        assert {row.split("\t")[1] for row in rows} == {f"inlines+{extent.start:#x}"}


def test_a_stripped_library_goes_by_its_soname(footfall, folder):
    library = build_inlines(folder, "-shared", "-fPIC", "-Wl,-soname=libin.so.5",
                            name="libin.so.5.4.1")
    extent, = symbolizers.symbol_ranges(library)["outer"]
    run(["strip", library])
    assert f"\tlibin.so.5+{extent.start:#x}\t" in footfall(
        "symbolize", "--image", library, "--addresses", "-", input=hex(extent[-1])).stdout


def test_exported_names_without_section_headers(footfall, folder):
    program = build_inlines(folder, "-shared", "-fPIC")
    extent, = symbolizers.symbol_ranges(program)["other_unit"]
    run(["llvm-objcopy", "--strip-sections", program])
    assert chains(ask_footfall(footfall, program, extent)[0]) == {("other_unit",)}


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ["-fuse-ld=bfd"]),
    ("gcc", ["-fcf-protection", "-Wl,-z,ibtplt"]),
    ("gcc", ["-m32"]),
    ("gcc", ["-fuse-ld=gold"]),
    ("gcc", ["-fuse-ld=mold"]),
    *(("clang", [f"--target={target}", "-fuse-ld=lld"])
      for target in ("x86_64-linux-gnu", "aarch64-linux-gnu", "armv7a-linux-gnueabihf")),
], ids=lambda value: value if isinstance(value, str) else value[0])
def test_plt_stubs(footfall, compiled, compiler, flags):
    library = compiled("names/calls_out.c", "-O1", "-shared", "-fPIC", "-nostdlib", *flags,
                       compiler=compiler)
    code = run(["llvm-objdump", "-d", "--disassemble-symbols=calls_out", library]).stdout
    targets = [int(target, 16) for target in re.findall(r"\t(?:call.?|bl)\t0x(\w+)", code)][-2:]
    answers, _ = ask_footfall(footfall, library, targets)
    assert [answers[target][0][0] for target in targets] == ["first_import@plt",
                                                             "second_import@plt"]


def test_relocated_image(footfall, program):
    outer, = symbolizers.symbol_ranges(program)["outer"]
    answers, _ = ask_footfall(footfall, f"{program}@0x70000000", [0x70000000 + outer.start])
    assert answers[0x70000000 + outer.start][-1][0] == "outer"


def test_damaged_files_never_crash(footfall, folder, program):
    whole, addresses, chance = program.read_bytes(), text_addresses(program), random.Random(1)
    listed = "\n".join(map(hex, addresses))
    statuses = set()
    for _ in range(60):
        damaged = bytearray(whole[:chance.choice([len(whole)] * 4 + [chance.randrange(20000)])])
        for _ in range(40):
            damaged[chance.randrange(len(damaged))] = chance.choice([0, 255, chance.randrange(256)])
        (folder / "damaged").write_bytes(damaged)
        statuses.add(footfall("symbolize", "--image", "damaged", "--addresses", "-", input=listed,
                              status=None).returncode)
    assert statuses <= {0, 1} and 0 in statuses


@pytest.mark.parametrize("arguments, listed, status, message", [
    (["--image", "/dev/null"], "1", 1, "cannot open /dev/null"),
    (["--image", __file__], "1", 1, "not an ELF file"),
    (["--image", "/bin/sh@lots"], "1", 2, "not an address"),
    (["--image", "/bin/sh"], "1\nmain\n", 1, "line 2: expected an address"),
    (["--image", "/bin/sh", "--symbols", "nowhere"], "1", 1, "cannot read nowhere"),
    ([], "1", 2, "takes one --image"),
])
def test_wrong_input(footfall, arguments, listed, status, message):
    result = footfall("symbolize", "--addresses", "-", *arguments, input=listed, status=status)
    assert message in result.stderr
