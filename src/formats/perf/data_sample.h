/* The fields of a sample, and of the trailer that other records end with. Its event says which. */
#pragma once

#include "formats/perf/data_header.h"

enum {
    DATA_BRANCH_SIZE = 24 /* from, to and flags */
};

struct data_sample {
    const struct data_event *event;
    uint64_t ip, time, address, period;
    uint32_t pid, tid, cpu;
    struct cursor counters; /* for data_sample_next_counter() */
    struct cursor chain;    /* addresses and PERF_CONTEXT_* marks, innermost first */
    bool is_deferred;       /* the user's part of the chain comes later, under `cookie` */
    uint64_t cookie;
    struct cursor deferred; /* that part, once it has come */
    struct cursor branches; /* newest first */
    uint64_t abi;           /* PERF_SAMPLE_REGS_ABI_* */
    struct cursor registers, stack;
};

/* False if the record is damaged, or its event is not known. */
bool data_sample_parse(const struct data_header *header, const struct data_record *record,
                       struct data_sample *sample);

/* Of any record of the kernel's. False if it has none. */
bool data_record_time(const struct data_header *header, const struct data_record *record,
                      uint64_t *time);

/* A sample of a group's leader may carry the running count of each member. */
bool data_sample_next_counter(struct data_sample *sample, uint64_t *id, uint64_t *value);

struct data_branch {
    uint64_t from, to;
};

struct data_branch data_branch_at(struct cursor branches, size_t index);
