/*
 * The worker's own copy of the trace tables, since the recording's grow on another thread. A route
 * is worked into the form that the inner loop wants when it first runs.
 */
#pragma once

#include "recording/trace/follower.h"

enum {
    PLAN_QUICK_TRANSFERS = 16
}; /* a route with more is unusual */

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

/* A taken call or return of a route. */
struct plan_transfer {
    uint32_t frame;   /* of a call; 0 for a return */
    uint32_t address; /* a call's return address; a return's target, or 0 at the route's end */
};

struct plan_route {
    uint64_t runs;
    struct route_facts facts;
    fork_id next;
    uint32_t instructions;
    uint16_t branches;
    uint16_t record_size; /* in the raw log */
    uint16_t transfer_count;
    bool unusual;       /* it holds a transfer that only the follower understands */
    bool wants_targets; /* for --counts: it ends in a call or jump, and has no `next` */
    uint32_t first_transfer;
    uint32_t link_site, link_number; /* the last link that led here; the number is one too high */
    uint32_t unused;                 /* fills a cache line */
};

struct plan {
    bool stack_pointers;
    VECTOR(struct block_shape) shapes;
    VECTOR(uint8_t) kinds;
    VECTOR(struct trace_leg) legs;
    VECTOR(struct trace_route) rows;
    VECTOR(struct plan_fork) forks;
    VECTOR(struct plan_route) routes;
    VECTOR(struct plan_transfer) transfers;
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
