/*
 * Wall-clock sampling. Time is cut into periods, and in each, at a random instant, a round looks at
 * every thread. What a look sees is that thread's sample for the period:
 *
 *     discovery.h      finds the threads
 *     look.h           gives each one's state and, if it is off its CPU, a copy of its stack
 *     sampler_cpu.h    allows for the CPU that looking takes
 *     round.h          makes samples of the looks, with stacks from
 *     off_cpu_stack.h  that copy, or
 *     running_stack.h  a timer or a brief stop, which answers a moment later
 *
 * This module is the state that they share: the processes and threads, and their samples so far.
 */
#pragma once

#include "capture/runtime/snapshot.h"
#include "capture/session.h"
#include "capture/wall/bpf.h"
#include "capture/wall/cpu_timer.h"
#include "capture/wall/descriptor.h"
#include "capture/wall/epoll_set.h"
#include "capture/wall/known_waits.h"
#include "capture/wall/system_call.h"
#include "capture/wall/thread_files.h"
#include <sched.h>

struct wall_process {
    uint32_t pid;
    VECTOR(struct wall_thread *) threads;
    struct bpf_link *iterator;      /* or NULL: its threads are read from /proc */
    uint64_t image;                 /* changes at exec; 0 until it is known */
    uint32_t copy_size;             /* enough for the stacks that it has had off a CPU */
    uint32_t generation;            /* goes up when its stacks are to be copied and unwound again */
    uint64_t scanned_at, next_scan; /* of its mappings: the last, and the earliest next */
};

/* Samples that wait for the stack of a thread that was running, or runnable. */
struct awaited_stack {
    uint64_t first_period;
    uint64_t counts[STATE_COUNT];
};

/* How to stop a thread, where that is the way to its stack. */
struct stop_plan {
    bool wanted, pending, refused;
    uint64_t count; /* that were made */
    size_t copy_size;
    uint64_t other_stack;         /* the part of a second stack that its walk needed, or 0 */
    uint64_t paused_until, pause; /* after a stop has cut a system call short */
};

struct wall_thread {
    struct wall_process *process;
    uint32_t tid, inner_tid; /* the second as its own pid namespace numbers it */
    thread_id id;
    char name[THREAD_NAME_SIZE];
    bool wanted;  /* by --threads */
    bool has_run; /* since it was last searched for children */
    struct thread_files files;
    uint64_t first_period, next_period; /* the first that has no sample yet */
    uint64_t next_name_check;           /* a period */

    /* At the last look. */
    uint64_t looked_at;
    uint64_t sleeps, preemptions; /* at the last that showed them */
    /* Time in a CPU's queue is counted only when it is over. Both are in ns. */
    uint64_t uncounted_queueing; /* that it has samples for */
    int64_t unsampled_queueing;  /* that was counted, less the samples for that */
    int64_t unsampled_running;   /* likewise, since it last slept */
    int64_t unsampled_activity;  /* likewise, running and queued together, since it was found */
    struct schedstat counters;
    uint8_t state;
    unsigned idle_rounds; /* rises in a round that it sleeps through, and else drops to a quarter */

    /* From perf_event's records of its switches. */
    bool has_switched;              /* since the last look */
    int64_t unsampled[STATE_COUNT]; /* ns in each state, of the periods that have no sample */
    uint64_t counted_until;
    uint8_t switched_to;  /* enum thread_state */
    uint64_t alive_until; /* a period, before whose round it need not be checked again */

    /* Where it left its CPU, which holds until it runs again. */
    bool has_off_cpu;
    uint32_t generation; /* of its process, then */
    struct sample off_cpu;
    uint64_t holder_address; /* where the lock that it waits for names its holder, or 0 */
    known_wait_vector known_waits;

    struct sample unwritten; /* like samples in a row, which become one row; its count may be 0 */
    struct awaited_stack awaited;
    struct cpu_timer timer;
    struct stop_plan stops;
};

/* An interpreter's thread that was seen running on a CPU. */
struct interception {
    uint32_t tid, cpu;
};

struct wall {
    struct session *session;
    struct recording *recording;
    struct tracker *tracker;
    struct stack_walker *walker;
    uint64_t period;       /* ns */
    uint64_t next_period;  /* the first that has had no round */
    uint64_t period_limit; /* the first that is not recorded */
    uint64_t seed;
    bool running_only; /* it stands in for --cpu */
    int descriptor_ceiling;
    struct map processes, threads; /* by pid and by tid */

    struct bpf_programs *bpf;    /* or NULL */
    struct perf_sampler *events; /* reports forks, execs, exits and mappings; or NULL */
    bool has_timers, sees_kernel, reads_kernel_stacks;
    u32_vector timed_threads;                  /* the tids of those whose timers were set */
    VECTOR(struct interception) interceptions; /* that this round has yet to make */
    cpu_set_t usual_cpus;                      /* of the sampler */
    bool has_moved_cpu;
    struct stopper *stopper; /* where there are no timers, and for --deep-stacks */
    uint64_t switches;       /* of all threads, since the cost of `events` was last judged */
    uint64_t running_time;   /* likewise */

    /* These two hold the recording's ids. */
    struct map known_stacks; /* hashes of those that were copied while their thread stood still */
    struct map known_locks;  /* a hash of a futex and its waiter's stack -> what lock.c found */

    struct kernel_symbols *kernel_symbols; /* for --wakers */
    struct map wakeup_origins;             /* an address in the kernel -> what wakers.c found */
    struct descriptor_namer descriptors;
    struct epoll_sets epoll_sets;
    struct call_sites call_sites;
    void *record_room; /* PERF_LARGEST_RECORD bytes */
};

static inline uint64_t wall_random(struct wall *wall)
{
    return hash_number(++wall->seed);
}

static inline double wall_random_fraction(struct wall *wall)
{
    return (double)(uint32_t)wall_random(wall) / 0x1p32;
}

static inline uint64_t wall_time_of(const struct wall *wall, uint64_t period)
{
    return wall->session->begin_time + period * wall->period;
}

static inline uint64_t wall_period_at(const struct wall *wall, uint64_t time)
{
    return (time - MIN(time, wall->session->begin_time)) / wall->period;
}

static inline bool threads_is_awaiting(const struct wall_thread *thread)
{
    return thread->awaited.counts[STATE_RUNNING] || thread->awaited.counts[STATE_RUNNABLE];
}

/* Follows a thread that has had no sample since `start`, and its process. NULL if it is gone. */
struct wall_thread *threads_add(struct wall *wall, uint32_t pid, uint32_t tid, uint64_t start);
/* The same, with no questions to /proc. */
struct wall_thread *threads_create(struct wall *wall, uint32_t tid,
                                   const struct thread_status *status, uint64_t start);
/* Writes its last samples and frees it; with its last thread, its process too. */
void threads_remove(struct wall *wall, struct wall_thread *thread, uint64_t end);

void threads_rename(struct wall *wall, struct wall_thread *thread, const char *name);

/* "writer (4711)" */
string_id threads_label(struct wall *wall, const char *name, uint32_t tid);

/* Adds `count` like samples, from the period `first` on. */
void threads_add_samples(struct wall *wall, struct wall_thread *thread, struct sample sample,
                         uint64_t first, uint64_t count);
/* Passes the thread's unwritten samples on to the recording. */
void threads_write(struct wall *wall, struct wall_thread *thread);
/* Gives the samples that await a stack this one, which was taken at `sample.time`, or with
 * STACK_NOT_OBSERVED none. */
void threads_end_awaiting(struct wall *wall, struct wall_thread *thread, struct sample sample);

/* Its id and stacks have become void, at an exec or a new epoch of the recording. */
void threads_forget_ids(struct wall *wall, struct wall_thread *thread);

/* Reads a process's mappings again, unless that has taken too much time of late. */
bool threads_scan_mappings(struct wall *wall, struct wall_process *process);

/* Reads the frames of the thread's interpreter, if it has one. Call it soon after the copy. */
void threads_read_interpreter(struct wall *wall, const struct wall_thread *thread,
                              const struct unwind_input *input, struct runtime_snapshot *snapshot);

/* The one place where a copy becomes a sample's stack. It unwinds again, after reading the
 * mappings, if the stack led outside those known. Without `input` there are only the kernel's
 * frames. */
struct sample threads_walk(struct wall *wall, const struct wall_thread *thread,
                           const struct unwind_input *input, const uint64_t *kernel,
                           size_t kernel_count, const struct runtime_snapshot *interpreted);

/* Keeps registers and stack bytes if --raw-stack asks for them, and gives the row or 0. */
uint32_t threads_keep_raw(struct wall *wall, const struct unwind_input *input);

/* Tells the user once, now and in the recording, why some stacks cannot be seen. */
void threads_note_refusal(struct wall *wall, const struct error *refusal);
