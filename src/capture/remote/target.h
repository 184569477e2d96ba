/* A target behind a GDB stub: the connection, its images, and its threads in the recording. */
#pragma once

#include "capture/remote/protocol/stub.h"
#include "capture/session.h"
#include "recording/remote/images.h"

struct remote_target {
    struct session *session;
    struct stub stub;
    struct images images;
    uint64_t entry;     /* of a process's program, as its stub tells; else 0 */
    struct map threads; /* the stub's id -> struct tracked_thread * */
    bool is_connected;
};

/* Connects to the session's --remote, and finds out where the images are and whether they are what
 * the target runs. The target is then halted. `target` starts zeroed; close it in any case. */
MUST_CHECK struct error *remote_target_open(struct remote_target *target, struct session *session);
/* Leaves the target running, and puts the address in front of `error` or of its own. */
MUST_CHECK struct error *remote_target_close(struct remote_target *target, struct error *error);

/* The recording's thread for one of the stub's, added and named if it is new. NULL if the user
 * does not want it. */
MUST_CHECK struct error *remote_target_thread(struct remote_target *target, uint64_t id,
                                              struct tracked_thread **thread);

/* Waits for the target to stop, keeping the session going through `tick`. It halts the target after
 * `patience` ns or when the session is to stop; a target that cannot be halted is left running. */
MUST_CHECK struct error *remote_target_wait(struct remote_target *target, uint64_t patience,
                                            struct error *(*tick)(void *context), void *context);

/* QEMU's user mode reads nothing while the program runs, and does not stop its other threads. */
static inline bool remote_target_is_qemu_user(const struct remote_target *target)
{
    return target->stub.features.is_qemu && target->stub.features.is_process;
}
