/* A target behind a GDB stub: the connection, its images, and its threads in the recording. */
#pragma once

#include "capture/remote/protocol/stub.h"
#include "capture/session.h"
#include "recording/remote/images.h"
#include "recording/remote/rtos_layout.h"
#include "recording/remote/switch_sites.h"

struct remote_target {
    struct session *session;
    struct stub stub;
    struct images images;
    struct switch_sites sites; /* of a machine */
    struct rtos_layout rtos;
    uint64_t entry;     /* of a process's program, as its stub tells; else 0 */
    struct map threads; /* the stub's id -> struct tracked_thread * */
    bool is_connected, asked_for_symbols;
};

/* The recording's ids are 32 bits and never 0; an RTOS's are often addresses. */
static inline uint32_t remote_tid(uint64_t id)
{
    return (uint32_t)id ?: 1;
}

/* Stubs number CPUs, and most name a task by its address. */
static inline bool remote_id_is_address(uint64_t id)
{
    return id > 1024;
}

/* The recording's thread for one of the stub's, added and named if it is new. */
MUST_CHECK struct error *remote_target_thread(struct remote_target *target, uint64_t id,
                                              struct tracked_thread **thread);

/* As rtos_read_task(). */
MUST_CHECK struct error *remote_target_read_task(struct remote_target *target, unsigned cpu,
                                                 uint64_t *task, char name[TASK_NAME_SIZE]);

/* Of any task of `target->rtos`, by its address. */
MUST_CHECK struct error *remote_target_describe_task(struct remote_target *target, uint64_t task,
                                                     char name[TASK_NAME_SIZE], bool *is_ready);

/* If a kernel's programs share an address, finds out which of them is there now. */
MUST_CHECK struct error *remote_target_select_overlay(struct remote_target *target,
                                                      uint64_t address);

/* Whether the stub's threads are an RTOS's tasks, of which the one CPU runs one at a time. */
bool remote_target_lists_tasks(const struct remote_target *target, const u64_vector *threads);

/* Waits for the target to stop, keeping the session going through `tick`. It halts the target after
 * `timeout` ns or when the session is to stop; a target that cannot be halted is left running. */
MUST_CHECK struct error *remote_target_wait(struct remote_target *target, uint64_t timeout,
                                            struct error *(*tick)(void *context), void *context);

/* QEMU's user mode reads nothing while the program runs, and does not stop its other threads. */
static inline bool remote_target_is_qemu_user(const struct remote_target *target)
{
    return target->stub.features.is_qemu && target->stub.features.is_process;
}
