/*
 * The recorder's side of translation. One thread of footfall does all of it, in one loop: it serves
 * the requests that translated code makes through shared memory, and the stops of ptrace.
 *
 * The rule that keeps the program safe: whenever the kernel or the program can see a thread's
 * registers (a signal frame, a new thread, a core dump), they are the program's own. So a thread is
 * taken out of the cache before a signal is delivered or a clone or exec is made, and admitted
 * again afterwards. If the recorder dies in between, the thread is already running natively.
 */
#pragma once

#include "capture/process/seccomp_filters.h"
#include "capture/session.h"
#include "capture/trace/trace_session.h"
#include "capture/trace/translate/code/hot_paths.h"
#include "capture/trace/translate/code/position.h"
#include "capture/trace/translate/control/waiting.h"
#include <sys/ptrace.h>

#define SEIZE_OPTIONS \
    (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | \
     PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)

enum {
    SYSTEM_CALL_STOP = SIGTRAP | 0x80,
    CODE_SEGMENT_64 = 0x33
};

enum guest_mode {
    GUEST_LAUNCHING,  /* footfall's own child, before its exec */
    GUEST_OUTSIDE,    /* its registers are the program's, and it is admitted at its next stop */
    GUEST_IN_CACHE,   /* running translated code or the runtime */
    GUEST_SUPERVISED, /* making one system call natively, or about to fault natively */
    GUEST_HELD,       /* let go but for the detaching, in case it must clean up after the others */
};

/* What to do with a thread that waits for an answer, once ptrace has stopped it. */
enum errand {
    ERRAND_NONE,
    ERRAND_CALL,
    ERRAND_FAULT, /* there is no code where it stands: the CPU and the kernel know what follows */
    ERRAND_FAR_RETURN,
    ERRAND_READMIT,
    ERRAND_LEAVE_LAST, /* it wants to trace the others */
};

/* A signal has been passed on, and the next stop shows whether a handler was entered. */
struct delivery {
    bool under_way;
    struct user_regs_struct in_cache, native;
    struct position position;
};

/* See respite.c. */
struct respite {
    uint64_t last_pc; /* where the last signal found the thread */
    unsigned stalls;
    uint64_t end;  /* or 0 if it has none now */
    uint64_t mask; /* its own */
};

/* A thread's log: two buffers, so that it can fill one while the other is copied. */
struct guest_log {
    struct trace_stream *stream; /* NULL until the thread is first recorded */
    bool recorded;               /* else its log is thrown away */
    bool standing;               /* the stream has been told where the thread stands */
    unsigned buffer;
    size_t passed; /* bytes of that buffer that the stream has had */
};

/* A thread of the target. */
struct guest {
    uint32_t tid, pid;
    struct tracked_thread *tracked; /* NULL while it is launching */
    struct space *space;
    struct shared_state *state; /* NULL until it has a slot */
    uint32_t slot;
    uint32_t generation; /* of the cache, when it was last sent into it */
    enum guest_mode mode;
    enum errand errand;
    bool parked;            /* until the cache has been emptied */
    bool leaving;           /* alone, to run a program that cannot be traced */
    bool leaves_late;       /* see release.c */
    bool fresh;             /* it has no callers yet: it is a new thread or a new program */
    unsigned postponements; /* of its first admission */
    struct delivery delivery;
    struct respite respite;
    struct guest_log log;

    /* A supervised system call. */
    uint64_t call_pc; /* 0 for a fault */
    uint32_t call_head;
    bool call_entered, gave_birth;
    bool lent_memory; /* to a child process, which it may have to wait for */
    struct filter_program new_filter;

    /* A system call that is made again after an EINTR that the program would not have seen. */
    bool job_stopped;
    unsigned unexplained_restarts;
    uint64_t deadline; /* when to interrupt it, or 0 */
};

/* Memory that both sides map. */
struct shared_memory {
    uint8_t *local;
    uint64_t remote;
    size_t size;
};

struct slot {
    uint8_t *local;
    uint64_t remote;
    struct guest *guest;
};

typedef VECTOR(struct guest *) guest_vector;

/* An address space, which a child of vfork shares with its parent. */
struct space {
    struct translator *translator;
    guest_vector guests;
    struct filters filters;
    bool filters_known;

    /* The rest is there once `control` is. */
    struct space_control *control;
    uint8_t *owner_pages; /* the control block again, and a private page: see waiting_own() */
    uint32_t heard;       /* its bell */
    struct code_source source;
    struct code_cache cache;
    struct translation translation;
    struct hot_paths hot_paths;
    VECTOR(struct shared_memory) mappings; /* the cache and the first slots, then more slots */
    VECTOR(struct slot) slots;
    u32_vector free_slots;
    size_t slot_limit;
    uint64_t scratch_end; /* see injection.h */
    u64_vector starts, stops;
    struct map place_forks; /* address -> a fork that only names it */

    unsigned requests; /* but for full logs */
    bool emptying;     /* the cache is full, and its threads have been summoned */
    bool leaving;
    bool has_sleepers; /* threads that leave late */
    struct guest *held;
};

struct translator {
    struct session *session;
    struct trace_session trace;
    struct trace_sink *sink; /* once recording has begun */
    struct waiting waiting;
    size_t cache_size, log_size;
    struct map guests;    /* by tid */
    struct map unclaimed; /* tid -> first stop, of new threads whose parent has yet to report */
    VECTOR(struct space *) spaces;
    struct describer describer;
    struct placements placements;
    struct map histories; /* by program */
    struct superblock_plan plan;

    bool leaving;
    uint64_t leaving_since;
    uint64_t next_deadline;           /* the earliest of any guest, or UINT64_MAX */
    uint64_t first_time, first_ticks; /* the same moment by the clock and by rdtsc */
    struct error *error;
};

/* Counts have no call stacks, and so no use for them. */
static inline bool translator_logs_stack_pointers(const struct translator *translator)
{
    return !translator->session->request->counts || translator->session->region;
}

/* loop.c */
MUST_CHECK struct error *translator_run(struct session *session);
/* The first thread is ready to run in the cache. */
MUST_CHECK struct error *translator_begin(struct translator *translator);
/* Lets go of every thread, and ends with `error` unless it is NULL. */
void translator_leave(struct translator *translator, struct error *error);

/* targets.c */
MUST_CHECK struct error *translator_launch(struct translator *translator);
MUST_CHECK struct error *translator_attach(struct translator *translator, uint32_t pid);
/* Why running that file under ptrace would change what it does, or NULL. */
const char *translator_exec_obstacle(uint32_t tid, const char *path);

/* space.c */
/* For the program that a process runs now. It keeps the filters of `earlier`, which may be NULL. */
struct space *space_create(struct translator *translator, uint32_t pid,
                           const struct space *earlier);
struct space *space_fork(const struct space *parent);
void space_destroy(struct space *space);
/* Tells the user why a process is not traced, as an error if nothing is yet. It takes `reason`. */
void translator_explain(struct translator *translator, const struct guest *guest,
                        struct error *reason);
/* The same, and lets go of the threads of its address space. */
void space_give_up(struct space *space, const struct guest *guest, struct error *reason);
/* Looks for code at an address that the cache could not translate. */
bool space_discover(struct space *space, const struct guest *guest, uint64_t address);
/* Records where a process of the space has its modules, from the placer's `first` on. */
void space_note_shifts(const struct space *space, process_id process, size_t first);
void space_forget(struct space *space, uint64_t start, uint64_t end, bool unmapped);
void space_begin_emptying(struct space *space);
/* Empties the cache and sends its threads on, if all have left it. */
void space_try_emptying(struct space *space);
struct trace_place space_place(struct space *space, const struct guest *guest, uint64_t address);
fork_id space_place_fork(struct space *space, const struct guest *guest, uint64_t address);

/* memory.c: each works through a thread that is stopped with the program's own registers. */
MUST_CHECK struct error *space_give_slot(struct space *space, struct guest *guest,
                                         const struct user_regs_struct *registers);
void space_take_slot(struct space *space, struct guest *guest);
MUST_CHECK struct error *space_unmap_in_target(struct space *space, struct guest *guest,
                                               const struct user_regs_struct *registers);
void space_unmap_here(struct space *space);
bool space_overlaps(const struct space *space, uint64_t start, uint64_t size);

/* guest.c */
struct guest *guest_create(struct space *space, uint32_t pid, uint32_t tid);
void guest_destroy(struct guest *guest);
void guest_move(struct guest *guest, struct space *space);
/* Sends a stopped thread, whose registers are the program's, into the cache; or lets it go. */
void guest_admit(struct guest *guest, struct user_regs_struct *registers,
                 struct trace_arrival arrival);
void guest_send_errand(struct guest *guest, enum errand errand);
void guest_summon(struct guest *guest);
ERROR_RESULT struct error *translator_rseq_error(void);
bool guest_should_be_recorded(const struct guest *guest);

static inline bool guest_is_leaving(const struct guest *guest)
{
    return guest->leaving || guest->space->leaving || guest->space->translator->leaving;
}

/* respite.c */
/* Of a thread that has stopped for a signal: true if that is now blocked, and will stay pending. */
bool respite_begin(struct guest *guest, int signal, const struct position *position);
void respite_end(struct guest *guest);
bool respite_would_show(uint32_t call_number);

/* leftovers.c */
/* Makes `registers` the program's own. False if the thread must first run on for a while. */
bool leftovers_remove(const struct guest *guest, struct user_regs_struct *registers);

/* release.c */
void guest_release(struct guest *guest, struct user_regs_struct *registers);
/* Whether the others that are leaving have gone, or have had long enough. */
bool guest_may_leave_last(const struct guest *guest);
/* Its state makes no sense: nothing can be done for it but to detach. */
void guest_abandon(struct guest *guest, int signal);
/* Call when a space has lost a thread. */
void space_review(struct space *space);

/* requests.c */
/* Tells whether more requests are likely soon, which they are not after a full log. */
bool space_serve(struct space *space);
void guest_serve(struct guest *guest);
/* Answers a thread that waits with its registers in its state and its log settled. */
void guest_go_to(struct guest *guest, uint64_t pc, struct trace_arrival arrival);
void guest_answer(struct guest *guest, unsigned phase);
/* Makes it look as if the thread had made the call at `pc` from the cache. */
bool guest_enter_call(struct guest *guest, uint64_t pc, uint64_t number,
                      struct trace_arrival arrival);

/* stops.c */
void translator_handle_stop(struct translator *translator, uint32_t tid, int wait_status);
void guest_resume(const struct guest *guest, int signal);
/* Of a thread that is stopped in the cache: makes `registers` the program's, here but not in it. */
bool guest_locate(const struct guest *guest, struct user_regs_struct *registers,
                  struct position *position);
/* It will not go on from there: finishes what the runtime would have, and settles its log. */
enum trace_entry guest_take_out(struct guest *guest, struct user_regs_struct *registers,
                                const struct position *position);

/* errands.c */
/* Does what a thread was stopped for. It has been given the program's registers. */
void guest_run_errand(struct guest *guest, struct user_regs_struct *registers,
                      const struct position *position);
void guest_handle_call_stop(struct guest *guest);

/* family.c: threads and programs begin and end. */
void guest_handle_birth(struct guest *parent);
void translator_handle_exec(struct translator *translator, uint32_t pid);
void guest_handle_end(struct guest *guest, int wait_status, bool stopped);
void guest_refresh_name(struct guest *guest);

/* system_calls.c */
void calls_classify(uint8_t classes[CALL_NUMBER_LIMIT]);
bool calls_need_asking(uint64_t number);
void calls_handle_before(struct guest *guest);
/* Notes what a call did to the program's code. It may be told twice. */
void calls_note_effects(struct guest *guest, uint64_t number, const struct user_regs_struct *after);
void calls_finish_supervised(struct guest *guest, const struct user_regs_struct *after);

/* restart.c */
/* Of a thread that asks after EINTR: true if it was told to make the call again. */
bool restart_if_unwanted(struct guest *guest);
/* A thread that leaves the cache in the middle of such a call gets what was done so far. */
void restart_end_parts(const struct shared_state *state, struct user_regs_struct *registers,
                       struct position *position);
/* Whether a stopped thread is in a call that is not over. An EINTR that the stop caused counts. */
bool restart_is_pending(const struct user_regs_struct *registers);
/* Whether it is in, or about to make, a call that any signal fails with EINTR. */
bool restart_is_delicate(const struct user_regs_struct *registers);
/* Changes such registers to make the call again, as the kernel would with no signal to handle. */
void restart_rewind(struct user_regs_struct *registers);
/* Leaves that to the kernel, which still gives EINTR if a handler runs first. */
void restart_by_kernel(struct user_regs_struct *registers);
void restart_check_deadlines(struct translator *translator, uint64_t now);

/* log.c */
size_t log_slot_size(const struct translator *translator);
void log_reset(struct guest *guest);
/* Begins or ends the recording of a stopped thread, as --start and --threads have it. */
void log_follow_filter(struct guest *guest, struct trace_arrival *arrival);
uint64_t log_limit(const struct guest *guest);
void log_append(struct guest *guest, const void *bytes, size_t size);
/* Answers a thread that goes on where it is, and passes on its log if that is full or due.
 * `unfinished` is the bytes of the route that it is in. */
void log_answer_and_drain(struct guest *guest, unsigned unfinished);
/* Passes on what a thread in a system call has logged, or else summons it. */
void log_collect(struct guest *guest);
/* Passes on the whole records, and gives the head of the unfinished route. */
uint32_t log_pass_records(struct guest *guest, const struct position *position);
/* Tells the stream all that the thread did, and where it stands. Gives the way it came there. */
enum trace_entry log_settle(struct guest *guest, const struct position *position, uint64_t rsp);
void log_write(struct guest *guest, const void *bytes, size_t size);
void log_stand(struct guest *guest, uint64_t pc);
void log_enter(struct guest *guest, struct trace_arrival arrival, fork_id fork);
void log_close(struct guest *guest);
