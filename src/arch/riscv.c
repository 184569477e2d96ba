/* RISC-V, 32 and 64 bits. By the manual's hints, a jump that links in ra or t0 is a call, and one
 * through either of them that does not link is a return. */
#include "arch/encoding.h"

#include "base/cursor.h"
#include <elf.h>

enum {
    OPCODE_LOAD = 0x03,
    OPCODE_STORE = 0x23,
    OPCODE_BRANCH = 0x63,
    OPCODE_JALR = 0x67,
    OPCODE_JAL = 0x6f
};

enum {
    ECALL = 0x00000073,
    EBREAK = 0x00100073,
    SRET = 0x10200073,
    WFI = 0x10500073,
    MRET = 0x30200073,
    DRET = 0x7b200073,
    COMPRESSED_EBREAK = 0x9002,
};

#define UNIMP UINT32_C(0xc0001073) /* writes a register that is read-only */

static bool is_link(uint32_t number)
{
    return number == 1 || number == 5;
}

static void set_register_jump(struct instruction *instruction, uint32_t link, uint32_t through)
{
    if (is_link(link))
        instruction_set_indirect(instruction, INSTRUCTION_CALL);
    else if (is_link(through))
        instruction->kind = INSTRUCTION_RETURN;
    else
        instruction_set_indirect(instruction, INSTRUCTION_JUMP);
}

static void decode_compressed(uint32_t half, uint64_t address, bool is_32_bit,
                              struct instruction *instruction)
{
    uint32_t form = half & 0xe003;
    instruction->accesses = !bits_of(half, 0, 0) && bits_of(half, 14, 13);
    if (form == 0xa001 || (form == 0x2001 && is_32_bit)) { /* c.j, c.jal */
        uint32_t offset = bits_of(half, 12, 12) << 11 | bits_of(half, 8, 8) << 10 |
                          bits_of(half, 10, 9) << 8 | bits_of(half, 6, 6) << 7 |
                          bits_of(half, 7, 7) << 6 | bits_of(half, 2, 2) << 5 |
                          bits_of(half, 11, 11) << 4 | bits_of(half, 5, 3) << 1;
        instruction_set_direct(instruction, form == 0xa001 ? INSTRUCTION_JUMP : INSTRUCTION_CALL,
                               address + sign_extended(offset, 12));
    } else if (form == 0xc001 || form == 0xe001) { /* c.beqz, c.bnez */
        uint32_t offset = bits_of(half, 12, 12) << 8 | bits_of(half, 6, 5) << 6 |
                          bits_of(half, 2, 2) << 5 | bits_of(half, 11, 10) << 3 |
                          bits_of(half, 4, 3) << 1;
        instruction_set_direct(instruction, INSTRUCTION_JUMP, address + sign_extended(offset, 9));
        instruction->conditional = true;
    } else if (half == COMPRESSED_EBREAK || !half) {
        instruction->kind = INSTRUCTION_TRAP;
        instruction->undefined = !half;
    } else if ((half & 0xe07f) == 0x8002 && bits_of(half, 11, 7)) { /* c.jr, c.jalr */
        set_register_jump(instruction, bits_of(half, 12, 12), bits_of(half, 11, 7));
    }
}

static void decode_word(uint32_t word, uint64_t address, struct instruction *instruction)
{
    uint32_t opcode = bits_of(word, 6, 0);
    uint32_t link = bits_of(word, 11, 7);
    instruction->accesses = opcode == OPCODE_LOAD || opcode == OPCODE_STORE;
    if (opcode == OPCODE_JAL) {
        uint32_t offset = bits_of(word, 31, 31) << 20 | bits_of(word, 19, 12) << 12 |
                          bits_of(word, 20, 20) << 11 | bits_of(word, 30, 21) << 1;
        instruction_set_direct(instruction, is_link(link) ? INSTRUCTION_CALL : INSTRUCTION_JUMP,
                               address + sign_extended(offset, 21));
    } else if (opcode == OPCODE_BRANCH) {
        uint32_t offset = bits_of(word, 31, 31) << 12 | bits_of(word, 7, 7) << 11 |
                          bits_of(word, 30, 25) << 5 | bits_of(word, 11, 8) << 1;
        instruction_set_direct(instruction, INSTRUCTION_JUMP, address + sign_extended(offset, 13));
        instruction->conditional = true;
    } else if (opcode == OPCODE_JALR) {
        set_register_jump(instruction, link, bits_of(word, 19, 15));
    } else if (word == ECALL) {
        instruction->kind = INSTRUCTION_SYSTEM_CALL;
    } else if (word == MRET || word == SRET || word == DRET) {
        instruction->kind = INSTRUCTION_EXCEPTION_RETURN;
    } else if (word == EBREAK || word == WFI || word == UNIMP) {
        instruction->kind = INSTRUCTION_TRAP;
        instruction->undefined = word == UNIMP;
    }
}

static bool decode(const uint8_t *bytes, size_t size, uint64_t address, bool is_32_bit,
                   struct instruction *instruction)
{
    struct cursor cursor = cursor_over(bytes, size);
    uint32_t low = cursor_u16(&cursor);
    bool compressed = bits_of(low, 1, 0) != 3;
    *instruction = (struct instruction){.length = compressed ? 2 : 4};
    if (compressed)
        decode_compressed(low, address, is_32_bit, instruction);
    else
        decode_word((uint32_t)cursor_u16(&cursor) << 16 | low, address, instruction);
    if (is_32_bit)
        instruction->target = (uint32_t)instruction->target;
    bool is_longer = bits_of(low, 4, 0) == 0x1f; /* reserved for lengths that nothing has yet */
    return !cursor.failed && !is_longer;
}

static bool decode_32(const uint8_t *bytes, size_t size, uint64_t address,
                      struct instruction *instruction)
{
    return decode(bytes, size, address, true, instruction);
}

static bool decode_64(const uint8_t *bytes, size_t size, uint64_t address,
                      struct instruction *instruction)
{
    return decode(bytes, size, address, false, instruction);
}

#define RISCV_REGISTERS \
    .elf_machine = EM_RISCV, .stack_pointer = 2, .frame_pointer = 8, .link_register = 1, \
    .register_names = {"zero", "ra", "sp", "gp", "tp",  "t0",  "t1", "t2", "fp", "s1", "a0", \
                       "a1",   "a2", "a3", "a4", "a5",  "a6",  "a7", "s2", "s3", "s4", "s5", \
                       "s6",   "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6"}

const struct arch arch_riscv32 = {
    .isa = ISA_RISCV32,
    .name = "RISC-V 32",
    .word_size = 4,
    RISCV_REGISTERS,
    .decode = decode_32,
};

const struct arch arch_riscv64 = {
    .isa = ISA_RISCV64,
    .name = "RISC-V 64",
    .word_size = 8,
    RISCV_REGISTERS,
    .decode = decode_64,
};
