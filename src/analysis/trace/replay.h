/*
 * Plays a trace back a block at a time, in memory that does not grow with its length.
 *
 *     TRY(replay_open(recording, filter, thread, progress, &replay));
 *     for (const struct replay_step *step; (step = replay_next(replay));)
 *         ...
 *     TRY(replay_close(replay));
 *
 * Engines cut code into blocks in different places, so compare traces by instructions or branches.
 */
#pragma once

#include "analysis/filter.h"
#include "analysis/trace/replay_step.h"
#include "base/progress.h"

struct replay;

/* Fails, saying how to record one, unless the recording holds a path. */
MUST_CHECK struct error *replay_require_path(const struct recording *recording);

/* The same, and fails for branch records, which say nothing of the instructions between them. */
MUST_CHECK struct error *replay_require_instructions(const struct recording *recording);

/* One thread, or with none all that the filter accepts, in order of time. `filter` may be NULL. */
MUST_CHECK struct error *replay_open(struct recording *recording, const struct filter *filter,
                                     thread_id thread, struct progress *progress,
                                     struct replay **replay);
/* Frees it, and gives the damage that ended it early, if any did. */
MUST_CHECK struct error *replay_close(struct replay *replay);

/* Plays each thread to its end before the next, instead. Call it before the first step. */
void replay_order_by_thread(struct replay *replay);

/* NULL at the end. The step and its stack last until the next call. */
const struct replay_step *replay_next(struct replay *replay);
struct replay_stack replay_stack(const struct replay *replay);

/* For one thread: the next step is the block that holds that instruction, or the first after it.
 * It replays at most one chunk: tens of milliseconds. */
void replay_seek(struct replay *replay, uint64_t instruction);

/* Starts late, through the index, yet so that at least `branches` remain if there are as many. */
void replay_seek_tail(struct replay *replay, uint64_t branches);

/* The instruction numbers that the recording holds of a thread: [first, end). */
struct replay_extent {
    uint64_t first, end;
};

struct replay_extent replay_extent(const struct recording *recording, thread_id thread);

/* The return address of a frame, or the instruction that its handler interrupted. */
location_id replay_frame_location(struct recording *recording, uint32_t frame);
