/*
 * Lays out again the paths that a program takes most. The log is an exact profile, so a little of
 * each full buffer is read back. Once a site has come up often enough, its new superblock follows
 * what most of those visits did next: through taken branches, calls, returns, indirect branches and
 * further rounds of a loop. That makes for fewer jumps, fewer lookups and a much shorter log.
 */
#pragma once

#include "capture/trace/translate/code/translate.h"

/* A branch that ran, taken or not. */
struct sampled_branch {
    uint64_t target;
    uint32_t heat; /* of the fork that it led to, if that is cold and no new path covers it */
    uint32_t earlier_visit; /* the previous sample with that fork */
};

struct fork_heat {
    uint32_t last_visit;
    uint32_t runs, blocks; /* of its superblock, and how many of its blocks they came to in all */
    uint16_t visits;
    uint8_t recent_visits; /* those that are still among the samples */
    bool looked_up, settled;
};

/* All zeroes is ready for use. */
struct hot_paths {
    VECTOR(struct sampled_branch) samples; /* a target of 0 ends each stretch */
    VECTOR(struct fork_heat) heat;         /* the first is a blank */
    struct map heat_of_fork;
    uint32_t generation;   /* of the cache */
    unsigned idle_samples; /* stretches in a row that led to nothing new */
    unsigned skipped;
};

void hot_paths_deinit(struct hot_paths *paths);

/* `log` is whole records. It is not trusted. */
void hot_paths_learn(struct hot_paths *paths, const struct translation *translation,
                     const uint8_t *log, size_t size);
