/* The ARM and Thumb instructions that make and undo frames, and that save and restore a task's
 * registers. Encodings are from the Arm Architecture Reference Manual for ARMv7, chapter A8. */
#include "unwind/effects.h"

#include "arch/encoding.h"

enum {
    SP = 13,
    LR = 14,
    PC = 15,
    SPECIAL_MSP = 8,
    SPECIAL_PSP = 9,
    SPECIAL_CONTROL = 20,
};

/* How a load or store finds its address. */
struct addressing {
    unsigned base;
    bool loads, ascends, before, writes_back;
};

/* Bits 24 to 20 mean the same in ARM's transfers and in Thumb's of several registers. */
static struct addressing addressing_of(uint32_t word)
{
    return (struct addressing){bits_of(word, 19, 16), bits_of(word, 20, 20), bits_of(word, 23, 23),
                               bits_of(word, 24, 24), bits_of(word, 21, 21)};
}

static void add_transfer(struct effects *effects, struct addressing how, unsigned number,
                         int64_t offset)
{
    if (how.base == PC) /* a constant */
        effects_add(effects, EFFECT_CLOBBER, number, 0, 0);
    else if (how.loads)
        effects_add(effects, EFFECT_LOAD, number == PC ? LR : number, how.base, offset);
    else
        effects_add(effects, EFFECT_STORE, number, how.base, offset);
}

static void add_multiple(struct effects *effects, struct addressing how, uint32_t list)
{
    int64_t size = 4 * (int64_t)__builtin_popcount(list);
    int64_t offset = (how.ascends ? 0 : -size) + (how.before == how.ascends ? 4 : 0);
    for (unsigned number = 0; number <= PC; number++)
        if (list >> number & 1) {
            add_transfer(effects, how, number, offset);
            offset += 4;
        }
    if (how.writes_back)
        effects_add(effects, EFFECT_SET, how.base, how.base, how.ascends ? size : -size);
}

/* `second` is the other register of a pair, or ARCH_NO_REGISTER. */
static void add_indexed(struct effects *effects, struct addressing how, unsigned first,
                        unsigned second, int64_t amount)
{
    int64_t offset = how.ascends ? amount : -amount;
    add_transfer(effects, how, first, how.before ? offset : 0);
    if (second != ARCH_NO_REGISTER)
        add_transfer(effects, how, second, (how.before ? offset : 0) + 4);
    if (how.writes_back || !how.before)
        effects_add(effects, EFFECT_SET, how.base, how.base, offset);
}

static struct addressing at_offset(unsigned base, bool loads)
{
    return (struct addressing){base, loads, .ascends = true, .before = true};
}

/* Each of the rest tells whether it knows the instruction. */

static bool describe_vector_stack(uint32_t word, struct effects *effects)
{
    bool pops = (word & 0x0fbf0e00) == 0x0cbd0a00;
    if (!pops && (word & 0x0fbf0e00) != 0x0d2d0a00)
        return false;
    effects_add(effects, EFFECT_SET, SP, SP, (pops ? 4 : -4) * (int64_t)bits_of(word, 7, 0));
    return true;
}

static bool describe_arm(uint32_t word, struct effects *effects)
{
    struct addressing how = addressing_of(word);
    unsigned to = bits_of(word, 15, 12);
    if (bits_of(word, 31, 28) == 15)
        return false;
    if (bits_of(word, 27, 25) ==
        4) { /* ldm, stm; with bit 22 and no pc, of user mode's registers */
        effects->sets_other_stack = (word & 0x0050a000) == 0x00502000;
        add_multiple(effects, how, bits_of(word, 15, 0));
    } else if (bits_of(word, 27, 25) == 2 && !bits_of(word, 22, 22)) { /* ldr, str */
        add_indexed(effects, how, to, ARCH_NO_REGISTER, bits_of(word, 11, 0));
    } else if ((word & 0x0e5000d0) == 0x004000d0) { /* ldrd, strd */
        how.loads = !bits_of(word, 5, 5);
        add_indexed(effects, how, to, to + 1, bits_of(word, 11, 8) << 4 | bits_of(word, 3, 0));
    } else if ((word & 0x0fff0ff0) == 0x01a00000 && to != PC) { /* mov */
        effects_add(effects, EFFECT_SET, to, bits_of(word, 3, 0), 0);
    } else if (to != PC &&
               (bits_of(word, 27, 20) == 0x28 || bits_of(word, 27, 20) == 0x24)) { /* add, sub */
        unsigned rotation = 2 * bits_of(word, 11, 8);
        int64_t amount = bits_of(word, 7, 0) >> rotation | bits_of(word, 7, 0) << (-rotation % 32);
        effects_add(effects, EFFECT_SET, to, how.base, how.ascends ? amount : -amount);
    } else {
        return describe_vector_stack(word, effects);
    }
    return true;
}

static bool describe_thumb_narrow(uint32_t half, struct effects *effects)
{
    bool loads = bits_of(half, 11, 11);
    uint32_t byte = bits_of(half, 7, 0);
    unsigned high = bits_of(half, 10, 8);
    if ((half & 0xf600) == 0xb400) { /* push, pop */
        add_multiple(effects, (struct addressing){SP, loads, loads, !loads, true},
                     byte | bits_of(half, 8, 8) << (loads ? PC : LR));
    } else if (half >> 12 == 0xc) { /* ldm, stm */
        add_multiple(effects,
                     (struct addressing){high, loads, true, false, !(loads && byte >> high & 1)},
                     byte);
    } else if (half >> 12 == 0x9) { /* ldr, str at sp */
        add_transfer(effects, at_offset(SP, loads), high, 4 * (int64_t)byte);
    } else if (half >> 12 == 0x6) { /* ldr, str */
        add_transfer(effects, at_offset(bits_of(half, 5, 3), loads), bits_of(half, 2, 0),
                     4 * (int64_t)bits_of(half, 10, 6));
    } else if (half >> 8 == 0xb0) { /* add, sub sp */
        effects_add(effects, EFFECT_SET, SP, SP,
                    (byte >> 7 ? -4 : 4) * (int64_t)bits_of(half, 6, 0));
    } else if (half >> 8 == 0x46 && !effects->instruction.kind) { /* mov */
        effects_add(effects, EFFECT_SET, byte >> 7 << 3 | bits_of(half, 2, 0), bits_of(half, 6, 3),
                    0);
    } else if ((half & 0xff87) == 0x4485) { /* add sp, register */
        effects_add(effects, EFFECT_CLOBBER, SP, 0, 0);
    } else {
        return false;
    }
    return true;
}

static bool describe_thumb_wide(uint32_t word, struct effects *effects)
{
    struct addressing how = addressing_of(word);
    unsigned to = bits_of(word, 15, 12), special = bits_of(word, 6, 0);
    if ((word & 0xfe400000) == 0xe8000000 && how.before != how.ascends) { /* ldm, stm */
        add_multiple(effects, how, bits_of(word, 15, 0));
    } else if ((word & 0xfe400000) == 0xe8400000 &&
               (how.before || how.writes_back)) { /* ldrd, strd */
        add_indexed(effects, how, to, bits_of(word, 11, 8), 4 * (int64_t)bits_of(word, 7, 0));
    } else if ((word & 0xffe00000) == 0xf8c00000) { /* ldr.w, str.w */
        add_transfer(effects, at_offset(how.base, how.loads), to, bits_of(word, 11, 0));
    } else if ((word & 0xffe00800) == 0xf8400800) { /* the same, indexed */
        add_indexed(effects,
                    (struct addressing){how.base, how.loads, bits_of(word, 9, 9),
                                        bits_of(word, 10, 10), bits_of(word, 8, 8)},
                    to, ARCH_NO_REGISTER, bits_of(word, 7, 0));
    } else if ((word & 0xfff0f300) == 0xf3808000) { /* msr */
        effects->sets_other_stack =
            special == SPECIAL_MSP || special == SPECIAL_PSP || special == SPECIAL_CONTROL;
    } else if ((word & 0xf8008f00) == 0xf0000d00 || (word & 0xfe000f00) == 0xea000d00) {
        effects_add(effects, EFFECT_CLOBBER, SP, 0, 0); /* arithmetic with its result in sp */
    } else {
        return describe_vector_stack(word, effects);
    }
    return true;
}

static void describe(const struct arch *arch, const uint8_t *bytes, struct effects *effects)
{
    struct cursor cursor = cursor_over(bytes, effects->instruction.length);
    uint32_t first = cursor_u16(&cursor), second = cursor_u16(&cursor);
    bool is_known = arch->isa == ISA_ARM ? describe_arm(second << 16 | first, effects)
                    : effects->instruction.length == 2
                        ? describe_thumb_narrow(first, effects)
                        : describe_thumb_wide(first << 16 | second, effects);
    effects->is_unknown = !is_known && !effects->instruction.kind;
}

const struct code_reader arm_code_reader = {describe};
