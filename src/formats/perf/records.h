/*
 * The records that the kernel's perf_event writes, taken apart. They are the same in a perf.data
 * and in the rings of footfall's own events. Results point into the record, and each function is
 * false for a record that is too short.
 */
#pragma once

#include "base/cursor.h"
#include "recording/tracker/tracker.h"
#include <linux/perf_event.h>

enum {
    PERF_BRANCH_SIZE = 24 /* from, to and flags */
};

struct perf_record {
    uint32_t type;
    uint16_t misc;
    struct cursor body;
};

/* Steps over one record. `records` stays where it is if that is not whole. */
bool perf_record_take(struct cursor *records, struct perf_record *record);

/* A record in this machine's memory. */
static inline struct perf_record perf_record_at(const struct perf_event_header *header)
{
    size_t size = MAX(header->size, sizeof(*header)) - sizeof(*header);
    return (struct perf_record){header->type, header->misc, cursor_over(header + 1, size)};
}

/* The parts of a perf_event_attr that say which fields its records have. */
struct perf_layout {
    uint64_t sample_type, read_format, branch_type, user_registers;
};

/* Whose record it is, and when and where it was written. What the layout lacks is 0. */
struct perf_origin {
    uint32_t pid, tid;
    uint64_t time;
    uint64_t id; /* of the event that was opened, also where a thread inherited it */
    uint32_t cpu;
};

struct perf_fields {
    struct perf_origin origin;
    uint64_t ip, address, period;
    struct cursor counters; /* for perf_next_counter() */
    struct cursor chain;    /* addresses and PERF_CONTEXT_* marks, innermost first */
    bool is_deferred;       /* the user's part of the chain comes later, under `cookie` */
    uint64_t cookie;
    struct cursor raw;      /* a tracepoint's fields */
    struct cursor branches; /* newest first */
    uint64_t abi;           /* PERF_SAMPLE_REGS_ABI_* */
    struct cursor registers, stack;
};

struct perf_task {
    uint32_t pid, parent_pid, tid, parent_tid;
};

/* From the start of a sample, or from the trailer that sample_id_all gives any other record. */
bool perf_decode_origin(const struct perf_layout *layout, struct perf_record record,
                        struct perf_origin *origin);
bool perf_decode_sample(const struct perf_layout *layout, struct perf_record record,
                        struct perf_fields *fields);
/* PERF_RECORD_FORK or PERF_RECORD_EXIT. */
bool perf_decode_task(struct perf_record record, struct perf_task *task);
/* PERF_RECORD_COMM. */
bool perf_decode_name(struct perf_record record, struct perf_task *task, const char **name);
/* PERF_RECORD_MMAP or PERF_RECORD_MMAP2. False also for an empty mapping. */
bool perf_decode_mapping(struct perf_record record, struct perf_task *task,
                         struct mapped_file *file);
/* PERF_RECORD_LOST or PERF_RECORD_LOST_SAMPLES. */
bool perf_decode_lost(struct perf_record record, uint64_t *count);

/* A sample of a group's leader may carry the running count of each member. False after the last. */
bool perf_next_counter(const struct perf_layout *layout, struct cursor *counters, uint64_t *id,
                       uint64_t *value);

struct perf_branch {
    uint64_t from, to;
};

struct perf_branch perf_branch_at(struct cursor branches, size_t index);
