/*
 * Deals out the blocks that a machine's CPUs run to its tasks, each of which is a thread of the
 * flow. A task's thread sees its switch as an ordinary call or interrupt that takes long to return.
 *
 * A task is known by a key: the address at which its registers were saved, or its stack pointer.
 * Either is the same when it is resumed, and no other task can have it meanwhile.
 */
#pragma once

#include "recording/remote/flow.h"
#include "recording/remote/switch_sites.h"

#define COUNTER_TASK_SWITCHES "task_switches"

enum {
    TASK_KEY_LIMIT = 64
};

struct task {
    struct flow_thread *thread;
    uint64_t keys[TASK_KEY_LIMIT]; /* saved and not yet restored, oldest first */
    unsigned key_count;
    unsigned unnamed_for;  /* blocks; a task that begins in a handler shows its entry after that */
    uint64_t suspended_at; /* the count of switches; 0 while it runs */
    bool is_cpu;           /* it is what a CPU ran before any task */
};

struct tasks {
    struct flow *flow;
    const struct images *images;
    const struct switch_sites *sites;
    /* Keys are stack pointers, and tasks may have been suspended before the trace began. */
    bool is_stepped;

    VECTOR(struct task *) list;
    struct map suspended; /* key -> task */
    uint64_t switches;
};

/* Set the first four members, and zero the rest. The flow closes the threads. */
void tasks_deinit(struct tasks *tasks);

struct task *tasks_add_cpu(struct tasks *tasks, struct flow_thread *thread);
/* As flow_close_thread(). This frees the task. */
void tasks_end(struct tasks *tasks, struct task *task, uint32_t completed);
/* Puts the count of switches into the recording. */
void tasks_report(const struct tasks *tasks, struct recording *recording);

void task_save(struct task *task, uint64_t key);
/* Whether the task saved this key itself. That key and the later ones are then used up. */
bool task_restore(struct task *task, uint64_t key);

/* The task has left the flow's block `from` by a SITE_RESUME or SITE_START, for the block `to`,
 * with a key that is not its own, or 0. Gives the task that runs `to`. */
struct task *tasks_switch(struct tasks *tasks, struct task *task, uint64_t key, uint32_t from,
                          uint32_t to, uint64_t time);

/* Tell it of each step while `unnamed_for` is not 0. */
void tasks_seek_entry(struct tasks *tasks, struct task *task, uint32_t from, uint32_t to);
/* The name that its RTOS has for it, or "". */
void task_set_name(struct task *task, const char *name);
