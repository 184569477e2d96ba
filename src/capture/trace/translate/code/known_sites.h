/*
 * The sites that processes have needed, in this recording or in an earlier one. Processes share the
 * trace's rows for them, and a later process is given what the earlier ones went on to ask for
 * before it asks, laid out as they had it.
 *
 * Nothing here is taken on trust: code is always read from the process, any path through it is a
 * right one, and rows are used again only if they describe it exactly.
 */
#pragma once

#include "capture/trace/translate/code/placements.h"
#include "recording/model/trace_tables.h"

typedef uint32_t known_site_id, program_id; /* 0 is none */

/* A superblock, by its rows. */
struct version {
    route_id first_route; /* 0 if there is none */
    fork_id fork;
    uint32_t route_count;
};

struct path_target {
    uint64_t address;       /* in the module */
    placement_id placement; /* none: the branch is always looked up */
};

/* The way that a hot superblock goes. */
struct hot_path {
    uint64_t taken, always; /* a bit for each block: see struct planned_block */
    uint32_t first_target;  /* there is one for each indirect branch */
    uint8_t block_count, target_count;
};

/* A site, in any process. */
struct known_site {
    uint64_t address; /* in the module */
    placement_id placement;
    fork_id fork;
    program_id program; /* the latest to list it */
    uint32_t turn;      /* how much of that one's order ends with it */
    uint32_t first_use; /* counts the sites as this recording first translates them; or 0 */
    uint32_t hot_path;  /* or 0 */
    uint8_t cold_blocks;
    uint8_t idle_runs; /* recordings in a row that did not need it */
    bool looked_up : 1;
    bool asked_for : 1;
    bool is_news : 1;         /* it is not saved, or not with this hot path */
    struct version cold, hot; /* the latest */
};

/* Programs of one name are taken for one. They only share what they happen to have in common. */
struct known_program {
    uint64_t name_hash;
    u32_vector order; /* sites, as they were first needed */
};

/* The first of each vector but `targets` is a blank. */
struct known_sites {
    VECTOR(struct known_site) sites;
    struct map by_place;
    VECTOR(struct hot_path) hot_paths;
    VECTOR(struct path_target) targets;
    VECTOR(struct known_program) programs;
    uint32_t used_sites;
    uint64_t requests; /* how often a thread had to wait for a translation */
};

void known_sites_init(struct known_sites *known);
void known_sites_deinit(struct known_sites *known);

/* Finds it, or adds it with no fork. None for a place that cannot have one. */
known_site_id known_sites_at(struct known_sites *known, placement_id placement, uint64_t address,
                             bool looked_up);

program_id known_sites_add_program(struct known_sites *known, uint64_t name_hash);

/* Puts a site at the end of a program's order. */
void known_sites_list(struct known_sites *known, program_id program, known_site_id id);
