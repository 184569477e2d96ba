/*
 * The worker's own copy of the trace tables, since the recording's grow on another thread. A route
 * is worked into the form that the inner loop wants when it first runs.
 */
#pragma once

#include "recording/trace/follower.h"

/* A route with more than these is unusual. */
enum {
    PLAN_QUICK_TRANSFERS = 64,
    PLAN_QUICK_INSTRUCTIONS = 1 << 16
};

struct block_shape {
    uint32_t start, end; /* the low halves, at run time */
    uint16_t count;
    uint8_t kind;
    bool indirect, thumb;
};

struct plan_fork {
    route_id first_route;
    uint32_t route_count;
    uint32_t address; /* 0 while it has no routes */
};

/* A call or return that is not paired within its route. The returns all come first. */
struct plan_transfer {
    uint32_t address; /* a return's target, unless it ends the route; a call's return address */
    uint32_t frame;   /* of a call */
    uint32_t offset;  /* of a call's stack pointer in the record */
};

/* What to do with the address of the fork that a route leads to. */
enum plan_ending {
    ENDING_PLAIN,
    ENDING_RETURN, /* one more frame is popped, which must lead there */
    ENDING_PAIRED, /* it must be `paired_address`, as the route's own call returns there */
};

/* One cache line. What a route costs does not depend on its length. */
struct plan_route {
    uint64_t runs;
    struct route_facts facts;
    fork_id next;
    /* A copy of that fork's. If it is out of date, those routes are still as good as their copies.
     */
    route_id next_first_route;
    uint8_t next_route_count;
    bool unusual : 1;       /* only the careful loop can take it */
    bool wants_targets : 1; /* for --counts: it ends in a call or jump, and has no `next` */
    bool has_pointers : 1;  /* its record holds stack pointers */
    uint16_t record_size;   /* in the raw log */
    uint32_t instructions, branches;
    uint32_t first_transfer, paired_address;
    uint8_t returns, calls;
    uint8_t ending;   /* enum plan_ending */
    bool moves_stack; /* any of those three is not 0 */
};

struct plan {
    bool stack_pointers;
    VECTOR(struct block_shape) shapes;
    VECTOR(uint8_t) kinds;
    VECTOR(struct trace_leg) legs;
    VECTOR(struct trace_route) rows;
    VECTOR(struct plan_fork) forks;
    struct {
        struct plan_route *items; /* mapped, so that growing copies nothing and aligns them */
        size_t count, capacity;
    } routes;
    VECTOR(struct plan_transfer) transfers;
    struct map return_addresses; /* of the first `listed_shapes` */
    size_t listed_shapes;
};

void plan_deinit(struct plan *plan);

void plan_add_shapes(struct plan *plan, const struct block_shape *shapes, size_t count);
void plan_add_legs(struct plan *plan, const struct trace_leg *legs, size_t count);
void plan_add_routes(struct plan *plan, const struct trace_route *routes, size_t count);
/* Adds the fork if it is the next, else replaces it. Its routes must have been added. */
void plan_set_fork(struct plan *plan, fork_id fork, struct trace_fork row);

/* False if the route refers to rows that do not exist. */
bool plan_prepare_route(struct plan *plan, route_id route);

/* The block at which a fork begins, or none. */
block_id plan_fork_block(const struct plan *plan, fork_id fork);

bool plan_is_return_address(struct plan *plan, uint32_t address);
