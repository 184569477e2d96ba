/*
 * The `step` engine: ptrace stops each thread after every instruction. It is slow, and simple
 * enough to be the reference that the translator is tested against.
 *
 * A system call runs under PTRACE_SYSCALL instead, so that it counts when it is entered and a
 * restart can be told from a new call. Until --start, threads run freely with the symbol's
 * addresses in the debug registers, and stop only at system calls, where libraries appear.
 */
#pragma once

#include "capture/process/tracee.h"
#include "capture/trace/generated_names.h"
#include "capture/trace/trace_session.h"
#include "recording/trace/trace_builder.h"
#include <signal.h>

/* What a thread was last let go to do. */
enum motion {
    MOTION_FREE,       /* run until a system call or --start */
    MOTION_STEP,       /* run `instruction` */
    MOTION_TO_CALL,    /* enter the system call that `instruction` makes */
    MOTION_IN_CALL,    /* finish a system call */
    MOTION_RESTARTING, /* enter again a call that has been counted */
    MOTION_TO_HANDLER, /* enter a signal handler */
};

struct stepped_thread {
    struct tracked_thread *tracked;
    struct trace_walker *walker; /* from the first instruction that is traced */
    enum motion motion;
    bool has_callers;  /* which must be unwound when its trace begins */
    bool blocks_traps; /* though not while it steps: see step_hiding.h */
    siginfo_t signal;  /* that it was last let go with, which may end it */

    /* The instruction that it stands before. */
    uint64_t pc, stack_pointer;
    enum isa isa;
    uint8_t bytes[ARCH_LONGEST_INSTRUCTION];
    size_t size;
    struct instruction instruction;
    bool condition_holds; /* of a branch to the next instruction */

    int64_t call; /* the number of the system call that it is in */
    uint64_t call_began;
    int64_t open_call;    /* one more than the number of a call whose result is not recorded yet */
    unsigned resumptions; /* of that call, since it began or a signal came */
    uint64_t armed; /* the version of its process's starts that the debug registers hold, or 0 */
};

struct stepped_process {
    u64_vector starts, stops;
    uint64_t version;
    struct generated_names names;
};

struct step_engine {
    struct session *session;
    struct trace_session trace;
    struct trace_builder *builder;
    struct map threads;   /* tid -> struct stepped_thread */
    struct map processes; /* pid -> struct stepped_process */
    uint64_t versions;
    uint32_t launching; /* the command's pid until its exec, before which nothing is traced */
    bool releasing;     /* each thread is let go at its next stop */
};

void step_engine_deinit(struct step_engine *engine);

struct stepped_thread *step_engine_add_thread(struct step_engine *engine,
                                              struct tracked_thread *tracked);
/* Ends its trace, and forgets it. */
void step_engine_remove_thread(struct step_engine *engine, struct stepped_thread *thread,
                               uint32_t tid);

/* Of the instruction that a thread stands before. */
struct trace_place step_engine_place(struct step_engine *engine,
                                     const struct stepped_thread *thread);

/* Learns a process's mappings again, and with them where --start and --stop are. */
void step_engine_scan(struct step_engine *engine, struct tracked_process *process);

/* Asks every thread to stop, so that it notices --start or the end. */
void step_engine_interrupt_all(struct step_engine *engine);
void step_engine_release(struct step_engine *engine);
