/* Takes one round of samples from a halted target: of its threads, its CPUs, or an RTOS's tasks. */
#pragma once

#include "capture/remote/backtrace.h"

struct sampled_threads {
    struct remote_target *target;
    struct backtrace backtrace;
    u64_vector listed;
    struct map tasks; /* a hash of the address and the name -> struct tracked_thread * */
    uint64_t next_library_scan;
    bool has_seen_tasks_listed;
    /* A Cortex-M's fault that was being handled in the last round, and in how many in a row. */
    struct crash fault;
    uint64_t fault_rounds;
};

void sampled_threads_init(struct sampled_threads *threads, struct remote_target *target);
void sampled_threads_deinit(struct sampled_threads *threads);

/* `round` has the time and the weight. */
MUST_CHECK struct error *sampled_threads_take(struct sampled_threads *threads, struct sample round);
/* Adds a crash, and notes on what could not be seen. */
void sampled_threads_finish(struct sampled_threads *threads);
