/*
 * What the engines that trace local processes share. An engine runs like this:
 *
 *     trace_session_begin(), then create a sink or a builder with the options that it gives
 *     often: trace_sink_tick() and session_tick()
 *     trace_sink_finish(), then trace_session_check_bounds()
 */
#pragma once

#include "capture/session.h"
#include "recording/trace/trace_sink.h"
#include <signal.h>

struct stack_walker;

struct trace_session {
    struct session *session;
    struct stack_walker *walker;
    bool start_found, stop_found; /* set by trace_session_find_bounds() */
    bool started;                 /* the engine sets it at --start; true at once without that */
};

void trace_session_init(struct trace_session *trace, struct session *session);
void trace_session_deinit(struct trace_session *trace);

/* Calls session_begin(). The engine adds `stack_pointers` and `tsc_times` to the options. */
MUST_CHECK struct error *trace_session_begin(struct trace_session *trace, const char *engine,
                                             struct trace_sink_options *options);

/* Appends the addresses, at run time, of --start and of --stop that lie in a region. */
void trace_session_find_bounds(struct trace_session *trace, const struct code_region *region,
                               u64_vector *starts, u64_vector *stops);
/* The same for all the code that the tracker knows a process to have now. */
void trace_session_find_all_bounds(struct trace_session *trace, struct tracked_process *process,
                                   u64_vector *starts, u64_vector *stops);

/* At the end: an error if no binary had --start, and notes for the lesser surprises. */
MUST_CHECK struct error *trace_session_check_bounds(struct trace_session *trace);

/* Module 0 if no mapping holds the address. */
struct trace_place trace_session_place(struct trace_session *trace, struct tracked_process *process,
                                       uint64_t address);

typedef VECTOR(struct trace_caller) caller_vector;

/* For trace_stream_seed(): the callers of a thread that is stopped with its own registers, which
 * tracee_read_registers() reads. Tells whether they are all. */
bool trace_session_find_callers(struct trace_session *trace, struct tracked_thread *thread,
                                const struct registers *registers, enum isa isa,
                                caller_vector *callers);

/* Keeps how a process ended, for the views. Call it before tracker_exit() of its last thread. */
void trace_session_note_exit(struct trace_session *trace, const struct tracked_process *process,
                             int wait_status);

/* A thread is ending, and `signal` was the last thing that it was given, at `pc`. If that is what
 * ended it, keeps why the signal was raised. */
void trace_session_note_crash(struct trace_session *trace, const struct tracked_thread *thread,
                              const siginfo_t *signal, uint64_t pc, int wait_status);

/* Counts a system call that interrupted_call_resume() could not mend, and tells the user. */
void trace_session_note_cut_call(struct trace_session *trace);
