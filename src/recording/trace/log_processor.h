/*
 * What the sink's worker does: it takes in raw logs, and leaves chunks or tallies. Nothing here
 * knows of threads or of the recording.
 */
#pragma once

#include "recording/trace/encoder.h"
#include "recording/trace/route_table.h"
#include "recording/trace/trace_sink.h"

struct packed_chunk {
    struct trace_head head;
    struct buffer bytes;
};

typedef VECTOR(struct packed_chunk) packed_chunk_vector;
typedef VECTOR(struct trace_tally) tally_vector;

/* Turns rdtsc's ticks into the recording's time, by a line through two moments. */
struct tick_scale {
    uint64_t ticks, time;
    double ns_per_tick; /* 0 where the log holds times already */
};

struct digest_thread {
    struct follower follower;
    struct encoder encoder;
    fork_id fork; /* where it stands */
    uint64_t time;
    uint8_t entry; /* enum trace_entry of the next route */
    bool inherited, failed;
    struct map tallies; /* route and target -> count */
    size_t position;    /* in digest->threads */
};

struct digest {
    struct plan plan;
    bool counts_only;
    uint64_t chunk_branches; /* a chunk is closed once it has so many */
    size_t stretch;          /* words of log that are taken between looks at that */
    struct chunk_packer *packer;
    struct link_book links;
    VECTOR(struct digest_thread *) threads;

    /* Routes whose `runs` are not 0. With --counts those all belong to `running`. */
    u32_vector touched;
    struct digest_thread *running;
    tally_vector tallies; /* of threads that have ended; of all, as thread 0, for a whole path */
    struct map pools;     /* heir -> a map like a thread's `tallies` */
    uint64_t pooled_threads;

    packed_chunk_vector chunks;
    struct error *error;
};

/* `digest` starts zeroed. */
void digest_init(struct digest *digest, const struct trace_sink_options *options);
void digest_deinit(struct digest *digest);
void packed_chunk_vector_deinit(packed_chunk_vector *chunks);

/* The digest owns the thread, which starts zeroed, and frees it when it ends. */
void digest_begin_thread(struct digest *digest, struct digest_thread *thread, thread_id id);
/* Once there are very many tallies, the thread's are counted for `heir` instead. */
void digest_end_thread(struct digest *digest, struct digest_thread *thread, uint64_t time,
                       thread_id heir);

/* `size` is in bytes. */
void digest_log(struct digest *digest, struct digest_thread *thread, const uint32_t *words,
                size_t size, const struct tick_scale *scale, uint64_t time);
/* Runs a route, or none, that belongs to no fork, and leaves the thread at `next`. */
void digest_cut(struct digest *digest, struct digest_thread *thread, route_id route,
                const uint32_t *stack_pointers, fork_id next);
void digest_enter(struct digest *digest, struct digest_thread *thread,
                  const struct trace_arrival *arrival);

/* Closes every open chunk. */
void digest_flush(struct digest *digest);
/* Appends the tallies so far. */
void digest_list_tallies(struct digest *digest, tally_vector *tallies);
