/*
 * What a worker of the sink does: it takes in raw logs, and leaves chunks or tallies. Nothing here
 * knows of the recording.
 */
#pragma once

#include "recording/trace/call_timer.h"
#include "recording/trace/encoder.h"
#include "recording/trace/link_numbers.h"
#include "recording/trace/route_table.h"
#include "recording/trace/sink_input.h"
#include "recording/trace/stack_following.h"
#include "recording/trace/totals_budget.h"

struct packed_chunk {
    struct trace_head head; /* all zeroes for totals; only the thread for timings */
    struct buffer bytes;
};

typedef VECTOR(struct packed_chunk) packed_chunk_vector;
typedef VECTOR(struct trace_tally) tally_vector;

struct processed_thread {
    struct shadow_stack shadow;
    struct encoder encoder;
    struct totals_budget totals;
    struct call_timer timer;
    fork_id fork; /* where it stands */
    uint64_t time;
    uint8_t entry; /* enum trace_entry of the next route */
    bool inherited;
    bool failed;        /* or --trigger has ended it: the rest of its log is passed over */
    struct map tallies; /* route and target -> count */
    size_t position;    /* in processor->threads */
};

/* What the processors of one trace share. */
struct processor_commons {
    struct link_numbers links;
    _Atomic size_t separate_tallies; /* of the threads that have ended */
};

struct log_processor {
    struct processor_commons *commons;
    struct route_table table;
    bool counts_only;
    bool keeps_totals;
    uint64_t start_time;
    uint64_t trigger, triggered_at; /* as in struct call_timer, for all threads */
    uint64_t chunk_branches;        /* a chunk is closed once it has so many */
    size_t stretch;                 /* words of log that are taken between looks at that */
    struct chunk_packer *packer, *timings_packer;
    struct recent_links links;
    VECTOR(struct processed_thread *) threads;

    /* Routes whose `runs` are not 0. With --counts those all belong to `running`. */
    u32_vector touched;
    struct processed_thread *running;
    tally_vector tallies; /* of threads that have ended; of all, as thread 0, for a whole path */
    struct map pools;     /* pool_owner -> a map like a thread's `tallies` */
    uint64_t pooled_threads;

    packed_chunk_vector chunks;
    struct error *error;
};

static inline uint64_t thread_log_instructions(const struct processed_thread *thread)
{
    return thread->encoder.head.first_instruction + thread->encoder.head.instructions;
}

/* `processor` starts zeroed, and must have no threads at the end. */
void log_processor_init(struct log_processor *processor, const struct trace_sink_options *options,
                        struct processor_commons *commons);
void log_processor_deinit(struct log_processor *processor);
void packed_chunk_vector_deinit(packed_chunk_vector *chunks);

struct processed_thread *processed_thread_create(const struct trace_sink_options *options,
                                                 thread_id id);

/* The processor owns the thread until it is removed, and frees it when it ends. */
void log_processor_add_thread(struct log_processor *processor, struct processed_thread *thread);
void log_processor_remove_thread(struct log_processor *processor, struct processed_thread *thread);
/* Once there are very many tallies, the thread's are counted for `pool_owner` instead. */
void log_processor_end_thread(struct log_processor *processor, struct processed_thread *thread,
                              uint64_t time, thread_id pool_owner);

/* `size` is in bytes. No event in the log is later than `time`. */
void log_processor_take(struct log_processor *processor, struct processed_thread *thread,
                        const uint32_t *words, size_t size, const struct tick_scale *scale,
                        uint64_t time);
/* Runs a route, or none, that belongs to no fork, and leaves the thread at `next`. */
void log_processor_cut(struct log_processor *processor, struct processed_thread *thread,
                       route_id route, const uint32_t *stack_pointers, fork_id next);
void log_processor_enter(struct log_processor *processor, struct processed_thread *thread,
                         const struct trace_arrival *arrival);
/* Goes on after a part of the path that was left out, on the stack numbered `context`. */
void log_processor_resume(struct log_processor *processor, struct processed_thread *thread,
                          const struct trace_arrival *arrival, uint32_t context,
                          const struct caller_frames *callers);

/* Closes every open chunk. */
void log_processor_flush(struct log_processor *processor);
/* Appends the tallies so far. */
void log_processor_list_tallies(struct log_processor *processor, tally_vector *tallies);
