/* The QEMU that footfall starts: its command line, the log that it shares, and its end. */
#pragma once

#include "capture/remote/qemu/shared_log.h"
#include "capture/session.h"

struct emulator {
    struct launch *launch;
    struct shared_log *log;
    int log_descriptor, plugin_descriptor; /* QEMU opens them through /proc */
    int process; /* a pidfd of QEMU, if the command is something that started it; else -1 */
    uint64_t start_time;
    /* Copied out of the log once QEMU has started. */
    char target_name[sizeof(((struct shared_log *)0)->target_name) + 1];
    bool is_system;
};

/* Creates the log, for the caller to put in what the plugin is to watch. Deinit it whether or
 * not this fails. */
MUST_CHECK struct error *emulator_init(struct emulator *emulator);
void emulator_deinit(struct emulator *emulator);

/* As far as the name in the command tells, before it runs. */
bool emulator_is_user_mode(char *const *command);

/* Starts the session's command with the plugin, and waits until the guest runs. */
MUST_CHECK struct error *emulator_start(struct emulator *emulator, struct session *session);

bool emulator_has_ended(struct emulator *emulator);
/* Ends QEMU if it is running, which then counts as a success of the command. If its end
 * `was_due`, so does one that it came to by itself: which is first is a matter of chance. */
void emulator_end(struct emulator *emulator, bool was_due);

/* As QEMU's programs are named, or NULL for a mode of another CPU. */
const char *emulator_cpu_name(enum isa isa);
/* NULL if footfall does not know QEMU's CPU. */
const struct arch *emulator_arch(const struct emulator *emulator);
bool emulator_runs(const struct emulator *emulator, const struct arch *code);
