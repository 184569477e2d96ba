/* The QEMU that footfall starts: its command line, the log that it shares, and its end. */
#pragma once

#include "capture/remote/qemu/shared_log.h"
#include "capture/session.h"

struct emulator {
    struct launch *launch;
    struct shared_log *log;
    uint64_t start_time;
    /* Copied out of the log once QEMU has started. */
    char target_name[sizeof(((struct shared_log *)0)->target_name) + 1];
    bool is_system;
};

/* Starts the session's command with the plugin, and waits until the guest runs. `emulator` starts
 * zeroed, and is ended whether or not this fails. */
MUST_CHECK struct error *emulator_start(struct emulator *emulator, struct session *session);

/* Ends QEMU if it is running, which then counts as a success of the command. If its end
 * `was_due`, so does one that it came to by itself: which is first is a matter of chance. */
void emulator_end(struct emulator *emulator, bool was_due);

/* As QEMU's programs are named, or NULL for a mode of another CPU. */
const char *emulator_cpu_name(enum isa isa);
/* NULL if footfall does not know QEMU's CPU. */
const struct arch *emulator_arch(const struct emulator *emulator);
bool emulator_runs(const struct emulator *emulator, const struct arch *code);
