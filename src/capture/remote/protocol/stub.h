/*
 * A client for GDB's remote protocol in all-stop mode: the target is either halted, and answers
 * questions, or running, and can only be waited for or halted. Nothing that a stub sends is
 * trusted, and nothing that it asks of the host, such as opening a file, is done.
 */
#pragma once

#include "capture/remote/protocol/layout.h"
#include "capture/remote/protocol/wire.h"

/* In the protocol's own numbering. */
enum {
    STUB_SIGINT = 2,
    STUB_SIGTRAP = 5
};

enum stop_kind {
    STOP_TRAP,   /* a step ended, or a breakpoint was hit */
    STOP_HALT,   /* because it was asked to */
    STOP_SIGNAL, /* the program has a signal coming, which it gets only if a resume passes it on */
    STOP_THREAD_BEGAN,
    STOP_THREAD_ENDED,
    STOP_EXEC,
    STOP_EXITED, /* the target is gone */
};

struct stop {
    enum stop_kind kind;
    uint8_t signal;
    uint64_t thread;                /* 0 if the stub names none */
    struct register_file registers; /* those that came with it */
};

struct stub_features {
    size_t packet_size;
    bool description, threads_document, libraries, svr4_libraries, auxiliary_vector;
    bool vcont, thread_events;
    bool is_qemu;
    /* It debugs a process rather than a machine: it reports signals, and has no interrupts. */
    bool is_process;
    /* It serves a debug probe, and so leaves the core halted when its client detaches. */
    bool detach_leaves_halted;
    bool lists_cores; /* as probe-rs does; the threads of other probes are an RTOS's tasks */
    bool has_non_stop;
    bool is_black_magic;
    bool lacks_single_registers, lacks_threads; /* found out on the first try */
};

struct breakpoint {
    uint64_t address;
    uint8_t size; /* of the instruction that the stub is to put there */
    bool hardware;
};

struct stub {
    struct wire wire;
    struct stub_features features;
    struct layout layout;
    struct stop stop; /* the last */
    bool running;
    bool runs_freely;  /* see stub_run_freely() */
    bool halt_is_owed; /* one was asked for, and the target stopped for another reason first */
    bool holds_new_threads;
    unsigned step_mask, initial_step_mask;   /* both 0 unless the stub can mask steps */
    uint64_t register_thread, resume_thread; /* as last selected; 0 if not known */
    VECTOR(struct breakpoint) breakpoints;
    const char *restore_command; /* for the monitor: see stub_step_into_interrupts() */
    bool takes_breakpoints;      /* it has, in stub_run_to() */
    unsigned replies_owed;       /* to breakpoint packets that were sent ahead */
};

/* Learns what the stub at the end of `stub->wire`, which is open, can do. The rest of `stub` starts
 * zeroed. The target is then halted. `expected` is as for layout_init(). */
MUST_CHECK struct error *stub_connect(struct stub *stub, const struct arch *expected);
/* Removes the breakpoints and leaves the target running. */
MUST_CHECK struct error *stub_release(struct stub *stub);
void stub_deinit(struct stub *stub);

static inline bool stub_has_exited(const struct stub *stub)
{
    return stub->stop.kind == STOP_EXITED;
}

/* --- While it is halted (query.c) --- */

/* Reads as much as it can from the start of the range; memory that is not there is no error. */
MUST_CHECK struct error *stub_read_memory(struct stub *stub, uint64_t address, void *bytes,
                                          size_t size, size_t *read);
MUST_CHECK struct error *stub_write_memory(struct stub *stub, uint64_t address, const void *bytes,
                                           size_t size);
/* Adds the registers of the `g` packet, which include the pc, to `file`. */
MUST_CHECK struct error *stub_read_registers(struct stub *stub, uint64_t thread,
                                             struct register_file *file);
/* Adds one unless it is there. Only the pc is sure to be there afterwards. */
MUST_CHECK struct error *stub_read_register(struct stub *stub, uint64_t thread, unsigned role,
                                            struct register_file *file);

/* Replaces `contents` with an object of qXfer's, or leaves it empty if the stub has no such. */
MUST_CHECK struct error *stub_read_object(struct stub *stub, const char *object, const char *annex,
                                          struct buffer *contents);
MUST_CHECK struct error *stub_read_document(struct stub *stub, const char *object,
                                            const char *annex, xml_document *document);

/* Threads, or a machine's CPUs. A stub that knows of none has the one thread 0. */
MUST_CHECK struct error *stub_list_threads(struct stub *stub, u64_vector *threads);
/* The caller frees the name, which is NULL if the stub gives none. */
MUST_CHECK struct error *stub_thread_name(struct stub *stub, uint64_t thread, char **name);

/* The thread or task that the CPU runs, or 0 if the stub knows of none. */
MUST_CHECK struct error *stub_current_thread(struct stub *stub, uint64_t *thread);

/* Answers the stub's questions for symbols, by which it finds an RTOS's tasks. `asked` tells
 * whether it had any. `find` gives false for a name that it does not know. */
MUST_CHECK struct error *stub_offer_symbols(struct stub *stub,
                                            bool (*find)(void *context, const char *name,
                                                         uint64_t *address),
                                            void *context, bool *asked);

/* Runs a command of the stub's monitor, and appends what it prints. */
MUST_CHECK struct error *stub_monitor(struct stub *stub, const char *command,
                                      struct buffer *output);

/* --- Running (control.c) --- */

/* Makes these the only breakpoints. `accepted`, unless NULL, tells whether it took them all. */
MUST_CHECK struct error *stub_set_breakpoints(struct stub *stub, const struct breakpoint *wanted,
                                              size_t count, bool *accepted);

/* What QEMU keeps out while it steps: at first both. Other stubs decide for themselves. */
enum step_mask {
    STEP_ENABLE = 1,
    STEP_WITHOUT_INTERRUPTS = 2,
    STEP_WITHOUT_TIMERS = 4
};

MUST_CHECK struct error *stub_set_step_mask(struct stub *stub, unsigned mask);

/* By default OpenOCD lets a Cortex-M's handlers run unseen before each step, and pyOCD keeps them
 * out. This makes both step into them, until stub_release(). */
MUST_CHECK struct error *stub_step_into_interrupts(struct stub *stub);

/* Whether a new thread is to stop the target before it runs. gdbserver 13 crashes if a thread exits
 * while this is on, and if a new thread is resumed while it is off. */
MUST_CHECK struct error *stub_hold_new_threads(struct stub *stub, bool wanted);

struct resumption {
    uint64_t thread;
    bool step;
    uint8_t signal; /* to give the thread, or 0 */
};

/* Removes the breakpoints and steps these threads alone. Without vCont only the first counts. */
MUST_CHECK struct error *stub_step(struct stub *stub, const struct resumption *steps, size_t count);
/* Resumes every thread, and passes on the signal that the last stop was for. */
MUST_CHECK struct error *stub_continue(struct stub *stub);

/* Resumes a Cortex-M for good, in such a way that its memory can still be read and written. */
MUST_CHECK struct error *stub_run_freely(struct stub *stub);

/* Sets breakpoints likewise, and if the stub takes them resumes one thread alone. */
MUST_CHECK struct error *stub_run_to(struct stub *stub, uint64_t thread,
                                     const struct breakpoint *breakpoints, size_t count,
                                     bool *accepted);

/* Until it stops, which sets `stop` and clears `running`, or until the deadline. */
MUST_CHECK struct error *stub_wait(struct stub *stub, uint64_t deadline);
/* Stops it if it is running. It may turn out to have stopped for another reason. */
MUST_CHECK struct error *stub_halt(struct stub *stub);

/* Takes the wire's last reply as a stop reply. False if it is none. */
bool stub_parse_stop(struct stub *stub);
/* Steps over a thread id, which may be in the form that names its process too. */
bool stub_parse_thread(const char **text, uint64_t *thread);
