/* Making a recording and adding to its tables, which tables.h describes. */
#pragma once

#include "recording/model/intern.h"
#include "recording/model/trace_tables.h"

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

struct recording *recording_create(void);
void recording_destroy(struct recording *recording);
/* For AUTO(recording_cleanup) struct recording *recording = ...; */
void recording_cleanup(struct recording **recording);

/* Empties every table. Keeps `info` and `events`, with their strings under new ids. */
void recording_clear(struct recording *recording);

process_id recording_add_process(struct recording *recording, const struct process *process);
thread_id recording_add_thread(struct recording *recording, const struct thread *thread);
uint32_t recording_add_mapping(struct recording *recording, const struct mapping *mapping);
uint16_t recording_add_event(struct recording *recording, const char *name, const char *unit,
                             uint64_t frequency, uint64_t period);
/* A `count` of 0 is taken as 1. */
void recording_add_sample(struct recording *recording, const struct sample *sample);

/* Makes each sample count as much as it weighs. The totals go on counting samples. */
void recording_count_weights(struct recording *recording);
/* The same for only those events that come in bursts and were sampled at a frequency. The kernel
 * changes their period all the time, so that a count of their samples says little. */
void recording_weigh_bursts(struct recording *recording);
/* Whether the samples of the shown event count its unit. */
bool recording_counts_in_unit(const struct recording *recording);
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
