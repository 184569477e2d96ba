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
#include "recording/model/trace_tables.h"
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
    TABLE_FIRST_TRACE = 32, /* from here on they are trace_tables.h's */
    TABLE_LIMIT = 48,
};

/* Counters that views know. Captures add others of their own. */
#define COUNTER_LOST "lost"                 /* samples that the kernel or a full queue dropped */
#define COUNTER_LOST_RECORDS "lost_records" /* other records, such as mappings, likewise */
#define COUNTER_THROTTLED "throttled"       /* times that the kernel paused sampling */
#define COUNTER_UNREAD_INTERPRETER_STACKS "unread_interpreter_stacks"
#define COUNTER_UNSEEN_CPU "unseen_cpu_ns" /* in the kernel, which could not be sampled */
#define COUNTER_HALTED "halted_ns"         /* how long the target was kept stopped */
#define COUNTER_INSTRUCTIONS "instructions"
#define COUNTER_BRANCHES "branches"
#define COUNTER_RELEASED "released_processes" /* that could not be traced to their end */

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
    bool full_names;      /* not stored: --full-names, which function_label() follows */
    uint32_t epoch;       /* goes up at recording_clear(), which ends the life of every id */

    /* The rest is the model's own. */
    struct table_state tables[TABLE_LIMIT];
    struct recording_lookup *lookup;
};

struct recording *recording_create(void);
void recording_destroy(struct recording *recording);
/* For AUTO(recording_cleanup) struct recording *recording = ...; */
void recording_cleanup(struct recording **recording);

/* Empties every table. Keeps `info` and `events`, with their strings under new ids. */
void recording_clear(struct recording *recording);

/* Interning: an equal row that exists is found, else one is added. */
string_id recording_intern_bytes(struct recording *recording, const void *bytes, size_t size);
string_id recording_intern_string(struct recording *recording, const char *string); /* or NULL */
module_id recording_intern_module(struct recording *recording, const struct module *module);
function_id recording_intern_function(struct recording *recording, const struct function *function);
frame_id recording_intern_frame(struct recording *recording, const struct frame *frame);
location_id recording_intern_location(struct recording *recording, module_id module,
                                      uint64_t address, enum location_kind kind);
stack_id recording_intern_stack(struct recording *recording, stack_id caller, location_id location);
/* A location that is only a name, for formats without addresses and for markers. */
location_id recording_intern_named(struct recording *recording, module_id module, const char *name,
                                   enum function_flags flags);

process_id recording_add_process(struct recording *recording, const struct process *process);
thread_id recording_add_thread(struct recording *recording, const struct thread *thread);
uint32_t recording_add_mapping(struct recording *recording, const struct mapping *mapping);
uint16_t recording_add_event(struct recording *recording, const char *name, const char *unit,
                             uint64_t frequency, uint64_t period);
/* A `count` of 0 is taken as 1. */
void recording_add_sample(struct recording *recording, const struct sample *sample);

/* Makes each sample count as much as it weighs. The totals go on counting samples. */
void recording_count_weights(struct recording *recording);
/* Only counts it, in all the totals but `self`. */
void recording_totals_add(struct recording_totals *totals, const struct sample *sample);

uint64_t recording_totals_cut(const struct recording_totals *totals);

/* A sample's registers and the bytes from its stack pointer up. */
struct raw_state {
    enum isa isa;
    struct registers registers;
    const uint8_t *stack;
    size_t stack_size;
};

uint32_t recording_add_raw(struct recording *recording, const struct raw_state *raw);
/* False if the sample has none. */
bool recording_sample_raw(const struct recording *recording, const struct sample *sample,
                          struct raw_state *raw);

/* Call after changing a row in place, so that the writer saves it again. `info` needs no call. */
void recording_touch(struct recording *recording, enum table table, uint32_t id);

/* Adds a note unless the same one is there, and tells whether it did. */
bool recording_add_note(struct recording *recording, const char *format, ...) PRINTF_LIKE(2);

void recording_add_to_counter(struct recording *recording, const char *name, uint64_t amount);
void recording_set_counter(struct recording *recording, const char *name, uint64_t value);
uint64_t recording_counter(const struct recording *recording, const char *name); /* 0 if absent */

static inline const char *recording_string(const struct recording *recording, string_id id)
{
    return recording->strings.items[id].bytes;
}

/* "cpu", "wall", "trace"; "running", "runnable", "blocked". */
const char *recording_mode_name(enum recording_mode mode);
const char *thread_state_name(enum thread_state state);

/* What views count: "samples", "instructions", or an event's own unit. */
const char *recording_unit(const struct recording *recording);
uint64_t recording_duration(const struct recording *recording);
/* These count a process or thread once, however often it calls exec. */
size_t recording_process_count(const struct recording *recording);
size_t recording_thread_count(const struct recording *recording);
