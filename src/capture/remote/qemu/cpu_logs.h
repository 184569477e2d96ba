/* Reads the rings in which QEMU's CPUs log their blocks, in order of time, into the flow. */
#pragma once

#include "capture/remote/qemu/descriptions.h"

struct cpu_log {
    uint64_t tail, head;
    uint64_t time;
    struct tracked_thread *tracked; /* NULL between threads */
    struct flow_thread *thread;     /* NULL too if the user does not want it */
    struct block_shape last;        /* of the last block */
};

struct cpu_logs {
    struct session *session;
    struct descriptions *descriptions;
    VECTOR(struct cpu_log) cpus;
    uint32_t thread_count;
};

/* Set the first two members, and zero the rest. */
void cpu_logs_deinit(struct cpu_logs *logs);

/* Takes what has been logged so far, and tells how many words that was. */
MUST_CHECK struct error *cpu_logs_read(struct cpu_logs *logs, uint64_t *words);

/* After QEMU has ended and all is read: counts what each CPU did of its last block. */
void cpu_logs_close(struct cpu_logs *logs, bool crashed);
