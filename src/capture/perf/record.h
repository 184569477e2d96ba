/* The records that footfall's own perf events write, taken apart. */
#pragma once

#include "recording/tracker/stack_walk.h"
#include <linux/perf_event.h>

/* Every event is opened with these, so every record has this layout. Samples taken at a frequency
 * also have PERF_SAMPLE_PERIOD, with which a software event would ignore a fixed period. */
#define PERF_RECORD_SAMPLE_TYPE \
    (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU | \
     PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

/* Whose record it is, and when and where it was written. */
struct perf_origin {
    uint32_t pid, tid;
    uint64_t time;
    uint64_t id; /* of the event that footfall opened, also where a thread inherited it */
    uint32_t cpu;
};

/* It points into the record. */
struct perf_sample {
    struct perf_origin origin;
    uint64_t ip, period;
    size_t size; /* of the record */
    bool in_kernel;
    const uint64_t *kernel_chain, *user_chain; /* leaf first, without context markers */
    size_t kernel_count, user_count;
    uint64_t abi;
    const struct arch *arch; /* NULL if there is no user state */
    struct registers registers;
    const uint8_t *stack;
    size_t stack_size;
};

struct perf_task {
    uint32_t pid, parent_pid, tid, parent_tid;
};

/* `record` is 8-byte aligned. Each of these is false for a record that is too short. */
bool perf_parse_origin(const struct perf_event_header *record, struct perf_origin *origin);
/* `period` is the event's fixed period, or 0 if it samples at a frequency. */
bool perf_parse_sample(const struct perf_event_header *record, uint64_t period,
                       struct perf_sample *sample);
bool perf_parse_task(const struct perf_event_header *record, struct perf_task *task);
bool perf_parse_name(const struct perf_event_header *record, struct perf_task *task,
                     const char **name);
bool perf_parse_mapping(const struct perf_event_header *record, struct mapped_file *file);
bool perf_parse_lost(const struct perf_event_header *record, uint64_t *count);

/* What the unwinder needs of a sample that has user state. */
struct unwind_input perf_sample_input(const struct perf_sample *sample);

/* Its kernel and user frames. */
struct walked_stack perf_sample_walk(const struct perf_sample *sample, struct stack_walker *walker,
                                     struct tracked_process *process);
