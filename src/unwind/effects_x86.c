#include "unwind/effects.h"

#include <Zydis/Zydis.h>
#include <string.h>

/* ZYDIS_REGISTER_RAX and those after it, which are in the order of the encoding. */
static const uint8_t dwarf_numbers_64[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};

static unsigned enclosing_number(const struct arch *arch, ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return ARCH_NO_REGISTER;
    unsigned encoded = whole - ZYDIS_REGISTER_RAX;
    return arch->word_size == 8 ? dwarf_numbers_64[encoded] : encoded;
}

/* The operand's number, if it is all of a general register. */
static unsigned whole_register(const struct arch *arch, const ZydisDecodedOperand *operand)
{
    bool whole =
        operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size == 8 * arch->word_size;
    return whole ? enclosing_number(arch, operand->reg.value) : ARCH_NO_REGISTER;
}

/* The operand's base, if it is memory at a register and a displacement. */
static unsigned plain_base(const struct arch *arch, const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE ||
        operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS)
        return ARCH_NO_REGISTER;
    return enclosing_number(arch, operand->mem.base);
}

static void add_push(const struct arch *arch, struct effects *effects, unsigned number)
{
    effects_add(effects, EFFECT_STORE, number, arch->stack_pointer, -arch->word_size);
    effects_add(effects, EFFECT_SET, arch->stack_pointer, arch->stack_pointer, -arch->word_size);
}

static void add_pop(const struct arch *arch, struct effects *effects, unsigned number)
{
    effects_add(effects, EFFECT_SET, arch->stack_pointer, arch->stack_pointer, arch->word_size);
    effects_add(effects, EFFECT_LOAD, number, arch->stack_pointer, -arch->word_size);
}

static bool describe_move(const struct arch *arch, const ZydisDecodedOperand *operands,
                          struct effects *effects)
{
    unsigned to = whole_register(arch, &operands[0]), from = whole_register(arch, &operands[1]);
    if (operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY)
        effects_add(effects, EFFECT_STORE, from, plain_base(arch, &operands[0]),
                    operands[0].mem.disp.value);
    else if (to == ARCH_NO_REGISTER)
        return false;
    else if (operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY)
        effects_add(effects, EFFECT_LOAD, to, plain_base(arch, &operands[1]),
                    operands[1].mem.disp.value);
    else
        effects_add(effects, EFFECT_SET, to, from, 0);
    return true;
}

/* False for an instruction that does nothing but clobber the registers that it writes. */
static bool describe_known(const struct arch *arch, ZydisMnemonic mnemonic,
                           const ZydisDecodedOperand *operands, struct effects *effects)
{
    unsigned first = whole_register(arch, &operands[0]);
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFD:
    case ZYDIS_MNEMONIC_PUSHFQ:
        add_push(arch, effects, mnemonic == ZYDIS_MNEMONIC_PUSH ? first : ARCH_NO_REGISTER);
        return true;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFD:
    case ZYDIS_MNEMONIC_POPFQ:
        add_pop(arch, effects, mnemonic == ZYDIS_MNEMONIC_POP ? first : ARCH_NO_REGISTER);
        return true;
    case ZYDIS_MNEMONIC_PUSHAD: /* eax first, in the order of their numbers */
        for (unsigned number = 0; number < 8; number++)
            add_push(arch, effects, number);
        return true;
    case ZYDIS_MNEMONIC_POPAD:
        for (unsigned number = 8; number--;)
            add_pop(arch, effects, number == arch->stack_pointer ? ARCH_NO_REGISTER : number);
        return true;
    case ZYDIS_MNEMONIC_LEAVE:
        effects_add(effects, EFFECT_SET, arch->stack_pointer, arch->frame_pointer, 0);
        add_pop(arch, effects, arch->frame_pointer);
        return true;
    case ZYDIS_MNEMONIC_MOV:
        return describe_move(arch, operands, effects);
    case ZYDIS_MNEMONIC_LEA:
        effects_add(effects, EFFECT_SET, first, plain_base(arch, &operands[1]),
                    operands[1].mem.disp.value);
        return first != ARCH_NO_REGISTER;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        if (first == ARCH_NO_REGISTER || operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return false;
        int64_t amount = (int32_t)operands[1].imm.value.s;
        effects_add(effects, EFFECT_SET, first, first,
                    mnemonic == ZYDIS_MNEMONIC_ADD ? amount : -amount);
        return true;
    default:
        return false;
    }
}

/* jmp *slot(%rip), and in 32-bit code jmp *slot or jmp *slot(%ebx) */
static bool jumps_through_slot(const ZydisDecodedOperand *target)
{
    return target->type == ZYDIS_OPERAND_TYPE_MEMORY && target->mem.index == ZYDIS_REGISTER_NONE &&
           (target->mem.base == ZYDIS_REGISTER_RIP || target->mem.base == ZYDIS_REGISTER_NONE ||
            target->mem.base == ZYDIS_REGISTER_EBX);
}

static void describe(const struct arch *arch, const uint8_t *bytes, struct effects *effects)
{
    bool wide = arch->word_size == 8;
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder,
                     wide ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
                     wide ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, effects->instruction.length, &decoded,
                                           operands)))
        return;
    effects->is_padding = decoded.mnemonic == ZYDIS_MNEMONIC_NOP;
    effects->is_tail_call = decoded.mnemonic == ZYDIS_MNEMONIC_JMP && jumps_through_slot(operands);
    if (decoded.mnemonic == ZYDIS_MNEMONIC_CALL && decoded.raw.imm[0].is_relative &&
        !decoded.raw.imm[0].value.u) { /* a call of the next instruction, to get at the pc */
        effects->instruction.kind = INSTRUCTION_PLAIN;
        add_push(arch, effects, ARCH_NO_REGISTER);
        return;
    }
    if (decoded.mnemonic == ZYDIS_MNEMONIC_CALL &&
        whole_register(arch, operands) != ARCH_NO_REGISTER)
        effects->called_through = UINT64_C(1) << whole_register(arch, operands);
    if (decoded.mnemonic == ZYDIS_MNEMONIC_CALL || decoded.mnemonic == ZYDIS_MNEMONIC_RET ||
        describe_known(arch, decoded.mnemonic, operands, effects))
        return;
    for (const ZydisDecodedOperand *operand = operands; operand < operands + decoded.operand_count;
         operand++)
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            effects_add(effects, EFFECT_CLOBBER, enclosing_number(arch, operand->reg.value), 0, 0);
}

static bool starts_with(const uint8_t *bytes, size_t size, const uint8_t *stub, size_t stub_size)
{
    return size >= stub_size && !memcmp(bytes, stub, stub_size);
}

static bool signal_rule(const struct arch *arch, const uint8_t *bytes, size_t size,
                        struct frame_rule *rule)
{
    /* mov $SYS_rt_sigreturn, %rax (or %eax); syscall */
    static const uint8_t long_stub[] = {0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05};
    static const uint8_t short_stub[] = {0xb8, 15, 0, 0, 0, 0x0f, 0x05};
    /* The stack pointer is at a ucontext_t, whose gregs hold these and then rsp and rip. */
    static const uint8_t saved[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2};
    enum {
        GREGS_OFFSET = 40
    };

    if (arch->isa != ISA_X86_64 || !(starts_with(bytes, size, long_stub, sizeof(long_stub)) ||
                                     starts_with(bytes, size, short_stub, sizeof(short_stub))))
        return false;
    int64_t offset = GREGS_OFFSET;
    for (size_t i = 0; i < COUNT_OF(saved); i++, offset += 8)
        rule_change(rule, saved[i], term_of(TERM_STORED, arch->stack_pointer, offset));
    rule->cfa = term_of(TERM_STORED, arch->stack_pointer, offset);
    rule->pc = term_of(TERM_STORED, arch->stack_pointer, offset + 8);
    return true;
}

const struct code_reader x86_code_reader = {describe, signal_rule};
