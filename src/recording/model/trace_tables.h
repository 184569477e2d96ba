/* Reading and extending the tables of a trace, which trace_rows.h describes. */
#pragma once

#include "base/error.h"
#include "recording/model/tables.h"

/* What the reader checks beyond the references that the schema describes. */
MUST_CHECK struct error *trace_tables_check(const struct recording *recording);

/* An address in a program: `address` in `module`, with the bias that a block there has. */
struct trace_place {
    module_id module;
    uint64_t address, bias;
};

/* Add a block of no instructions, and a fork that has only such a block. */
block_id trace_add_place(struct recording *recording, struct trace_place place);
fork_id trace_add_place_fork(struct recording *recording, struct trace_place place);

/* The block at which a fork's routes begin; none if it has no routes. */
block_id trace_fork_block(const struct trace_tables *tables, fork_id fork);

/* The leg at `index` of a route, with `side_exit` applied. */
static inline struct trace_leg trace_route_leg(const struct trace_leg *legs,
                                               const struct trace_route *route, uint32_t index)
{
    struct trace_leg leg = legs[route->first_leg + index];
    leg.taken = !!leg.taken != (route->side_exit && index + 1 == route->leg_count);
    return leg;
}

/* A block's instructions. The pointers last as long as the recording. */
struct trace_code {
    const uint8_t *bytes;   /* NULL if the code was not at hand */
    const uint8_t *lengths; /* `count` of them */
    uint32_t count, size;
};

struct trace_code trace_block_code(const struct recording *recording, block_id block);

/* The address in its module of a block's last instruction, or of the block if it has none. */
uint64_t trace_block_last_address(const struct recording *recording, block_id block);

/* The ends of branch records are blocks of one instruction, of no CPU and with no code. */
static inline bool trace_block_is_record_end(const struct trace_block *block)
{
    return block->lengths && !block->code && block->isa == ISA_UNKNOWN;
}

bool trace_has_only_branch_records(const struct recording *recording);

/* Whether it is one of the kinds that count as branches when they are taken. */
static inline bool trace_kind_branches(unsigned kind)
{
    return kind == INSTRUCTION_JUMP || kind == INSTRUCTION_CALL || kind == INSTRUCTION_RETURN ||
           kind == INSTRUCTION_EXCEPTION_RETURN;
}
