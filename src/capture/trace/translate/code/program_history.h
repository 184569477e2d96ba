/*
 * What the processes that ran one program have needed. A build or a test suite starts the same few
 * programs thousands of times. Each process gets its own code, but they share the trace's rows, and
 * a later one is given what the earlier ones went on to ask for before it asks.
 *
 * Nothing here is taken on trust: code is always read from the process, and rows are used again
 * only if they describe it exactly.
 */
#pragma once

#include "capture/trace/translate/code/placements.h"
#include "recording/model/trace_tables.h"

typedef uint32_t known_site_id; /* 0 is none */

/* A superblock, by its rows. */
struct version {
    route_id first_route; /* 0 if there is none */
    fork_id fork;
    known_site_id last_link; /* where its path ends, unless that is in a lookup */
    uint32_t route_count;
    uint64_t always; /* a bit for each block: see struct planned_block */
};

/* A site, in any process. */
struct known_site {
    uint64_t address; /* in the module */
    placement_id placement;
    fork_id fork;
    uint32_t turn; /* how much of `order` ends with it, or 0 */
    bool looked_up;
    struct version cold, hot; /* the latest */
};

struct program_history {
    VECTOR(struct known_site) sites;
    struct map by_place;
    u32_vector order; /* sites, as they were first translated */
};

struct program_history *program_history_create(void);
void program_history_destroy(struct program_history *history);

/* Finds it, or adds it with no fork. None for a place that cannot have one. */
known_site_id program_history_site(struct program_history *history, placement_id placement,
                                   uint64_t address, bool looked_up);

void program_history_keep(struct program_history *history, known_site_id id,
                          const struct version *version, bool hot);
