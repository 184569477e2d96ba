/*
 * The tables that give a trace's log its meaning. They carry the code that ran, so replay needs no
 * binary and does not depend on how an engine cut the code. Row 0 of each is a blank.
 *
 * A block is instructions that follow each other in memory; only its last can branch. A route is
 * blocks that run one after another with nothing logged. A fork is a place where the log chooses
 * among routes that all begin at the same address: the exits of a translated superblock, or for a
 * simpler engine the two ways out of one block. A route ends by naming the next fork, or leaves
 * that to the log, as after an indirect branch.
 */
#pragma once

#include "arch/arch.h"
#include "base/vector.h"
#include "recording/model/rows.h"
#include "recording/model/timed_rows.h"

typedef uint32_t block_id, route_id, fork_id;

/* Stored: the values never change. They continue enum table. */
enum trace_table {
    TABLE_BLOCKS = 32,
    TABLE_LEGS = 33,
    TABLE_ROUTES = 34,
    TABLE_FORKS = 35,
    TABLE_LINKS = 36,
    TABLE_TALLIES = 37,
    TABLE_SHIFTS = 38,
    TABLE_TIMED_FUNCTIONS = 39,
    TABLE_TIMED_VALUES = 40,
};

enum {
    TRACE_BLOCK_INSTRUCTION_LIMIT = 4096,
    TRACE_ROUTE_LEG_LIMIT = 1024,
    TRACE_FORK_ROUTE_LIMIT = 240
};

/* A block without instructions only names an address, such as that of a fault. One with lengths but
 * no code stands for an end of a branch record whose code was not at hand. */
struct trace_block {
    module_id module;
    string_id code;    /* its bytes */
    string_id lengths; /* a byte for each instruction */
    uint8_t isa;       /* enum isa */
    uint8_t last_kind; /* enum instruction_kind of its last instruction */
    uint8_t last_conditional, last_indirect;
    uint64_t address; /* in the module */
    uint64_t bias;    /* add it, and any shift, for the address at run time */
};

/* One block of a route. */
struct trace_leg {
    block_id block;
    uint8_t taken; /* its last instruction branched, even if to the instruction after it */
};

/* Routes may share legs: a superblock's side exits are all prefixes of its one list. */
struct trace_route {
    uint32_t first_leg, leg_count;
    fork_id next;      /* none: the log names it */
    uint8_t side_exit; /* its last leg goes the other way than that leg's row says */
};

/* A fork's id may be given out before its code is known: it then has no routes until it is filled
 * in with trace_sink_fill_fork(). */
struct trace_fork {
    route_id first_route;
    uint32_t route_count;
};

/* The sink's own: routes that were seen to follow a site, which the stored log calls by number. */
struct trace_link {
    block_id site;
    uint8_t returned; /* the site is the return to the call that ends this block */
    route_id route;
};

/* The sink's own, for --counts. Without a target: how often the route ran. With one: how many of
 * those runs went there; and with no route, how often a thread or a handler began there. */
struct trace_tally {
    thread_id thread;
    route_id route;
    fork_id target;
    uint64_t count;
};

/* In this process, the blocks with this module and bias ran `distance` higher. So processes that
 * have a module at different addresses can share its rows. */
struct trace_shift {
    process_id process;
    module_id module;
    uint64_t bias, distance;
};

struct trace_tables {
    VECTOR(struct trace_block) blocks;
    VECTOR(struct trace_leg) legs;
    VECTOR(struct trace_route) routes;
    VECTOR(struct trace_fork) forks;
    VECTOR(struct trace_link) links;
    VECTOR(struct trace_tally) tallies;
    VECTOR(struct trace_shift) shifts;
    VECTOR(struct timed_function) timed_functions;
    VECTOR(struct timed_value) timed_values;
};
