/* Encodings are from the RISC-V Instruction Set Manual, volume I. */
#include "unwind/effects.h"

#include "arch/encoding.h"

enum {
    SP = 2,
    FIRST_SHORT_REGISTER = 8 /* of the eight that three bits can name */
};

static int64_t signed_bits(uint32_t value, unsigned width)
{
    return (int64_t)sign_extended(value, width);
}

static void describe_word(uint32_t word, unsigned word_width, struct effects *effects)
{
    unsigned to = bits_of(word, 11, 7), base = bits_of(word, 19, 15), width = bits_of(word, 14, 12);
    int64_t immediate = signed_bits(word >> 20, 12);
    switch (bits_of(word, 6, 0)) {
    case 0x03: /* loads */
        return effects_add(effects, width == word_width ? EFFECT_LOAD : EFFECT_CLOBBER, to, base,
                           immediate);
    case 0x13: /* addi and its like */
        return effects_add(effects, width ? EFFECT_CLOBBER : EFFECT_SET, to, base, immediate);
    case 0x23: /* stores */
        if (width == word_width)
            effects_add(effects, EFFECT_STORE, bits_of(word, 24, 20), base,
                        signed_bits(word >> 25 << 5 | to, 12));
        return;
    case 0x07: /* floating-point loads and stores, fences, branches */
    case 0x27:
    case 0x0f:
    case 0x63:
        return;
    case 0x43 ... 0x57: /* floating-point and vector arithmetic */
        effects->is_unknown = true;
        return;
    default:
        if (to)
            effects_add(effects, EFFECT_CLOBBER, to, 0, 0);
    }
}

/* c.lw, c.sw, c.ld and c.sd, and their forms that are based on sp. */
static void describe_compressed_transfer(uint32_t half, bool is_wide, struct effects *effects)
{
    enum effect_kind kind = bits_of(half, 15, 15) ? EFFECT_STORE : EFFECT_LOAD;
    if (!bits_of(half, 1, 0)) {
        uint32_t rest = is_wide ? bits_of(half, 6, 5) << 6
                                : bits_of(half, 6, 6) << 2 | bits_of(half, 5, 5) << 6;
        effects_add(effects, kind, FIRST_SHORT_REGISTER + bits_of(half, 4, 2),
                    FIRST_SHORT_REGISTER + bits_of(half, 9, 7), bits_of(half, 12, 10) << 3 | rest);
        return;
    }
    /* The six bits of the offset have its top at their bottom. */
    unsigned scale = is_wide ? 3 : 2;
    uint32_t field = kind == EFFECT_STORE ? bits_of(half, 12, 7)
                                          : bits_of(half, 12, 12) << 5 | bits_of(half, 6, 2);
    effects_add(effects, kind, kind == EFFECT_STORE ? bits_of(half, 6, 2) : bits_of(half, 11, 7),
                SP, field >> scale << scale | bits_of(field, scale - 1, 0) << 6);
}

static void describe_compressed(uint32_t half, bool is_wide, struct effects *effects)
{
    unsigned quadrant = bits_of(half, 1, 0), operation = bits_of(half, 15, 13);
    unsigned to = bits_of(half, 11, 7), low = bits_of(half, 6, 2), top = bits_of(half, 12, 12);
    if (quadrant != 1 && operation % 4 == (is_wide ? 3 : 2)) {
        describe_compressed_transfer(half, is_wide, effects);
    } else if (quadrant == 1 && !operation) { /* c.addi */
        effects_add(effects, EFFECT_SET, to, to, signed_bits(top << 5 | low, 6));
    } else if (quadrant == 1 && operation == 3 && to == SP) { /* c.addi16sp */
        uint32_t amount = top << 9 | bits_of(half, 4, 3) << 7 | bits_of(half, 5, 5) << 6 |
                          bits_of(half, 2, 2) << 5 | bits_of(half, 6, 6) << 4;
        effects_add(effects, EFFECT_SET, SP, SP, signed_bits(amount, 10));
    } else if (quadrant == 2 && operation == 4 && low) { /* c.mv, c.add */
        effects_add(effects, top ? EFFECT_CLOBBER : EFFECT_SET, to, low, 0);
    } else {
        effects->is_unknown = !effects->instruction.kind;
    }
}

static void describe(const struct arch *arch, const uint8_t *bytes, struct effects *effects)
{
    struct cursor cursor = cursor_over(bytes, effects->instruction.length);
    if (effects->instruction.length == 2)
        describe_compressed(cursor_u16(&cursor), arch->word_size == 8, effects);
    else
        describe_word(cursor_u32(&cursor), arch->word_size == 8 ? 3 : 2, effects);
}

const struct code_reader riscv_code_reader = {describe};
