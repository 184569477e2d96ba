/* x86 in its 64-bit, 32-bit and 16-bit modes, decoded by Zydis. */
#include "arch/encoding.h"

#include <Zydis/Zydis.h>
#include <elf.h>

static bool is_conditional_jump(const ZydisDecodedInstruction *decoded)
{
    /* Zydis files the transaction instructions here too; only an abort makes them branch. */
    return decoded->meta.category == ZYDIS_CATEGORY_COND_BR &&
           decoded->mnemonic != ZYDIS_MNEMONIC_XBEGIN && decoded->mnemonic != ZYDIS_MNEMONIC_XEND;
}

static enum instruction_kind kind_of(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return INSTRUCTION_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return INSTRUCTION_CALL;
    case ZYDIS_MNEMONIC_RET:
        return INSTRUCTION_RETURN;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_INT:
        return INSTRUCTION_SYSTEM_CALL;
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_SYSEXIT:
    case ZYDIS_MNEMONIC_RSM:
        return INSTRUCTION_EXCEPTION_RETURN;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_INTO:
    case ZYDIS_MNEMONIC_HLT:
        return INSTRUCTION_TRAP;
    default:
        return is_conditional_jump(decoded) ? INSTRUCTION_JUMP : INSTRUCTION_PLAIN;
    }
}

static bool repeats(const ZydisDecodedInstruction *decoded)
{
    return decoded->attributes &
               (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE) &&
           (decoded->meta.category == ZYDIS_CATEGORY_STRINGOP ||
            decoded->meta.category == ZYDIS_CATEGORY_IOSTRINGOP);
}

static bool loads_or_stores(const ZydisDecodedInstruction *decoded)
{
    ZydisInstructionCategory category = decoded->meta.category;
    bool names_memory = decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM && decoded->raw.modrm.mod != 3;
    if (decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
        return false;
    if (category == ZYDIS_CATEGORY_PUSH || category == ZYDIS_CATEGORY_POP)
        return true;
    /* Moves of control and debug registers ignore the field that would name memory. */
    return names_memory && !(decoded->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) &&
           (category == ZYDIS_CATEGORY_DATAXFER || category == ZYDIS_CATEGORY_BINARY ||
            category == ZYDIS_CATEGORY_LOGICAL);
}

static bool decode(ZydisMachineMode mode, ZydisStackWidth stack_width, const uint8_t *bytes,
                   size_t size, uint64_t address, struct instruction *instruction)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecoderInit(&decoder, mode, stack_width);
    if (!size || ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &decoded)))
        return false;
    *instruction = (struct instruction){
        .length = decoded.length,
        .kind = (uint8_t)kind_of(&decoded),
        .conditional = is_conditional_jump(&decoded),
        .repeats = repeats(&decoded),
        .accesses = loads_or_stores(&decoded),
        .undefined = decoded.mnemonic == ZYDIS_MNEMONIC_UD0 ||
                     decoded.mnemonic == ZYDIS_MNEMONIC_UD1 ||
                     decoded.mnemonic == ZYDIS_MNEMONIC_UD2,
    };
    if (instruction->kind != INSTRUCTION_JUMP && instruction->kind != INSTRUCTION_CALL)
        return true;
    /* A far branch names a segment, whose base only the CPU knows. */
    instruction->indirect = !decoded.raw.imm[0].is_relative;
    if (!instruction->indirect) {
        uint64_t target = address + decoded.length + (uint64_t)decoded.raw.imm[0].value.s;
        instruction->target = mode == ZYDIS_MACHINE_MODE_LONG_64 ? target : (uint32_t)target;
    }
    return true;
}

static bool decode_64(const uint8_t *bytes, size_t size, uint64_t address,
                      struct instruction *instruction)
{
    return decode(ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64, bytes, size, address,
                  instruction);
}

static bool decode_32(const uint8_t *bytes, size_t size, uint64_t address,
                      struct instruction *instruction)
{
    return decode(ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32, bytes, size, address,
                  instruction);
}

static bool decode_16(const uint8_t *bytes, size_t size, uint64_t address,
                      struct instruction *instruction)
{
    if (!decode(ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16, bytes, size, address,
                instruction))
        return false;
    /* Targets wrap within a segment, and an address does not say where its segment begins. */
    if (instruction->kind == INSTRUCTION_JUMP || instruction->kind == INSTRUCTION_CALL) {
        instruction->indirect = true;
        instruction->target = 0;
    }
    return true;
}

const struct arch arch_x86_64 = {
    .isa = ISA_X86_64,
    .name = "x86-64",
    .elf_machine = EM_X86_64,
    .word_size = 8,
    .stack_pointer = 7,
    .frame_pointer = 6,
    .link_register = ARCH_NO_REGISTER,
    .register_names = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10",
                       "r11", "r12", "r13", "r14", "r15"},
    .decode = decode_64,
};

#define I386_REGISTERS \
    .elf_machine = EM_386, .word_size = 4, .stack_pointer = 4, .frame_pointer = 5, \
    .link_register = ARCH_NO_REGISTER, \
    .register_names = {"eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi"}

const struct arch arch_i386 = {
    .isa = ISA_I386,
    .name = "i386",
    I386_REGISTERS,
    .decode = decode_32,
};

const struct arch arch_i8086 = {
    .isa = ISA_I8086,
    .name = "i8086",
    I386_REGISTERS,
    .decode = decode_16,
};
