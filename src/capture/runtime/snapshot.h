/* An interpreter's frames, read as soon as possible after its thread's native stack was copied. */
#pragma once

#include "capture/runtime/instances.h"

/* All zeroes is one that was not read. */
struct runtime_snapshot {
    struct runtime_stack stack;
    uint64_t serial; /* of the instance that owns its functions */
    bool is_exact;   /* the thread had not run on since the copy */
};

void runtime_snapshot_deinit(struct runtime_snapshot *snapshot);

/* Any thread may call this. False, and quickly, if the process has no interpreter. */
bool runtime_snapshot_take(struct runtime_instances *instances, uint32_t pid, uint32_t tid,
                           const struct unwind_input *input, struct runtime_snapshot *snapshot);

/* Gives a thread the name that its interpreter has for it. */
void runtime_snapshot_name_thread(struct runtime_instances *instances,
                                  const struct runtime_snapshot *snapshot,
                                  struct tracked_thread *thread);

/* The name of the interpreter's own lock that a futex is part of, or NULL. It sets the thread that
 * holds it, or 0. The answer is that of the process's latest snapshot. */
const char *runtime_snapshot_lock_at(struct runtime_instances *instances, uint32_t pid,
                                     uint64_t address, uint32_t *holder);
