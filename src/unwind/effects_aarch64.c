/* Encodings are from the Arm Architecture Reference Manual, chapter C4. */
#include "unwind/effects.h"

enum {
    LINK = 30,
    SP_OR_ZERO = 31
};

static unsigned field(uint32_t word, unsigned lowest, unsigned width)
{
    return word >> lowest & ((1U << width) - 1);
}

static int64_t signed_field(uint32_t word, unsigned lowest, unsigned width)
{
    return (int32_t)(word << (32 - lowest - width)) >> (32 - width);
}

/* A register field in which 31 means the zero register. */
static unsigned data_register(uint32_t word, unsigned lowest)
{
    unsigned number = field(word, lowest, 5);
    return number == SP_OR_ZERO ? ARCH_NO_REGISTER : number;
}

struct register_transfer {
    unsigned first, second; /* the registers; `second` only for a pair */
    bool loads, is_vector, is_word;
    bool writes_back, after; /* `after`: the offset is added once the access is done */
    int64_t offset;
};

static void add_transfer(struct effects *effects, unsigned base,
                         const struct register_transfer *transfer)
{
    int64_t at = transfer->after ? 0 : transfer->offset;
    enum effect_kind kind = !transfer->loads    ? EFFECT_STORE
                            : transfer->is_word ? EFFECT_LOAD
                                                : EFFECT_CLOBBER;
    if (!transfer->is_vector && (transfer->loads || transfer->is_word)) {
        effects_add(effects, kind, transfer->first, base, at);
        if (transfer->second != ARCH_NO_REGISTER)
            effects_add(effects, kind, transfer->second, base, at + 8);
    }
    if (transfer->writes_back)
        effects_add(effects, EFFECT_SET, base, base, transfer->offset);
}

/* ldp, stp */
static struct register_transfer pair_transfer(uint32_t word)
{
    bool is_vector = field(word, 26, 1);
    unsigned size = field(word, 30, 2), mode = field(word, 23, 2);
    unsigned scale = is_vector ? 2 + size : 2 + (size >> 1);
    return (struct register_transfer){.first = data_register(word, 0),
                                      .second = data_register(word, 10),
                                      .loads = field(word, 22, 1),
                                      .is_vector = is_vector,
                                      .is_word = size == 2,
                                      .writes_back = mode & 1,
                                      .after = mode == 1,
                                      .offset = signed_field(word, 15, 7) * (1 << scale)};
}

/* ldr, str, ldur and stur, with an immediate */
static struct register_transfer single_transfer(uint32_t word)
{
    bool scaled = field(word, 24, 1);
    unsigned size = field(word, 30, 2), mode = scaled ? 0 : field(word, 10, 2);
    unsigned operation = field(word, 22, 2);
    bool prefetches = size == 3 && operation == 2;
    return (struct register_transfer){
        .first = prefetches ? ARCH_NO_REGISTER : data_register(word, 0),
        .second = ARCH_NO_REGISTER,
        .loads = operation != 0,
        .is_vector = field(word, 26, 1),
        .is_word = size == 3,
        .writes_back = mode & 1,
        .after = mode == 1,
        .offset = scaled ? (int64_t)field(word, 10, 12) << size : signed_field(word, 12, 9)};
}

/* Whether a data-processing instruction's destination 31 is sp rather than the zero register. */
static bool can_write_sp(uint32_t word)
{
    bool add_extended = (word & 0x3f200000) == 0x0b200000;
    bool add_immediate = (word & 0x3f000000) == 0x11000000;
    bool logical_immediate = (word & 0x1f800000) == 0x12000000 && field(word, 29, 2) != 3;
    return add_extended || add_immediate || logical_immediate;
}

static void describe_data_processing(uint32_t word, struct effects *effects)
{
    unsigned to = can_write_sp(word) ? field(word, 0, 5) : data_register(word, 0);
    if ((word & 0xbf800000) == 0x91000000) { /* add, sub Xd|sp, Xn|sp, #immediate */
        int64_t amount = (int64_t)field(word, 10, 12) << (12 * field(word, 22, 1));
        effects_add(effects, EFFECT_SET, to, field(word, 5, 5),
                    field(word, 30, 1) ? -amount : amount);
    } else if ((word & 0xffe0ffe0) == 0xaa0003e0) { /* mov Xd, Xm */
        effects_add(effects, EFFECT_SET, to, data_register(word, 16), 0);
    } else if ((word & 0x1fe00000) != 0x1a400000) { /* all but ccmp, which has no destination */
        effects_add(effects, EFFECT_CLOBBER, to, 0, 0);
    }
}

static void describe(const struct arch *arch, const uint8_t *bytes, struct effects *effects)
{
    struct cursor cursor = cursor_over(bytes, effects->instruction.length);
    uint32_t word = cursor_u32(&cursor);
    effects->is_padding = word == 0xd503201f;                  /* nop */
    effects->is_tail_call = (word & 0xffffffdf) == 0xd61f0200; /* br x16, br x17 */
    effects->sets_other_stack = word >> 5 == 0xd5184100 >> 5;  /* msr sp_el0 */
    if (effects->instruction.kind == INSTRUCTION_CALL) {
        effects_add(effects, EFFECT_CLOBBER, LINK, 0, 0);
    } else if ((word & 0x3a000000) == 0x28000000) {
        struct register_transfer transfer = pair_transfer(word);
        add_transfer(effects, field(word, 5, 5), &transfer);
    } else if ((word & 0x3b000000) == 0x39000000 || (word & 0x3b200000) == 0x38000000) {
        struct register_transfer transfer = single_transfer(word);
        add_transfer(effects, field(word, 5, 5), &transfer);
    } else if ((word & 0x0e400000) == 0x08400000) { /* other loads of a general register */
        effects_add(effects, EFFECT_CLOBBER, data_register(word, 0), 0, 0);
    } else if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000) {
        describe_data_processing(word, effects);
    }
}

static bool signal_rule(const struct arch *arch, const uint8_t *bytes, size_t size,
                        struct frame_rule *rule)
{
    /* The stack pointer is at a siginfo_t and then a ucontext_t, with x0 to x30, sp and pc. */
    enum {
        REGISTERS_OFFSET = 128 + 176 + 8
    };
    struct cursor cursor = cursor_over(bytes, size);
    uint32_t first = cursor_u32(&cursor), second = cursor_u32(&cursor);
    if (first != 0xd2801168 || second != 0xd4000001) /* mov x8, #SYS_rt_sigreturn; svc #0 */
        return false;
    int64_t offset = REGISTERS_OFFSET;
    for (unsigned number = 0; number <= LINK; number++, offset += 8)
        rule_change(rule, number, term_of(TERM_STORED, arch->stack_pointer, offset));
    rule->cfa = term_of(TERM_STORED, arch->stack_pointer, offset);
    rule->pc = term_of(TERM_STORED, arch->stack_pointer, offset + 8);
    return true;
}

const struct code_reader aarch64_code_reader = {describe, signal_rule};
