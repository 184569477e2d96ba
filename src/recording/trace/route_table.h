/*
 * A worker's own copy of the trace tables, since the recording's grow on another thread. A route
 * is worked into the form that the inner loop wants when it first runs.
 */
#pragma once

#include "recording/trace/shadow_stack.h"

/* A route with more than these is unusual. */
enum {
    FAST_PATH_TRANSFERS = 64,
    FAST_PATH_INSTRUCTIONS = 1 << 16
};

struct block_shape {
    uint32_t start, end; /* the low halves, at run time */
    uint16_t count;
    uint8_t kind;
    bool indirect, thumb;
    bool begins_function; /* these two are as in function_keys.h */
    uint32_t function;
};

/* Whether a branch from that function to this block may be a longjmp's, or an exception's. */
static inline bool lands_in_other_function(const struct block_shape *target, uint32_t function)
{
    return target->function && target->function != function && !target->begins_function;
}

struct prepared_fork {
    block_id block;   /* where it begins; none while it has no routes */
    uint32_t address; /* of that block */
};

/* Where a route stands among its fork's. */
struct route_origin {
    fork_id fork; /* none if it belongs to no fork */
    uint8_t choice;
};

/* A call or return that is not paired within its route. The returns all come first. */
struct route_transfer {
    uint32_t address; /* a return's target, unless it ends the route; a call's return address */
    uint32_t frame;   /* of a call */
    uint32_t offset;  /* of a call's stack pointer in the record, in words */
};

/* What to do with the address of the fork that a route leads to. */
enum route_ending {
    ENDING_PLAIN,
    ENDING_RETURN, /* one more frame is popped, which must lead there */
    ENDING_PAIRED, /* it must be `paired_address`, as the route's own call returns there */
    ENDING_JUMP,   /* it must not lie inside another function than `function` */
};

/* One cache line. What a route costs does not depend on its length. */
struct prepared_route {
    uint64_t runs;
    struct route_facts facts;
    fork_id fork, next;
    uint32_t instructions;
    uint32_t first_transfer;
    union {
        uint32_t paired_address, function;
    };
    uint32_t link_site; /* the last that it followed, plus one; it is `link_number` there */
    uint16_t branches;
    uint8_t link_number, choice;
    uint8_t length; /* of its record, after the head */
    uint8_t returns, calls;
    uint8_t ending : 2;     /* enum route_ending */
    bool moves_stack : 1;   /* any of those three is not 0 */
    bool unusual : 1;       /* only the careful loop can take it */
    bool leads : 1;         /* it ends in a taken call or jump, whose site is `facts.site` */
    bool wants_targets : 1; /* for --counts: it ends in a call or jump, and has no `next` */
};

struct route_table {
    bool stack_pointers;
    VECTOR(struct block_shape) shapes;
    VECTOR(uint8_t) kinds;
    VECTOR(struct trace_leg) legs;
    VECTOR(struct trace_route) rows;
    VECTOR(struct route_origin) origins;
    VECTOR(struct prepared_fork) forks;
    struct {
        struct prepared_route *items; /* mapped, so that growing copies nothing and aligns them */
        size_t count, capacity;
    } routes;
    VECTOR(struct route_transfer) transfers;
    struct map return_addresses; /* of the first `listed_shapes` */
    size_t listed_shapes;
};

void route_table_init(struct route_table *table, bool stack_pointers);
void route_table_deinit(struct route_table *table);

void route_table_add_shapes(struct route_table *table, const struct block_shape *shapes,
                            size_t count);
void route_table_add_legs(struct route_table *table, const struct trace_leg *legs, size_t count);
void route_table_add_routes(struct route_table *table, const struct trace_route *routes,
                            size_t count);
/* Adds the fork if it is the next, else replaces it. Its routes must have been added. */
void route_table_set_fork(struct route_table *table, fork_id fork, struct trace_fork row);

/* Gives an empty table the rows of another, with no route prepared. */
void route_table_copy_rows(struct route_table *table, const struct route_table *original);

/* False if the route refers to rows that do not exist. */
bool route_table_prepare_route(struct route_table *table, route_id route);

bool route_table_is_return_address(struct route_table *table, uint32_t address);
