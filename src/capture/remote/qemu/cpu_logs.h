/* Reads the rings in which QEMU's CPUs log their blocks, in order of time, into the flow. */
#pragma once

#include "capture/remote/qemu/descriptions.h"
#include "recording/remote/tasks.h"

struct cpu_log {
    uint64_t tail, head;
    uint64_t time;
    struct task *task;           /* that it runs; NULL between the threads of user mode */
    struct described_shape last; /* of the last block */
    uint32_t branching;          /* the flow's last block, or 0 if that was cut short */
    bool is_waiting;             /* for another CPU's earlier EVENT_RESTORE */

    /* It has restored registers that its task did not save. That holds for so many more blocks. */
    unsigned restored_for;
    struct shared_restore restore;
    bool has_registers;
    struct shared_registers registers;
};

struct cpu_logs {
    struct session *session;
    struct descriptions *descriptions;
    struct tasks *tasks;
    VECTOR(struct cpu_log) cpus;
    uint64_t next_restore, restore_limit; /* sequence numbers */
    struct cpu_log *switching;            /* the CPU of the last of those events */
    uint32_t thread_count;
};

/* Set the first three members, and zero the rest. */
void cpu_logs_deinit(struct cpu_logs *logs);

/* Takes what has been logged so far, and tells how many words that was. */
MUST_CHECK struct error *cpu_logs_read(struct cpu_logs *logs, uint64_t *words);

/* After QEMU has ended and all is read: counts what each CPU did of its last block. */
void cpu_logs_close(struct cpu_logs *logs, bool crashed);
