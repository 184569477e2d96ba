"""The decoders in src/arch, against objdump on seeded random instructions."""

import random
import re

import pytest

from support.running import ROOT, run

SOURCES = [ROOT / "src" / "arch" / f"{name}.c"
           for name in ("arch", "x86", "aarch64", "arm", "riscv")]
CONDITION = "(?P<condition>eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"
TARGET = "0x(?P<target>[0-9a-f]+)"
# What always reaches memory: no prefetch, store that may fail, or store of tags alone.
ACCESS = r"(?!st(r|l)?e?x|stz?2?g)(ld|st|swp|push|pop|(c\.)?f?[ls][bhwd]u?(sp)? )"
ARM = [
    ("jump", f"b{CONDITION}(\\.[nw])? {TARGET}"),
    ("jump", f"(?P<condition>cbn?z) \\w+, {TARGET}"),
    ("call", f"bl(x|xns)?{CONDITION} ({TARGET}|\\w+)"),
    ("leave", f"((?!tst|teq|cm|mrs|mls|mul|mla|[su]m)[a-z]{{3}}s{CONDITION}(\\.w)? pc, .*"
              r"|ldm.*pc\}\^|rfe.*|eret.*)"),
    ("return", f"(bx(j|ns)?{CONDITION} lr|(pop|ldm[a-z]{{0,4}}(\\.w)? sp|ldm[a-z]* fp).*pc\\}}"
               r"|ldr[a-z]{0,3}(\.w)? pc, \[sp.*|mov\w* pc, lr)"),
    ("jump", r"(bxj?\w* \w+|tb[bh] .*|ldm.*pc\}|ldrt?(eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"
             r"(\.w)? pc, .*|(and|eor|sub|rsb|add|adc|sbc|rsc|orr|mov|bic|mvn|ls[lr]|asr|ror)"
             r"([a-z]{2})? pc, .*)"),
    ("system", r"(svc|hvc|smc).*"),
    ("trap", r"(udf|bkpt|hlt|wfi).*"),
]
AARCH64 = [
    ("jump", f"(b|(?P<condition>bc?\\.(?!al|nv)\\w+|[ct]bn?z)|bc?\\.\\w+) (.*, )?{TARGET}"),
    ("jump", r"br(a[ab]z?)? .*"),
    ("call", f"(bl {TARGET}|blr.*)"),
    ("return", "ret.*"),
    ("leave", "(eret|drps).*"),
    ("system", "(svc|hvc|smc) .*"),
    ("trap", "(brk |hlt|dcps|udf|wfi|tcancel).*"),
]
RISCV = [
    ("jump", f"(?P<condition>(c\\.)?b(eq|ne|lt|ge)[uz]?) .*,{TARGET}"),
    ("call", f"(jal (ra|t0),|c\\.jal ){TARGET}"),
    ("jump", f"(jal \\w+,|c\\.j ){TARGET}"),
    ("call", r"(jalr (ra|t0),|c\.jalr ).*"),
    ("return", r"(jalr .*\((ra|t0)\)|c\.jr (ra|t0))"),
    ("jump", r"(jalr|c\.jr) .*"),
    ("leave", "[msd]ret"),
    ("system", "ecall"),
    ("trap", r"(c\.)?(ebreak|unimp|wfi)"),
]


def words(generator, *seeds):
    """Random words, and words near some that chance would never find."""
    for _ in range(6000):
        yield generator.getrandbits(32)
    for seed, free_bits in seeds:
        for _ in range(20):
            yield seed ^ generator.getrandbits(32) & free_bits


def arm_code(generator):
    return [word.to_bytes(4, "little") for word in words(
        generator, (0xe12fff1e, 0), (0x012fff10, 0x7000002f), (0xe8bd8000, 0xfff), (0xe49df004, 0),
        (0xe1a0f00e, 0), (0xe25ef004, 0), (0xe320f003, 0), (0xe160006e, 0), (0xe7f000f0, 0xfff0f))]


def thumb_code(generator):
    code = []
    for word in words(generator, (0x47000000, 0xf80000), (0xe8bd8000, 0xfff), (0xf85dfb04, 0),
                      (0xe8d0f000, 0xf001f), (0xf3de8f00, 0xff), (0x46870000, 0x780000),
                      *[(0xf0008000, 0x7ff7ffe)] * 30):
        first, second = word >> 16, word & 0xffff
        is_loop = word & 0xf800d001 == 0xf000c001  # Armv8.1-M's, which objdump leaves out
        computes_pc = word & 0xf8008f00 == 0xf0000f00 or word & 0xfe000f00 == 0xea000f00  # invalid
        if first >> 8 != 0xbf and not is_loop and not computes_pc:
            code.append(first.to_bytes(2, "little")
                        + (second.to_bytes(2, "little") if first >= 0xe800 else b""))
    return code


def aarch64_code(generator):
    return [word.to_bytes(4, "little") for word in words(
        generator, (0xd61f0000, 0x2003e0), (0xd65f03c0, 0), (0xd65f0bff, 0x400), (0xd69f03e0, 0),
        (0xd71f0800, 0x2007ff), (0xd4000001, 0x1fffe2), (0xd4200000, 0x1fffe0), (0xd503207f, 0))]


def riscv_code(generator):
    return [word.to_bytes(4, "little")[:4 if word & 3 == 3 else 2] for word in words(
        generator, (0x8002, 0x1380), (0x67, 0x38380), (0x73, 0x100000), (0x30200073, 0x20000000),
        (0x10500073, 0)) if word & 0x1f != 0x1f]


CPUS = {
    "aarch64": (3, ["-m", "aarch64"], aarch64_code, AARCH64),
    "arm": (4, ["-m", "armv8-a"], arm_code, ARM),
    "thumb": (5, ["-m", "armv8-a", "-M", "force-thumb"], thumb_code, ARM),
    "riscv32": (6, ["-m", "riscv:rv32", "-M", "no-aliases"], riscv_code, RISCV),
    "riscv64": (7, ["-m", "riscv:rv64", "-M", "no-aliases"], riscv_code, RISCV),
}


@pytest.mark.parametrize("cpu", CPUS)
def test_lengths_kinds_and_targets(folder, compiled, cpu):
    isa, options, generate, rules = CPUS[cpu]
    decoder = compiled("remote/decode.c", f"-I{ROOT}/src", *SOURCES, "-lZydis")
    code = b"".join(generate(random.Random(1)))
    (folder / "code").write_bytes(code)
    ours = {line.split()[0]: line.split()[1:]
            for line in run([decoder, isa], input=code, text=False).stdout.decode().splitlines()}
    listing = run(["objdump", "-Dz", "-b", "binary", *options, "--adjust-vma=0x10000000",
                   "--no-show-raw-insn", folder / "code"]).stdout
    theirs = dict(re.findall(r"^ *([0-9a-f]+):\t(.*)", listing, re.MULTILINE))
    assert list(ours) == list(theirs)

    wrong, kinds, accesses = [], set(), 0
    for address, line in theirs.items():
        text = " ".join(re.split(r"\s(?:@|;|//|# )", line)[0].split())
        if not text or re.search(r"UNDEFINED|UNPREDICTABLE|illegal|undefined|^\.", line, re.I):
            continue
        kind, match = next(((kind, match) for kind, rule in rules
                            if (match := re.fullmatch(rule, text))), ("plain", None))
        found = match.groupdict() if match else {}
        kinds.add(kind)
        if ours[address][0] != kind or found.get("target") and ours[address][1:3] != [
                str(int(bool(found.get("condition")))), found["target"].lstrip("0")]:
            wrong.append((text, kind, ours[address]))
        if kind == "plain" and ours[address][3] == "1":
            accesses += 1
            if not re.match(ACCESS, text):
                wrong.append((text, "no access"))
    assert wrong == [] and accesses > 50
    assert len(kinds) == 7
