/* A walk in progress, which unwind.c drives and step.c moves up one frame at a time. */
#pragma once

#include "unwind/frame_state.h"
#include "unwind/rulebook.h"
#include "unwind/unwind.h"

enum {
    RECENT_REGIONS = 4
};

/* AArch64 signs return addresses in the bits above these. */
#define AARCH64_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

struct unwind_region {
    struct unwind_code code;
    struct rulebook *book; /* NULL for code with no file */
};

struct unwinder {
    struct frame_state state;
    const struct arch *arch;
    const struct code_finder *finder;
    unwind_frame_vector *frames;
    /* Of this walk only, since mappings change. */
    struct unwind_region recent[RECENT_REGIONS];
    unsigned region_count;
    /* The frame that `state` describes, which is the last of `frames`. */
    struct unwind_region region;
    const struct frame_rule *rule;
    bool is_return;
};

/* Moves `state` to the caller's, or fails and leaves it as it was. */
bool unwinder_step(struct unwinder *unwinder);

static inline uint64_t code_address(const struct arch *arch, uint64_t value)
{
    if (arch->isa == ISA_AARCH64)
        return value >> 55 & 1 ? value | ~AARCH64_ADDRESS_MASK : value & AARCH64_ADDRESS_MASK;
    return arch->isa == ISA_ARM || arch->isa == ISA_THUMB ? value & ~UINT64_C(1) : value;
}

static inline const struct unwind_region *find_region(struct unwinder *unwinder, uint64_t address)
{
    for (unsigned i = 0; i < MIN(unwinder->region_count, RECENT_REGIONS); i++)
        if (address >= unwinder->recent[i].code.start && address < unwinder->recent[i].code.end)
            return &unwinder->recent[i];
    struct unwind_code code;
    if (!unwinder->finder->find(unwinder->finder->context, address, &code))
        return NULL;
    struct unwind_region *region = &unwinder->recent[unwinder->region_count++ % RECENT_REGIONS];
    *region = (struct unwind_region){code, code.binary ? rulebook_of(code.binary) : NULL};
    return region;
}

/* Whether a word can be a return address. Code with no file cannot be looked at, but no call
 * crosses between a program's half of the address space and the kernel's. */
static inline bool can_return_to(struct unwinder *unwinder, uint64_t value)
{
    uint64_t pc = code_address(unwinder->arch, value);
    const struct unwind_region *region = find_region(unwinder, pc);
    return region && (region->book ? rulebook_can_return_to(region->book, pc - region->code.bias)
                                   : (int64_t)(pc ^ unwinder->state.registers.pc) >= 0);
}

/* On these the frame pointer points at the caller's, with the return address above. */
static inline bool has_frame_records(const struct arch *arch)
{
    return arch->isa == ISA_X86_64 || arch->isa == ISA_I386 || arch->isa == ISA_AARCH64;
}
