/*
 * The state of writing one superblock. Before each stretch of code comes a mark that says where the
 * program stands during it, so that a thread can be stopped anywhere.
 */
#pragma once

#include "capture/trace/translate/code/cache.h"

struct generator {
    struct emitter out;
    struct code_cache *cache;
    const struct superblock_plan *plan;
    uint32_t start;
    struct mark now;
    bool copying; /* the last mark is MARK_COPIED, and still holds */
};

static inline void generator_mark(struct generator *generator, unsigned kind)
{
    struct code_cache *cache = generator->cache;
    generator->now.offset = (uint16_t)(emit_offset(&generator->out) - generator->start);
    generator->now.kind = (uint8_t)kind;
    generator->copying = kind == MARK_COPIED;
    /* A mark that no code came under is of no use. */
    if (generator->now.offset && vector_last(&cache->marks)->offset == generator->now.offset)
        cache->marks.count--;
    struct mark *mark = vector_push(&cache->marks, generator->now);
    if (mark->pc)
        mark->pc = portable_address(&cache->modules, mark->pc);
}

static inline void generator_hold(struct generator *generator, unsigned held, unsigned kind)
{
    generator->now.held = (uint8_t)held;
    generator_mark(generator, kind);
}

/* A stub that stands for the present state. */
static inline uint32_t generator_add_stub(struct generator *generator, enum stub_kind kind,
                                          unsigned form)
{
    return cache_add_stub(generator->cache,
                          (struct exit_stub){emit_offset(&generator->out), kind, form},
                          generator->now.pc);
}

/* mov reg, address; which moves with the code that the program is in. */
static inline void generator_load_address(struct generator *generator, unsigned reg,
                                          uint64_t address)
{
    emit_load_number(&generator->out, reg, address);
    if (address >> 32)
        cached_modules_relocate(&generator->cache->modules, generator->now.pc, RELOCATION_ADDRESS,
                                emit_offset(&generator->out) - sizeof(address), address);
}

/* Swaps in the program's r10 and r11 if `traits` names them. */
void generator_swap_in(struct generator *generator, unsigned traits);
/* Takes both back, and leaves a MARK_STILL in force. */
void generator_swap_out(struct generator *generator);

/* Writes an instruction that does not branch, so that it works at its new address. */
void generator_copy(struct generator *generator, const struct decoded *decoded,
                    const uint8_t *bytes);

/* Loads r10 with the operand of an indirect jump or call, leaving the program before it. */
void generator_load_target(struct generator *generator, const struct decoded *decoded,
                           const uint8_t *bytes);
