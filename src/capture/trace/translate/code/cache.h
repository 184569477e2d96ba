/*
 * The translations of one address space. The target maps this memory to run it; the recorder maps
 * it to write it, and never reads it back.
 *
 *     runtime | return table | lookup table | hot superblocks | other superblocks | stubs
 *
 * A site is a place that code can go to: an address, reached either by a direct branch or by a
 * lookup. It is a fork of the trace. Direct branches to a site are links, which lead to its
 * superblock while it has one and otherwise to its stub, which asks the recorder. Sites that are
 * looked up hang in chains from the table, by the low 16 bits of their address.
 */
#pragma once

#include "capture/trace/translate/code/cached_modules.h"
#include "capture/trace/translate/code/emit.h"
#include "capture/trace/translate/code/known_sites.h"
#include "capture/trace/translate/code/plan.h"

typedef uint32_t site_id; /* 0 is none */

struct site {
    uint64_t address;     /* portable */
    fork_id fork;         /* as the routes that lead here name it */
    fork_id current_fork; /* another, once that one has no room for more routes */
    module_id module;
    placement_id placement;
    known_site_id known;
    uint32_t superblock;       /* or 0 */
    uint32_t plain_superblock; /* its latest that is no crossing, or 0 */
    uint32_t entry;            /* where branches to it go now */
    union {
        struct {
            uint32_t stub, first_link;
        };
        struct {
            site_id next_in_chain;
            uint32_t chain_jump; /* where its entry goes on if the address is another */
        };
    };
    bool looked_up;
};

struct superblock {
    uint32_t start, end;        /* offsets in the cache */
    uint32_t entry, chain_jump; /* see struct site */
    site_id site;
    uint32_t first_mark, mark_count;
    route_id first_route;
    uint32_t after_call; /* if it is a system call: where the runtime comes back to */
    uint8_t block_count;
    bool hot;
};

/* A superblock that is right only while other modules than its site's are present too. */
struct crossing {
    uint32_t superblock;
    struct module_set modules; /* with the first among them, it ends with its process */
};

enum mark_kind {
    MARK_STILL,         /* the program stands at `pc` */
    MARK_COPIED,        /* the same, and it moves on in step with the cache */
    MARK_TARGET_IN_R10, /* an indirect branch is done */
    MARK_LOOKUP,        /* the same, but its route is wholly logged and only lacks its fork */
    MARK_KIND_BITS = 2, /* above these, a register that is borrowed */
};

/* The program's state from some offset in a superblock up to the next mark. */
struct mark {
    uint64_t pc; /* portable, once it is in the cache's list */
    uint16_t offset;
    uint16_t progress; /* bytes of the program's code that are done in this route */
    uint8_t route;     /* of the superblock: one that holds those bytes */
    uint8_t logged;    /* bytes at the end of the log that are this unfinished route's */
    uint8_t held;      /* HELD_* */
    uint8_t kind;
};

enum stub_kind {
    STUB_LINK,  /* `value` is a site that had no superblock */
    STUB_LOG,   /* the log is full; here and below, `value` is the offset whose mark applies */
    STUB_STALE, /* the code is not what was translated */
    STUB_ENTRY, /* see stamps.h; `form` is the head of the stamp that it has just logged */
    STUB_HELP,  /* the instruction cannot run in the cache; see `form` */
};

struct exit_stub {
    uint32_t value;
    uint8_t kind, form;
};

struct cache_area {
    uint32_t start, next, end;
    uint32_t huge_end;      /* up to here it has been given huge pages */
    u32_vector superblocks; /* in order of offset */
};

struct chain_node {
    uint32_t value, next;
};

struct code_cache {
    uint8_t *base;
    uint64_t address;
    uint32_t table;
    uint32_t generation; /* goes up when it is emptied, which ends the life of every id here */
    struct cache_area stub_area, hot_area, cold_area;
    struct recording *recording;
    bool logs_stack_pointers;

    VECTOR(struct site) sites;
    VECTOR(struct superblock) superblocks;
    VECTOR(struct mark) marks;
    VECTOR(struct exit_stub) stubs;
    VECTOR(struct chain_node) nodes; /* lists of links, and of the superblocks of a page */
    struct cached_modules modules;
    VECTOR(struct crossing) crossings;
    struct map site_of_address; /* these two go by portable addresses */
    struct map superblocks_of_page;
    site_id *chains;
};

enum {
    HUGE_PAGE_BYTES = 2 << 20,
    RETURN_TABLE = PAGE_BYTES, /* its offset: see stamps.h */
    RETURN_TABLE_SIZE = 16 << 10,
};

/* How much memory a cache needs that has `code_size` bytes for superblocks and stubs. */
size_t cache_memory_size(size_t code_size);
void cache_init(struct code_cache *cache, struct recording *recording, uint8_t *base,
                uint64_t address, size_t code_size);
void cache_deinit(struct code_cache *cache);

/* For a retired cache, which another target has mapped at `address`. */
void cache_move(struct code_cache *cache, uint64_t address);

/* No thread may be in a superblock or a stub. */
void cache_empty(struct code_cache *cache);
/* The same, but it then holds what another of its size does. It must be retired next. */
void cache_copy(struct code_cache *cache, const struct code_cache *original);
bool cache_has_room(const struct code_cache *cache, const struct superblock_plan *plan);

static inline uint64_t cache_table_in_words(const struct code_cache *cache)
{
    return (cache->address + cache->table) / sizeof(uint64_t);
}

site_id cache_find_site(struct code_cache *cache, uint64_t address, bool looked_up);
/* It takes the place of any that the address has, and what led to that one is withdrawn. */
site_id cache_add_site(struct code_cache *cache, uint64_t address, struct site site);

static inline bool cache_is_translated(struct code_cache *cache, uint64_t address, bool looked_up)
{
    return cache->sites.items[cache_find_site(cache, address, looked_up)].superblock;
}

/* Gives its offset. `pc` is where the program goes on natively if the recorder has died. */
uint32_t cache_add_stub(struct code_cache *cache, struct exit_stub stub, uint64_t pc);
/* NULL unless the offset is inside a stub. */
struct exit_stub *cache_stub_at(const struct code_cache *cache, uint64_t offset);

/* Emits a jump to the site of an address, which must exist. */
void cache_emit_link(struct code_cache *cache, struct emitter *out, unsigned condition,
                     uint64_t address);

/* Makes a superblock, now whole, the one that its site leads to. */
void cache_publish(struct code_cache *cache, const struct superblock *superblock,
                   const struct superblock_plan *plan);
/* Makes a site lead to another of its superblocks, or with 0 to none. */
void cache_select(struct code_cache *cache, site_id id, uint32_t superblock);

/* Puts a site that has a superblock in the lookup table. */
void cache_chain(struct code_cache *cache, site_id id);
/* These two are for retiring a cache. They empty the whole chain that the site may be in. */
void cache_cut_chain(struct code_cache *cache, site_id id);
void cache_remove_site(struct code_cache *cache, site_id id);

/* Nothing leads to these superblocks any more, though threads that are in them may finish them. */
void cache_withdraw(struct code_cache *cache, const struct superblock *superblock);
/* If the code `is_gone`, so are its sites: their forks must not stand for what comes there next. */
void cache_withdraw_range(struct code_cache *cache, uint64_t start, uint64_t end, bool is_gone);

/* NULL unless the offset is inside a superblock. */
const struct superblock *cache_superblock_at(const struct code_cache *cache, uint64_t offset);
