/* The program's own code, as the translator reads it: which memory is executable, and its bytes. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "capture/trace/translate/code/placements.h"
#include "recording/tracker/tracker.h"

enum {
    PAGE_SHIFT_BITS = 12,
    PAGE_BYTES = 1 << PAGE_SHIFT_BITS
};

struct source_region {
    uint64_t start, end;
    uint64_t bias, shift;
    uint64_t inode; /* of its file, or 0 */
    module_id module;
    placement_id placement; /* only code from a binary has one */
    bool changeable;        /* without a call that footfall sees */
    bool readable;
};

struct page_copy {
    uint32_t offset; /* from the start of some range */
    uint8_t *bytes;
};

typedef VECTOR(struct page_copy) page_copy_vector;

void page_copy_vector_deinit(page_copy_vector *pages);
/* It copies the bytes. */
void page_copy_vector_add(page_copy_vector *pages, uint32_t offset, const uint8_t *bytes);

struct code_source {
    int memory, maps; /* opened at once: a process that stops being dumpable keeps them working */
    VECTOR(struct source_region) regions; /* in order; only those that were asked about */
    struct map pages;                     /* page number -> a copy, unless it is changeable */
    size_t checked_pages;      /* how many of those source_has_changed() has been through */
    struct source_region last; /* the one found most recently */
    struct placer placer;
    VECTOR(struct source_region) shifted; /* all that there have ever been with a placement */
};

/* `parent` is what the address space was forked from, or NULL. */
void source_init(struct code_source *source, struct placements *placements,
                 const struct code_source *parent);
void source_deinit(struct code_source *source);

MUST_CHECK struct error *source_open(struct code_source *source, uint32_t tid);

/* NULL unless the address was discovered. The result lasts until the next call. */
const struct source_region *source_find(struct code_source *source, uint64_t address);

/* Looks in /proc for executable memory at an address that is not known, and tells the tracker.
 * NULL if there is none; otherwise `found` is as the tracker has it. The caller may make the new
 * region changeable. */
struct source_region *source_discover(struct code_source *source, struct tracker *tracker,
                                      const struct tracked_thread *thread, uint64_t address,
                                      struct code_region *found);

/* The mappings of a range have changed. Tells whether any of it was known. */
bool source_forget(struct code_source *source, uint64_t start, uint64_t end);

/* Copies code from known regions, and gives the number of bytes that there were. */
size_t source_read(struct code_source *source, uint64_t address, uint8_t *bytes, size_t size);

/* Moves out the copies of the pages that were read in a range. Only source_deinit() may follow. */
void source_take_pages(struct code_source *source, uint64_t start, uint64_t end,
                       page_copy_vector *pages);
void source_copy_pages(const struct code_source *source, uint64_t start, uint64_t end,
                       page_copy_vector *pages);
/* Moves them in, if the memory from `start` holds the same bytes. `tid` is a live thread. */
bool source_adopt_pages(struct code_source *source, uint32_t tid, uint64_t start,
                        page_copy_vector *pages);

/* Any of the target's memory, whatever its protection. */
bool source_peek(const struct code_source *source, uint64_t address, void *bytes, size_t size);
bool source_poke(const struct code_source *source, uint64_t address, const void *bytes,
                 size_t size);

/* Compares up to `limit` of the pages that were read with memory, going on from the last call. */
bool source_has_changed(struct code_source *source, size_t limit);
