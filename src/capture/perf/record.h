/* The layout of footfall's own perf events, and their samples as the unwinder takes them. */
#pragma once

#include "formats/perf/records.h"
#include "recording/tracker/stack_walk.h"

/* Every event is opened with these, so every record has this layout. Samples taken at a frequency
 * also have PERF_SAMPLE_PERIOD, with which a software event would ignore a fixed period. */
#define PERF_RECORD_SAMPLE_TYPE \
    (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU | \
     PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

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

/* `record` is 8-byte aligned. Each of these is false for a record that is too short. */
bool perf_parse_origin(const struct perf_event_header *record, struct perf_origin *origin);
/* `period` is the event's fixed period, or 0 if it samples at a frequency. */
bool perf_parse_sample(const struct perf_event_header *record, uint64_t period,
                       struct perf_sample *sample);

/* What the unwinder needs of a sample that has user state. */
struct unwind_input perf_sample_input(const struct perf_sample *sample);

/* Its kernel and user frames. */
struct walked_stack perf_sample_walk(const struct perf_sample *sample, struct stack_walker *walker,
                                     struct tracked_process *process);
