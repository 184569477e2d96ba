/*
 * The tables that give a trace's log its meaning. They carry the code that ran, so replay needs no
 * binary and does not depend on how an engine cut the code.
 *
 * A block is instructions that follow each other in memory; only its last can branch. A route is
 * blocks that run one after another with nothing logged. A fork is a place where the log chooses
 * among routes that all begin at the same address: the exits of a translated superblock, or for a
 * simpler engine the two ways out of one block. A route ends by naming the next fork, or leaves
 * that to the log, as after an indirect branch.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "recording/rows.h"

typedef uint32_t block_id, route_id, fork_id;

struct trace_block {
    module_id module;
    string_id code;    /* its bytes */
    string_id lengths; /* a byte for each instruction */
    uint8_t isa;       /* enum isa */
    uint8_t last_kind; /* enum instruction_kind of its last instruction */
    uint8_t last_conditional, last_indirect;
    uint64_t address; /* in the module */
    uint64_t bias;    /* add it for the address at run time */
};

/* One block of a route. */
struct trace_leg {
    block_id block;
    uint8_t taken; /* its last instruction branched, even if to the instruction after it */
};

struct trace_route {
    uint32_t first_leg, leg_count;
    fork_id next; /* none: the log names it */
};

/* A fork's id may be given out before its code is known: it then has no routes until it is filled
 * in, once, with recording_touch(). */
struct trace_fork {
    route_id first_route;
    uint32_t route_count;
};

struct trace_tables {
    VECTOR(struct trace_block) blocks;
    VECTOR(struct trace_leg) legs;
    VECTOR(struct trace_route) routes;
    VECTOR(struct trace_fork) forks;
};

struct recording;

/* What the reader checks beyond the references that the schema describes. */
MUST_CHECK struct error *trace_tables_check(const struct recording *recording);
