/*
 * The model: everything that a capture saw, as tables of rows. Captures and importers add rows,
 * the writer saves the rows that are new, the reader fills the same tables, and every view reads
 * them. Only a trace's log stays in the file. A recording belongs to one thread at a time.
 *
 * While a writer is attached it takes `samples`, `raws` and `wakeups` away at each flush, and
 * `stacks` when they have grown many, so that memory stays flat. Their ids stay valid, but a
 * capture must not look those rows up.
 */
#pragma once

#include "arch/arch.h"
#include "base/map.h"
#include "base/vector.h"
#include "recording/file/chunk.h"
#include "recording/model/rows.h"
#include "recording/model/trace_rows.h"
#include "unwind/stack_end.h"

/* Stored: the values never change. */
enum table {
    TABLE_NONE = 0,
    TABLE_INFO = 1,
    TABLE_STRINGS = 2,
    TABLE_EVENTS = 3,
    TABLE_COUNTERS = 4,
    TABLE_NOTES = 5,
    TABLE_MODULES = 6,
    TABLE_PROCESSES = 7,
    TABLE_THREADS = 8,
    TABLE_MAPPINGS = 9,
    TABLE_LOCATIONS = 10,
    TABLE_STACKS = 11,
    TABLE_FUNCTIONS = 12,
    TABLE_FRAMES = 13,
    TABLE_SPANS = 14,
    TABLE_RAWS = 15,
    TABLE_SAMPLES = 16,
    TABLE_SOURCES = 17,
    TABLE_CRASHES = 18,
    TABLE_WAKEUPS = 20,
    TABLE_CODE_MAPS = 24,
    TABLE_OUTLINES = 25,
    TABLE_FIRST_TRACE = 32, /* from here on they are trace_rows.h's */
    TABLE_LIMIT = 48,
};

/* Sums over every sample that was ever added, including those that a writer has taken away. */
struct recording_totals {
    uint64_t samples, estimated;
    uint64_t by_end[STACK_END_COUNT + 1]; /* the last is for reasons from a later version */
    uint64_t by_state[STATE_COUNT];
    struct map self; /* location_id -> event 0's samples there; in a trace, block_id -> its runs */
                     /* (kept while recording, for the summary; a reader leaves it empty) */
};

struct table_state {
    struct hash_index interned; /* of the first interned.count rows that are in memory */
    uint64_t retired;           /* rows that a writer has taken away: the id of items[0] */
    uint64_t saved;             /* rows below this id are in the writer's file */
    u32_vector changed;         /* ids given to recording_touch() since the last flush */
};

struct recording {
    struct recording_info info;
    VECTOR(struct blob) strings;
    VECTOR(struct event) events;
    VECTOR(struct counter) counters;
    VECTOR(struct note) notes;
    VECTOR(struct module) modules;
    VECTOR(struct process) processes;
    VECTOR(struct thread) threads;
    VECTOR(struct mapping) mappings;
    VECTOR(struct location) locations;
    VECTOR(struct stack) stacks;
    VECTOR(struct function) functions;
    VECTOR(struct frame) frames;
    VECTOR(struct span) spans;
    VECTOR(struct source_digest) sources;
    VECTOR(struct crash) crashes; /* to add one, push it */
    VECTOR(struct kept_code_map) code_maps;
    VECTOR(struct kept_outline) outlines;
    VECTOR(struct blob) raws;
    VECTOR(struct sample) samples; /* a reader leaves them in order of time */
    VECTOR(struct wakeup) wakeups;
    struct trace_tables trace;

    struct chunk_file file; /* set by the reader: the chunks that stay on disk */
    bool finished;          /* false if the recorder was cut off */
    struct recording_totals totals;
    uint16_t shown_event; /* not stored: the one whose unit recording_unit() gives */
    bool weighs_bursts;   /* not stored: see recording_weigh_bursts() */
    bool full_names;      /* not stored: --full-names, which function_label() follows */
    uint32_t epoch;       /* goes up at recording_clear(), which ends the life of every id */

    /* The rest is the model's own. */
    struct table_state tables[TABLE_LIMIT];
    struct recording_lookup *lookup; /* lookup.h makes it on first use */
    void (*destroy_lookup)(struct recording_lookup *lookup);
};
