/*
 * A thread of the target.
 *
 * The rule that keeps the program safe: whenever the kernel or the program can see a thread's
 * registers (a signal frame, a new thread, a core dump), they are the program's own. So a thread is
 * taken out of the cache before a signal is delivered or a clone or exec is made, and admitted
 * again afterwards. If the recorder dies in between, the thread is already running natively.
 */
#pragma once

#include "capture/process/seccomp_filters.h"
#include "capture/trace/translate/code/position.h"
#include "capture/trace/translate/control/thread_log.h"

enum thread_mode {
    THREAD_LAUNCHING,  /* footfall's own child, before its exec */
    THREAD_OUTSIDE,    /* its registers are the program's, and it is admitted at its next stop */
    THREAD_IN_CACHE,   /* running translated code or the runtime */
    THREAD_SUPERVISED, /* making one system call natively, or about to fault natively */
    THREAD_FINISHING,  /* making the rest of an interrupted call: see interrupted_call.h */
    THREAD_HELD,       /* let go but for the detaching, in case it must clean up after the others */
};

/* What to do with a thread that waits for an answer, once ptrace has stopped it. */
enum stop_action {
    ACTION_NONE,
    ACTION_CALL,
    ACTION_FAULT, /* there is no code where it stands: the CPU and the kernel know what follows */
    ACTION_FAR_RETURN,
    ACTION_READMIT,
    ACTION_LEAVE_LAST, /* it wants to trace the others */
};

/* A signal has been passed on, and the next stop shows whether a handler was entered. */
struct signal_delivery {
    bool under_way;
    siginfo_t details;
    struct user_regs_struct in_cache, native;
    struct position position;
};

/* See tick_deferral.h. */
struct tick_deferral {
    uint64_t last_pc; /* where the last signal found the thread */
    unsigned stalls;
    uint64_t end;  /* or 0 if no tick is deferred */
    uint64_t mask; /* the thread's own */
};

struct supervised_call {
    uint64_t pc; /* 0 for a fault */
    uint32_t head;
    bool entered, cloned;
    bool lent_memory; /* to a child process, which it may have to wait for */
};

/* See call_resumption.h. */
struct call_resumption {
    uint64_t began;      /* when the program made the call, or 0 for just now */
    uint64_t stopped_at; /* by an attach, which can take long; or 0 */
    bool job_stopped;    /* that cuts a call without a tracer too */
    unsigned unexplained;
    uint64_t counted_call; /* the `call_time` of the call that `unexplained` counts for */
};

struct translated_space;

struct translated_thread {
    uint32_t tid, pid;
    struct tracked_thread *tracked; /* NULL while it is launching */
    struct translated_space *space;
    struct shared_state *state; /* NULL until it has a slot */
    uint32_t slot;
    uint32_t generation; /* of the cache, when it was last sent into it */
    enum thread_mode mode;
    enum stop_action action;
    bool parked;            /* until the cache has been emptied */
    bool leaving;           /* alone, to run a program that cannot be traced */
    bool leaves_late;       /* see release.h */
    bool fresh;             /* it has no callers yet: it is a new thread or a new program */
    unsigned postponements; /* of its first admission */
    struct thread_log log;
    struct signal_delivery delivery;
    struct tick_deferral deferral;
    struct supervised_call call;
    struct filter_program new_filter; /* that the supervised call installs */
    struct call_resumption resumption;
};

/* Lets a stopped thread go on. */
void thread_resume(const struct translated_thread *thread, int signal);

/* Stops it with ptrace, for that to be done. */
void thread_request_stop(struct translated_thread *thread, enum stop_action action);

/* Has it ask the recorder soon. If it is in the kernel, it asks before it runs more code. */
void thread_force_request(struct translated_thread *thread);

static inline bool thread_is_in_kernel(const struct translated_thread *thread)
{
    return __atomic_load_n(&thread->state->in_kernel, __ATOMIC_SEQ_CST);
}
