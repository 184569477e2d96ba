/*
 * Follows a stepped CPU from task to task. A return or the end of a handler brings the stack
 * pointer back to what it was before the call or the interrupt, so that value is a task's key.
 */
#pragma once

#include "capture/remote/step/fetcher.h"
#include "recording/remote/tasks.h"

struct task_switches {
    struct remote_target *target;
    struct tasks tasks;
};

/* One CPU, before its next step. */
struct stepped_cpu {
    struct task *task;
    unsigned index;
    uint64_t stack_pointer;
    bool is_in_handler; /* of a Cortex-M */
    bool is_switching;  /* it has left a switch by a tail call */
};

void task_switches_init(struct task_switches *switches, struct remote_target *target,
                        struct flow *flow);
void task_switches_deinit(struct task_switches *switches);

/* Begins with a thread of the flow, which is named after the RTOS's task if one runs. */
MUST_CHECK struct error *task_switches_add_cpu(struct task_switches *switches,
                                               struct stepped_cpu *cpu, struct flow_thread *thread,
                                               const struct register_file *registers);

/* A step has led from one instruction to another. Leaves the task that runs it in `cpu`. */
MUST_CHECK struct error *task_switches_observe(struct task_switches *switches,
                                               struct stepped_cpu *cpu, uint64_t id,
                                               const struct remote_instruction *from,
                                               const struct remote_instruction *to,
                                               struct register_file *registers);
