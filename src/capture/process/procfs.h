/* What /proc says about live processes. Any of them may end at any moment. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

enum {
    THREAD_NAME_SIZE = 64 /* 16 for a user's thread, but the kernel's have longer names */
};

/* From /proc/TID/status. */
struct thread_status {
    char name[THREAD_NAME_SIZE];
    char state; /* R, S, D, T, t, Z, ... */
    uint32_t pid, parent, tracer;
    uint32_t inner_tid;        /* as the thread's own pid namespace numbers it */
    uint32_t uids[3], gids[3]; /* real, effective, saved */
    uint64_t permitted_capabilities, effective_capabilities;
    uint64_t pending_signals, blocked_signals, caught_signals; /* bit N - 1 for signal N */

    uint32_t seccomp; /* 0 none, 1 strict, 2 a filter */
    uint64_t sleeps;  /* times that it has left a CPU of its own accord */
    bool has_memory;  /* false for a kernel thread and for a zombie */
};

/* False, with errno set, if there is no such thread. */
bool procfs_read_status(uint32_t tid, struct thread_status *status);

/* Replaces `tids` with the process's threads. The error's number is ESRCH if it has ended. */
MUST_CHECK struct error *procfs_list_threads(uint32_t pid, u32_vector *tids);

/* Appends the processes that are now children of any of the process's threads. */
void procfs_list_children(uint32_t pid, u32_vector *pids);

/* Whether the process's group is the one that its terminal belongs to now. */
bool procfs_is_in_foreground(uint32_t pid);

/* Appends the entries of a folder whose names are numbers. False, with errno set, on failure. */
bool procfs_list_numbers(const char *folder, u32_vector *numbers);

/* Appends the numbers in a text, which white space parts. */
void procfs_parse_numbers(const char *text, u32_vector *numbers);

/* Whether footfall is in a pid namespace other than the machine's own. */
bool procfs_in_pid_namespace(void);

/* Lifts footfall's own limit on open descriptors as far as it may, and gives the new limit. Call it
 * after launch_prepare(), so that the command keeps the old one. */
uint64_t procfs_raise_descriptor_limit(void);
