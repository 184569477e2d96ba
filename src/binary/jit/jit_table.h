/* Pieces of generated code, in the order that they were made. They may overlap. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "binary/binary.h"

struct jit_entry {
    uint64_t address, size;
    uint64_t time;
    uint32_t name; /* see jit_table_text() */
    uint32_t first_line, line_count;
};

/* It holds from `offset` in the entry up to the next line's. */
struct jit_line {
    uint32_t offset, file, line;
};

struct jit_link {
    uint32_t entry, next; /* `next` is an index of `links` plus one, or 0 */
};

/* All zeroes is an empty table. */
struct jit_table {
    VECTOR(struct jit_entry) entries;
    VECTOR(struct jit_line) lines;
    struct buffer text;
    struct hash_index text_index;
    /* An entry is listed under the one or two aligned buckets that it touches, of the smallest
     * size that is no smaller than it. */
    struct map buckets;
    VECTOR(struct jit_link) links;
    bool full; /* a limit was reached, and later entries were dropped */
};

void jit_table_deinit(struct jit_table *table);

uint32_t jit_table_intern(struct jit_table *table, const char *text, size_t size);
void jit_table_add(struct jit_table *table, const struct jit_entry *entry);

static inline const char *jit_table_text(const struct jit_table *table, uint32_t text)
{
    return (const char *)table->text.bytes + text;
}

/* The entry that was at an address at some time, and the first that ever was. Both are NULL if
 * there is none, and both the first if it came later than `time`. */
struct jit_match {
    const struct jit_entry *current, *first;
};

struct jit_match jit_table_find(const struct jit_table *table, uint64_t address, uint64_t time);

/* Whether the first entry's name and lines would be wrong for the current one. */
static inline bool jit_match_is_replaced(struct jit_match match)
{
    return match.current != match.first &&
           (match.current->name != match.first->name || match.current->line_count);
}

/* A trace has only addresses for its code, and an address stands for the first entry that was
 * there. So each later entry also lies at an alias, which no real code has.
 * Gives the address that stands for the latest code at `address`. */
uint64_t jit_table_alias(const struct jit_table *table, uint64_t address);

/* The entry that an address or an alias stands for, moved to where that is. False if none. */
bool jit_table_resolve(const struct jit_table *table, uint64_t address, struct jit_entry *entry);

/* NULL if the entry has no line for the address. */
const struct jit_line *jit_table_line(const struct jit_table *table, const struct jit_entry *entry,
                                      uint64_t address);
