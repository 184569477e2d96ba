/*
 * The modules that a cache has code for. A cache outlives its process, and the next process has
 * each module at another address. So the cache's tables hold portable addresses, which name a
 * module and an offset in it, and each address in the code itself has a relocation.
 *
 * Code that is in no module, such as a JIT's, keeps its own addresses and ends with its process.
 */
#pragma once

#include "capture/trace/translate/code/layout.h"
#include "capture/trace/translate/code/source.h"

enum relocation_kind {
    RELOCATION_ADDRESS, /* 64 bits: the module's start plus the addend */
    RELOCATION_NEGATED, /* the same, negated */
    RELOCATION_NEAR,    /* 32 bits: the same, less the cache's address */
};

struct relocation {
    uint32_t offset; /* in the cache */
    uint32_t kind;
    uint64_t addend;
};

typedef VECTOR(struct relocation) relocation_vector;

enum cached_state {
    CACHED_PRESENT,
    CACHED_CHANGED, /* present, but no other process may have its translations */
    CACHED_ABSENT,  /* an earlier process had it, and nothing leads to its code */
    CACHED_DROPPED, /* absent for good */
};

struct cached_module {
    enum cached_state state;
    uint64_t start, size; /* where it is, or last was */
    uint64_t linked_start;
    placement_id placement;
    uint64_t cache_address; /* that its code was last relocated for */
    uint32_t site_count;
    u32_vector sites; /* those that are looked up; of the first module, all */
    relocation_vector relocations;
    page_copy_vector pages; /* while it is absent: what was translated */
};

struct cached_modules {
    VECTOR(struct cached_module) all; /* the first stands for the code in none */
    struct {
        uint64_t start, size, difference;
    } last; /* the module, or the gap between two, that was last asked about */
};

/* Some of them, by index. */
struct module_set {
    uint64_t bits[CACHED_MODULE_LIMIT / 64];
};

void cached_modules_init(struct cached_modules *modules);
void cached_modules_deinit(struct cached_modules *modules);

void cached_modules_copy(struct cached_modules *modules, const struct cached_modules *original);

/* For a cache that is emptied. Those that are present stay so. */
void cached_modules_clear(struct cached_modules *modules);
void cached_module_drop(struct cached_module *module);

/* Marks those that are present in the range as changed, and tells whether there are any. */
bool cached_modules_change(struct cached_modules *modules, uint64_t start, uint64_t end);

/* Sets `last`. Call it also when a module has come or gone. */
void cached_modules_seek(struct cached_modules *modules, uint64_t address);

static inline bool cached_module_is_mapped(const struct cached_module *module)
{
    return module->state == CACHED_PRESENT || module->state == CACHED_CHANGED;
}

static inline uint64_t portable_address(struct cached_modules *modules, uint64_t address)
{
    if (UNLIKELY(address - modules->last.start >= modules->last.size))
        cached_modules_seek(modules, address);
    return address + modules->last.difference;
}

/* The index of its module, or 0. */
static inline unsigned portable_module(uint64_t portable)
{
    return portable >> 48 == PORTABLE_TAG ? (uint8_t)(portable >> 32) : 0;
}

static inline uint64_t actual_address(const struct cached_modules *modules, uint64_t portable)
{
    unsigned index = portable_module(portable);
    return index ? modules->all.items[index].start + (uint32_t)portable : portable;
}

/* Notes that the cache holds `value` at `offset`, and that it moves with the code at `owner`. */
static inline void cached_modules_relocate(struct cached_modules *modules, uint64_t owner,
                                           enum relocation_kind kind, uint32_t offset,
                                           uint64_t value)
{
    unsigned index = portable_module(portable_address(modules, owner));
    struct cached_module *module = &modules->all.items[index];
    if (index)
        vector_push(&module->relocations, (struct relocation){offset, kind, value - module->start});
}

static inline void module_set_add(struct module_set *set, unsigned index)
{
    set->bits[index / 64] |= UINT64_C(1) << index % 64;
}

static inline bool module_set_has(const struct module_set *set, unsigned index)
{
    return set->bits[index / 64] >> index % 64 & 1;
}

static inline bool module_set_includes(const struct module_set *set, const struct module_set *part)
{
    for (size_t i = 0; i < COUNT_OF(set->bits); i++)
        if (part->bits[i] & ~set->bits[i])
            return false;
    return true;
}
