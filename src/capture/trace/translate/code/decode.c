#include "capture/trace/translate/code/decode.h"

#include <Zydis/Zydis.h>
#include <string.h>

/* What follows an opcode. An opcode without KNOWN is left to Zydis. */
enum shape {
    KNOWN = 1 << 0,
    MODRM = 1 << 1 | KNOWN,
    BYTE = 1 << 2 | KNOWN,      /* an 8-bit immediate */
    WORD = 1 << 3 | KNOWN,      /* a 32-bit immediate, or 16 with prefix 0x66 */
    IN_OPCODE = 1 << 4 | KNOWN, /* its low bits name a register */
    VECTORS = 1 << 5 | MODRM,   /* the ModRM byte's registers are not general ones */
    FLAGS = 1 << 6,             /* OVERWRITES_FLAGS */
    GROUP = 1 << 7 | MODRM,     /* the ModRM byte's middle field is part of the opcode */
};

#define ARITHMETIC(first, flags) \
    [(first)...(first) + 3] = MODRM | (flags), [(first) + 4] = BYTE | (flags), \
                         [(first) + 5] = WORD | (flags)

// clang-format off
static const uint8_t one_byte_shapes[256] = {
    ARITHMETIC(0x00, FLAGS), ARITHMETIC(0x08, FLAGS),       /* add, or */
    ARITHMETIC(0x10, 0), ARITHMETIC(0x18, 0),               /* adc, sbb */
    ARITHMETIC(0x20, FLAGS), ARITHMETIC(0x28, FLAGS),       /* and, sub */
    ARITHMETIC(0x30, FLAGS), ARITHMETIC(0x38, FLAGS),       /* xor, cmp */
    [0x50 ... 0x5b] = IN_OPCODE, [0x5d ... 0x5f] = IN_OPCODE, /* push, pop; not pop rsp */
    [0x63] = MODRM,                                         /* movsxd */
    [0x68] = WORD, [0x6a] = BYTE,                           /* push */
    [0x69] = MODRM | WORD, [0x6b] = MODRM | BYTE,           /* imul */
    [0x70 ... 0x7f] = BYTE,                                 /* jcc */
    [0x80] = GROUP | BYTE, [0x81] = GROUP | WORD, [0x83] = GROUP | BYTE,
    [0x84 ... 0x85] = MODRM | FLAGS,                        /* test */
    [0x88 ... 0x8b] = MODRM, [0x8d] = MODRM,                /* mov, lea */
    [0x90] = KNOWN, [0x98 ... 0x99] = KNOWN,                /* nop, cdqe, cqo */
    [0xa8] = BYTE | FLAGS, [0xa9] = WORD | FLAGS,           /* test */
    [0xb0 ... 0xb7] = IN_OPCODE | BYTE, [0xb8 ... 0xbf] = IN_OPCODE | WORD, /* mov */
    [0xc0 ... 0xc1] = GROUP | BYTE, [0xd0 ... 0xd3] = GROUP, /* shifts */
    [0xc3] = KNOWN, [0xc9] = KNOWN,                         /* ret, leave */
    [0xc6] = GROUP | BYTE, [0xc7] = GROUP | WORD,           /* mov */
    [0xe8 ... 0xe9] = WORD, [0xeb] = BYTE,                  /* call, jmp */
    [0xf6 ... 0xf7] = GROUP, [0xff] = GROUP,
};

static const uint8_t two_byte_shapes[256] = {
    [0x10 ... 0x11] = VECTORS, [0x28 ... 0x29] = VECTORS,   /* movups, movaps */
    [0x1f] = GROUP,                                         /* nop */
    [0x40 ... 0x4f] = MODRM,                                /* cmov */
    [0x57] = VECTORS, [0xef] = VECTORS,                     /* xorps, pxor */
    [0x6f] = VECTORS, [0x7f] = VECTORS,                     /* movdqa */
    [0x80 ... 0x8f] = WORD,                                 /* jcc */
    [0x90 ... 0x9f] = GROUP,                                /* setcc */
    [0xa3] = MODRM, [0xaf] = MODRM,                         /* bt, imul */
    [0xb6 ... 0xb7] = MODRM, [0xbe ... 0xbf] = MODRM,       /* movzx, movsx */
};
// clang-format on

enum {
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8
};
enum {
    STACK_POINTER = 4,
    TWO_BYTE = 0x100
};

static inline bool has(unsigned shape, unsigned part)
{
    return (shape & part) == part;
}

static inline unsigned extended(unsigned low_bits, unsigned rex, unsigned bit)
{
    return (low_bits & 7) | (rex & bit ? 8 : 0);
}

static inline unsigned traits_of_register(unsigned number)
{
    return number == 10 ? NAMES_R10 : number == 11 ? NAMES_R11 : 0;
}

static inline int32_t read_signed(const uint8_t *bytes, size_t size)
{
    int32_t number;
    if (size == 1)
        return (int8_t)bytes[0];
    memcpy(&number, bytes, sizeof(number));
    return number;
}

/* Steps over the ModRM byte and the address that it describes. */
static inline const uint8_t *decode_operands(const uint8_t *next, unsigned shape, unsigned rex,
                                             struct decoded *decoded)
{
    unsigned modrm = *next++, mode = modrm >> 6, base = modrm & 7;
    if (!has(shape, VECTORS) && !has(shape, GROUP))
        decoded->traits |= traits_of_register(extended(modrm >> 3, rex, REX_R));
    if (mode == 3) {
        if (!has(shape, VECTORS))
            decoded->traits |= traits_of_register(extended(base, rex, REX_B));
        return next;
    }
    if (base == 4) {
        base = *next & 7;
        decoded->traits |= traits_of_register(extended(*next++ >> 3, rex, REX_X));
    } else if (mode == 0 && base == 5) {
        decoded->traits |= RIP_RELATIVE;
        decoded->displacement = read_signed(next, 4);
    }
    decoded->traits |= traits_of_register(extended(base, rex, REX_B));
    return next + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

/* Adds to an opcode's shape what its ModRM byte decides. 0 leaves the instruction to Zydis. */
static inline unsigned refine_shape(unsigned opcode, unsigned shape, unsigned modrm, unsigned rex)
{
    unsigned middle = modrm >> 3 & 7;
    bool to_register = modrm >> 6 == 3;
    switch (opcode) {
    case 0x80:
    case 0x81:
    case 0x83:
        return middle == 2 || middle == 3 ? shape : shape | FLAGS; /* adc and sbb read one */
    case 0x89:
        return to_register && extended(modrm, rex, REX_B) == STACK_POINTER ? 0 : shape;
    case 0x8d:
        return to_register || extended(middle, rex, REX_R) == STACK_POINTER ? 0 : shape;
    case 0x8b:
    case TWO_BYTE + 0x40 ... TWO_BYTE + 0x4f:
        return extended(middle, rex, REX_R) == STACK_POINTER ? 0 : shape;
    case 0xc6:
    case 0xc7:
        return middle ? 0 : shape;
    case 0xf6:
    case 0xf7: /* test has an immediate; neg sets every flag */
        if (middle < 2)
            return shape | FLAGS | (opcode == 0xf6 ? BYTE : WORD);
        return middle == 3 ? shape | FLAGS : shape;
    case 0xff:
        return middle == 3 || middle == 5 || middle == 7 ? 0 : shape;
    default:
        return shape;
    }
}

static inline enum form form_of_opcode(unsigned opcode, unsigned modrm)
{
    switch (opcode) {
    case 0x70 ... 0x7f:
    case TWO_BYTE + 0x80 ... TWO_BYTE + 0x8f:
        return FORM_CONDITIONAL;
    case 0xc3:
        return FORM_RETURN;
    case 0xe8:
        return FORM_CALL;
    case 0xe9:
    case 0xeb:
        return FORM_JUMP;
    case 0xff:
        return (modrm >> 3 & 7) == 2   ? FORM_INDIRECT_CALL
               : (modrm >> 3 & 7) == 4 ? FORM_INDIRECT_JUMP
                                       : FORM_PLAIN;
    default:
        return FORM_PLAIN;
    }
}

/* Takes at most one prefix, 0x66, besides REX. There must be bytes enough for any instruction. */
static inline bool decode_by_table(const uint8_t *bytes, struct decoded *decoded)
{
    const uint8_t *next = bytes;
    unsigned rex = 0;
    bool narrow = *next == 0x66;
    *decoded = (struct decoded){0};
    next += narrow;
    if ((*next & 0xf0) == 0x40) {
        decoded->extension = EXTENSION_REX;
        decoded->extension_offset = (uint8_t)(next - bytes);
        rex = *next++;
    }
    unsigned opcode = *next++, shape = one_byte_shapes[opcode];
    if (opcode == 0x0f) {
        shape = two_byte_shapes[*next];
        opcode = TWO_BYTE + *next++;
    }
    decoded->form = form_of_opcode(opcode, *next);
    if (has(shape, MODRM))
        shape = refine_shape(opcode, shape, *next, rex);
    if (!shape || (narrow && decoded->form != FORM_PLAIN))
        return false;
    if (has(shape, MODRM)) {
        decoded->modrm_offset = (uint8_t)(next - bytes);
        next = decode_operands(next, shape, rex, decoded);
    } else if (has(shape, IN_OPCODE)) {
        decoded->traits |= traits_of_register(extended(opcode, rex, REX_B));
    }
    size_t immediate = has(shape, BYTE) ? 1 : 0;
    if (has(shape, WORD))
        immediate = rex & REX_W ? (has(shape, IN_OPCODE) ? 8 : 4) : narrow ? 2 : 4;
    if (decoded->form != FORM_PLAIN && immediate)
        decoded->displacement = read_signed(next, immediate);
    if (shape & FLAGS)
        decoded->traits |= OVERWRITES_FLAGS;
    if (decoded->form == FORM_CONDITIONAL)
        decoded->opcode = 0x70 | (opcode & 0xf);
    else if (opcode < TWO_BYTE)
        decoded->opcode = (uint8_t)opcode;
    decoded->length = (uint8_t)(next + immediate - bytes);
    return true;
}

static enum form form_of_branch(const ZydisDecodedInstruction *instruction)
{
    bool direct = instruction->raw.imm[0].is_relative;
    if (instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return FORM_FAR;
    /* Intel and AMD disagree on what 0x66 does here, unless REX.W overrides it as in TLS calls. */
    if (instruction->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE && !instruction->raw.rex.W)
        return FORM_UNSUPPORTED;
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return direct ? FORM_JUMP : FORM_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return direct ? FORM_CALL : FORM_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_RET:
        return FORM_RETURN;
    default:
        return (instruction->opcode & 0xfc) == 0xe0 ? FORM_COUNTED : FORM_CONDITIONAL;
    }
}

static enum form form_of_instruction(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_SYSCALL:
        return instruction->length == 2 ? FORM_SYSTEM_CALL : FORM_LEGACY_CALL;
    case ZYDIS_MNEMONIC_INT:
        return instruction->raw.imm[0].value.u == 0x80 ? FORM_LEGACY_CALL : FORM_TRAP;
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return FORM_TRAP;
    case ZYDIS_MNEMONIC_POPF:
    case ZYDIS_MNEMONIC_POPFQ:
        return FORM_POP_FLAGS;
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
        return FORM_FAR;
    case ZYDIS_MNEMONIC_RDGSBASE:
    case ZYDIS_MNEMONIC_WRGSBASE:
        return FORM_USES_GS;
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_XBEGIN:
    case ZYDIS_MNEMONIC_UIRET:
        return FORM_UNSUPPORTED;
    default:
        return instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_NONE
                   ? FORM_PLAIN
                   : form_of_branch(instruction);
    }
}

static ZydisRegister whole_register(ZydisRegister part)
{
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}

static unsigned traits_of_named(ZydisRegister part)
{
    ZydisRegister whole = whole_register(part);
    return whole == ZYDIS_REGISTER_R10 ? NAMES_R10 : whole == ZYDIS_REGISTER_R11 ? NAMES_R11 : 0;
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister wanted)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == wanted;
}

static bool loads_stack_pointer(const ZydisDecodedInstruction *instruction,
                                const ZydisDecodedOperand *operands)
{
    ZydisMnemonic mnemonic = instruction->mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_XCHG && is_register(&operands[1], ZYDIS_REGISTER_RSP))
        return true;
    if (!instruction->operand_count_visible || !is_register(&operands[0], ZYDIS_REGISTER_RSP))
        return false;
    if (mnemonic == ZYDIS_MNEMONIC_LEA)
        return operands[1].mem.base != ZYDIS_REGISTER_RSP &&
               operands[1].mem.base != ZYDIS_REGISTER_RBP;
    if (mnemonic == ZYDIS_MNEMONIC_MOV)
        return !is_register(&operands[1], ZYDIS_REGISTER_RBP) &&
               operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE;
    return mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_XCHG ||
           instruction->meta.category == ZYDIS_CATEGORY_CMOV;
}

static unsigned traits_of_mnemonic(ZydisMnemonic mnemonic)
{
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_NEG:
    case ZYDIS_MNEMONIC_OR:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_TEST:
    case ZYDIS_MNEMONIC_XOR:
        return OVERWRITES_FLAGS;
    case ZYDIS_MNEMONIC_CPUID:
    case ZYDIS_MNEMONIC_SERIALIZE:
        return SERIALIZES;
    default:
        return 0;
    }
}

static void describe_operand(const ZydisDecodedOperand *operand, struct decoded *decoded)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        decoded->traits |= traits_of_named(operand->reg.value);
        if (operand->reg.value == ZYDIS_REGISTER_GS &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            decoded->form = FORM_USES_GS;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        decoded->traits |= traits_of_named(operand->mem.base) | traits_of_named(operand->mem.index);
        if (operand->mem.segment == ZYDIS_REGISTER_GS)
            decoded->form = FORM_USES_GS;
        if (operand->mem.segment == ZYDIS_REGISTER_FS)
            decoded->traits |= FS_SEGMENT;
        if (operand->mem.base == ZYDIS_REGISTER_RIP || operand->mem.base == ZYDIS_REGISTER_EIP) {
            decoded->traits |= RIP_RELATIVE;
            decoded->displacement = (int32_t)operand->mem.disp.value;
        }
    }
}

static void describe_encoding(const ZydisDecodedInstruction *instruction, struct decoded *decoded)
{
    const ZydisDecodedInstructionRaw *raw = &instruction->raw;
    decoded->modrm_offset = raw->modrm.offset;
    switch (instruction->encoding) {
    case ZYDIS_INSTRUCTION_ENCODING_VEX:
        decoded->extension = raw->vex.size == 3 ? EXTENSION_INVERTED : EXTENSION_NONE;
        decoded->extension_offset = raw->vex.offset + 1;
        decoded->third_register = ~raw->vex.vvvv & 7;
        break;
    case ZYDIS_INSTRUCTION_ENCODING_XOP:
        decoded->extension = EXTENSION_INVERTED;
        decoded->extension_offset = raw->xop.offset + 1;
        decoded->third_register = ~raw->xop.vvvv & 7;
        break;
    case ZYDIS_INSTRUCTION_ENCODING_EVEX:
        decoded->extension = EXTENSION_INVERTED;
        decoded->extension_offset = raw->evex.offset + 1;
        decoded->third_register = ~raw->evex.vvvv & 7;
        break;
    default:
        if (instruction->attributes & ZYDIS_ATTRIB_HAS_REX) {
            decoded->extension = EXTENSION_REX;
            decoded->extension_offset = raw->rex.offset;
        }
        if (instruction->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT)
            decoded->opcode = instruction->opcode;
    }
}

bool decode_thoroughly(const uint8_t *bytes, size_t size, struct decoded *decoded)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    /* No CPU has MPX any more: its opcodes are no-ops, and `bnd` is an idle prefix. */
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MPX, ZYAN_FALSE);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction, operands)) ||
        instruction.encoding == ZYDIS_INSTRUCTION_ENCODING_MVEX ||
        instruction.meta.isa_ext == ZYDIS_ISA_EXT_KNC)
        return false;
    *decoded = (struct decoded){.length = instruction.length,
                                .form = form_of_instruction(&instruction),
                                .traits = traits_of_mnemonic(instruction.mnemonic)};
    describe_encoding(&instruction, decoded);
    if (instruction.mnemonic != ZYDIS_MNEMONIC_NOP)
        for (size_t i = 0; i < instruction.operand_count; i++)
            describe_operand(&operands[i], decoded);
    if (instruction.address_width == 32)
        decoded->traits |= SHORT_ADDRESS;
    if (loads_stack_pointer(&instruction, operands))
        decoded->traits |= LOADS_STACK_POINTER;
    if (decoded->form == FORM_CONDITIONAL)
        decoded->opcode = 0x70 | (instruction.opcode & 0xf);
    if (instruction.raw.imm[0].is_relative || instruction.mnemonic == ZYDIS_MNEMONIC_RET)
        decoded->displacement = (int32_t)instruction.raw.imm[0].value.s;
    return true;
}

bool decode_instruction(const uint8_t *bytes, size_t size, struct decoded *decoded)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    if (LIKELY(size >= ZYDIS_MAX_INSTRUCTION_LENGTH)) {
        if (LIKELY(decode_by_table(bytes, decoded)))
            return true;
        if (!memcmp(bytes, endbr64, sizeof(endbr64))) {
            *decoded = (struct decoded){.length = sizeof(endbr64)};
            return true;
        }
    }
    return decode_thoroughly(bytes, size, decoded);
}

bool decode_may_store(const uint8_t *bytes, size_t size)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction, operands)) ||
        instruction.mnemonic == ZYDIS_MNEMONIC_CLZERO) /* which names no memory */
        return true;
    for (size_t i = 0; i < instruction.operand_count; i++)
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            return true;
    return false;
}
