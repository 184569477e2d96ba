#include "arch/disassembly.h"

#include "base/memory.h"
#include "base/subprocess.h"
#include "base/text.h"
#include <Zydis/Zydis.h>
#include <inttypes.h>
#include <string.h>

enum {
    MNEMONIC_WIDTH = 6
};

static bool is_x86(enum isa isa)
{
    return isa == ISA_X86_64 || isa == ISA_I386;
}

struct instruction code_run_decode(const struct code_run *run, size_t offset)
{
    const struct arch *arch = run->isa < ISA_COUNT ? arch_of_isa(run->isa) : NULL;
    size_t rest = run->size - offset;
    struct instruction instruction = {0};
    if (arch && arch->decode(run->bytes + offset, rest, run->address + offset, &instruction))
        return instruction;
    size_t shortest = run->isa == ISA_AARCH64 || run->isa == ISA_ARM ? 4 : 2 - is_x86(run->isa);
    return (struct instruction){.length = (uint8_t)MIN(shortest, rest)};
}

/* With the operands in a column, as objdump has them. */
static char *align_operands(const char *text)
{
    int length = (int)strcspn(text, " \t");
    const char *operands = text + length + strspn(text + length, " \t");
    char *aligned = *operands ? string_format("%-*.*s %s", MNEMONIC_WIDTH, length, text, operands)
                              : memory_copy(text, (size_t)length);
    for (char *tab = aligned; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    return aligned;
}

/* Zydis gives some conditions their other names, and a long nop an operand that it lacks. */
static char *respell_x86(const char *text)
{
    static const char *const stems[] = {"j", "set", "cmov"};
    static const char *const conditions[][2] = {{"z ", "e"},   {"nz ", "ne"}, {"nle ", "g"},
                                                {"nl ", "ge"}, {"nbe ", "a"}, {"nb ", "ae"}};
    if (text_starts_with(text, "nop %") && strstr(text, ", "))
        return string_format("nop%s", strstr(text, ", ") + 1);
    for (size_t i = 0; i < COUNT_OF(stems); i++) {
        const char *rest = text_starts_with(text, stems[i]) ? text + strlen(stems[i]) : "";
        for (size_t j = 0; j < COUNT_OF(conditions); j++)
            if (text_starts_with(rest, conditions[j][0]))
                return string_format("%s%s %s", stems[i], conditions[j][1],
                                     rest + strlen(conditions[j][0]));
    }
    return string_copy(text);
}

static void formatter_init(ZydisFormatter *formatter)
{
    static const ZydisFormatterProperty unpadded[] = {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                                                      ZYDIS_FORMATTER_PROP_DISP_PADDING,
                                                      ZYDIS_FORMATTER_PROP_IMM_PADDING};
    ZydisFormatterInit(formatter, ZYDIS_FORMATTER_STYLE_ATT);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE);
    for (size_t i = 0; i < COUNT_OF(unpadded); i++)
        ZydisFormatterSetProperty(formatter, unpadded[i], ZYDIS_PADDING_DISABLED);
}

static void describe_x86(const struct code_run *run, struct disassembled *lines, size_t count)
{
    bool wide = run->isa == ISA_X86_64;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, wide ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     wide ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    ZydisFormatter formatter;
    formatter_init(&formatter);
    for (struct disassembled *line = lines; count; count--, line++) {
        ZydisDecodedInstruction decoded;
        ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
        char text[256];
        if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder,
                                               run->bytes + (line->address - run->address),
                                               line->instruction.length, &decoded, operands)) ||
            ZYAN_FAILED(ZydisFormatterFormatInstruction(&formatter, &decoded, operands,
                                                        decoded.operand_count_visible, text,
                                                        sizeof(text), line->address, NULL)))
            continue;
        AUTO_FREE char *usual = respell_x86(text);
        line->text = align_operands(usual);
        for (size_t i = 0; i < decoded.operand_count_visible; i++)
            if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
                operands[i].mem.base == ZYDIS_REGISTER_RIP)
                line->refers_to =
                    line->address + decoded.length + (uint64_t)operands[i].mem.disp.value;
    }
}

static const struct {
    const char *machine, *options;
    const char *programs[4]; /* the first that knows the machine is used */
} objdumps[ISA_COUNT] = {
    [ISA_AARCH64] = {"aarch64", "aliases", {"objdump", "aarch64-linux-gnu-objdump"}},
    [ISA_ARM] = {"arm", "reg-names-std", {"objdump", "arm-none-eabi-objdump"}},
    [ISA_THUMB] = {"arm", "force-thumb", {"objdump", "arm-none-eabi-objdump"}},
    [ISA_RISCV32] = {"riscv:rv32",
                     "priv-spec=1.11",
                     {"objdump", "riscv64-linux-gnu-objdump", "riscv64-unknown-elf-objdump"}},
    [ISA_RISCV64] = {"riscv:rv64",
                     "priv-spec=1.11",
                     {"objdump", "riscv64-linux-gnu-objdump", "riscv64-unknown-elf-objdump"}},
};

static bool run_objdump(const char *program, const struct code_run *run, struct buffer *listing)
{
    AUTO_FREE char *origin = string_format("--adjust-vma=0x%" PRIx64, run->address);
    const char *arguments[] = {program,
                               "-Dz",
                               "-bbinary",
                               "-m",
                               objdumps[run->isa].machine,
                               "-M",
                               objdumps[run->isa].options,
                               run->big_endian ? "-EB" : "-EL",
                               "--no-show-raw-insn",
                               origin,
                               "/dev/stdin",
                               NULL};
    return subprocess_filter(arguments, run->bytes, run->size, listing);
}

/* Its lines are "ADDRESS:<tab>TEXT", by rising address. */
static void take_listing(char *listing, struct disassembled *lines, size_t count)
{
    size_t next = 0;
    for (char *row; (row = strsep(&listing, "\n"));) {
        char *end;
        uint64_t address = strtoull(row, &end, 16);
        if (end == row || end[0] != ':' || end[1] != '\t')
            continue;
        while (next < count && lines[next].address < address)
            next++;
        if (next < count && lines[next].address == address)
            lines[next++].text = align_operands(end + 2);
    }
}

static struct error *describe_by_objdump(const struct code_run *run, struct disassembled *lines,
                                         size_t count)
{
    if (run->isa >= ISA_COUNT || !objdumps[run->isa].machine)
        return error_create("the code is for a CPU that footfall does not know");
    for (const char *const *program = objdumps[run->isa].programs; *program; program++) {
        AUTO(buffer_deinit) struct buffer listing = {0};
        if (run_objdump(*program, run, &listing)) {
            take_listing(buffer_string(&listing), lines, count);
            return NULL;
        }
    }
    return error_create("no objdump knows %s, so instructions are shown as bytes; install "
                        "binutils-multiarch",
                        arch_of_isa(run->isa)->name);
}

struct error *disassemble(const struct code_run *run, disassembly *instructions)
{
    size_t first = instructions->count;
    for (size_t offset = 0; offset < run->size;)
        offset += vector_push(instructions, (struct disassembled){run->address + offset,
                                                                  code_run_decode(run, offset)})
                      ->instruction.length;
    size_t count = instructions->count - first;
    if (!count)
        return NULL;
    struct disassembled *lines = &instructions->items[first];
    struct error *error = NULL;
    if (is_x86(run->isa))
        describe_x86(run, lines, count);
    else
        error = describe_by_objdump(run, lines, count);
    for (struct disassembled *line = lines; count; count--, line++) {
        struct buffer text = {0};
        for (size_t i = 0; !line->text && i < line->instruction.length; i++)
            buffer_printf(&text, "%s0x%02x", i ? ", " : ".byte  ",
                          run->bytes[line->address - run->address + i]);
        if (!line->text)
            line->text = buffer_take_string(&text);
    }
    return error;
}

void disassembly_deinit(disassembly *instructions)
{
    vector_for_each(line, instructions)
        free(line->text);
    vector_deinit(instructions);
}
