/* How to get from a frame's registers to its caller's, at one address. */
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"

enum term_kind {
    TERM_UNKNOWN,
    TERM_VALUE,             /* base + offset */
    TERM_STORED,            /* the word at base + offset */
    TERM_VALUE_EXPRESSION,  /* `offset` is where a DWARF expression lies in its section */
    TERM_STORED_EXPRESSION, /* the word at the address that such an expression gives */
};

/* The canonical frame address: the caller's stack pointer. */
enum {
    BASE_CFA = ARCH_REGISTER_COUNT
};

/* A value in terms of the frame's own registers. */
struct term {
    uint8_t kind;   /* enum term_kind */
    uint8_t base;   /* a register, or BASE_CFA */
    uint8_t number; /* in frame_rule.changed, the register that gets the value */
    uint8_t unused;
    int32_t offset;
};

static inline struct term term_of(enum term_kind kind, uint64_t base, int64_t offset)
{
    if (kind == TERM_UNKNOWN || base > BASE_CFA || offset != (int32_t)offset)
        return (struct term){0};
    return (struct term){.kind = kind, .base = (uint8_t)base, .offset = (int32_t)offset};
}

static inline bool term_equal(struct term a, struct term b)
{
    return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

enum rule_origin {
    RULE_NONE, /* nothing is known; only the flags mean anything */
    RULE_BAD,  /* there is call frame information, and it makes no sense */
    RULE_EH_FRAME,
    RULE_DEBUG_FRAME,
    RULE_FROM_CODE,
};

enum rule_flags {
    RULE_OUTERMOST = 1 << 0, /* the entry of a process, thread or coroutine */
    RULE_SIGNAL = 1 << 1,    /* the caller was interrupted, so its pc is exact */
    RULE_FRAME_POINTER =
        1 << 2,            /* the frame pointer points at the caller's and the return address */
    RULE_TRUSTED = 1 << 3, /* the return address that it gives needs no check */
    RULE_PLANTED = 1 << 4, /* a return address that follows no call */
    /* Nearly all are: the CFA is a register plus an offset, and the rest are little-endian 64-bit
     * words within PLAIN_RULE_REACH below it. */
    RULE_PLAIN = 1 << 5,
};

enum {
    PLAIN_RULE_REACH = 64
};

struct frame_rule {
    uint8_t origin; /* enum rule_origin */
    uint8_t flags;
    uint16_t changed_count;
    struct term cfa, pc;
    struct term changed[ARCH_REGISTER_COUNT]; /* the other registers keep their values */
};

/* The bytes that mean something. */
static inline size_t rule_size(const struct frame_rule *rule)
{
    return offsetof(struct frame_rule, changed) + rule->changed_count * sizeof(struct term);
}

static inline void rule_change(struct frame_rule *rule, unsigned number, struct term term)
{
    term.number = (uint8_t)number;
    rule->changed[rule->changed_count++] = term;
}

/* NULL if the register keeps its value. */
static inline const struct term *rule_find(const struct frame_rule *rule, unsigned number)
{
    for (unsigned i = 0; i < rule->changed_count; i++)
        if (rule->changed[i].number == number)
            return &rule->changed[i];
    return NULL;
}
