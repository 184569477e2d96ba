#include "recording/model/trace_schema.h"

static const struct column block_columns[] = {
    COLUMN(struct trace_block, module, .refers_to = TABLE_MODULES),
    COLUMN(struct trace_block, code, .refers_to = TABLE_STRINGS, .delta = true),
    COLUMN(struct trace_block, lengths, .refers_to = TABLE_STRINGS),
    COLUMN(struct trace_block, isa, .limit = ISA_COUNT),
    COLUMN(struct trace_block, last_kind, .limit = INSTRUCTION_KIND_COUNT),
    COLUMN(struct trace_block, last_conditional, .limit = 2),
    COLUMN(struct trace_block, last_indirect, .limit = 2),
    COLUMN(struct trace_block, address, .delta = true),
    COLUMN(struct trace_block, bias, .delta = true),
};

static const struct column leg_columns[] = {
    COLUMN(struct trace_leg, block, .refers_to = TABLE_BLOCKS, .delta = true),
    COLUMN(struct trace_leg, taken, .limit = 2),
};

static const struct column route_columns[] = {
    COLUMN(struct trace_route, first_leg, .delta = true),
    COLUMN(struct trace_route, leg_count, .limit = TRACE_ROUTE_LEG_LIMIT + 1),
    COLUMN(struct trace_route, next, .refers_to = TABLE_FORKS, .delta = true),
    COLUMN(struct trace_route, side_exit, .limit = 2),
};

static const struct column fork_columns[] = {
    COLUMN(struct trace_fork, first_route, .delta = true),
    COLUMN(struct trace_fork, route_count, .limit = TRACE_FORK_ROUTE_LIMIT + 1),
};

static const struct column link_columns[] = {
    COLUMN(struct trace_link, site, .refers_to = TABLE_BLOCKS, .delta = true),
    COLUMN(struct trace_link, returned, .limit = 2),
    COLUMN(struct trace_link, route, .refers_to = TABLE_ROUTES, .delta = true),
};

static const struct column tally_columns[] = {
    COLUMN(struct trace_tally, thread, .refers_to = TABLE_THREADS),
    COLUMN(struct trace_tally, route, .refers_to = TABLE_ROUTES, .delta = true),
    COLUMN(struct trace_tally, target, .refers_to = TABLE_FORKS),
    COLUMN(struct trace_tally, count),
};

static const struct column shift_columns[] = {
    COLUMN(struct trace_shift, process, .refers_to = TABLE_PROCESSES, .delta = true),
    COLUMN(struct trace_shift, module, .refers_to = TABLE_MODULES),
    COLUMN(struct trace_shift, bias),
    COLUMN(struct trace_shift, distance),
};

static const struct column timed_function_columns[] = {
    COLUMN(struct timed_function, module, .refers_to = TABLE_MODULES),
    COLUMN(struct timed_function, address),
    COLUMN(struct timed_function, first_value, .delta = true),
    COLUMN(struct timed_function, argument_count, .limit = TIMED_ARGUMENT_LIMIT + 1),
    COLUMN(struct timed_function, result_count, .limit = TIMED_RESULT_LIMIT + 1),
    COLUMN(struct timed_function, has_more_arguments, .limit = 2),
};

static const struct column timed_value_columns[] = {
    COLUMN(struct timed_value, name, .refers_to = TABLE_STRINGS),
    COLUMN(struct timed_value, kind, .limit = VALUE_KIND_COUNT),
    COLUMN(struct timed_value, size, .limit = sizeof(uint64_t) + 1),
    COLUMN(struct timed_value, labels, .refers_to = TABLE_STRINGS),
};

static const struct table_schema schemas[] = {
    TABLE_SCHEMA(TABLE_BLOCKS, trace.blocks, block_columns, true),
    TABLE_SCHEMA(TABLE_LEGS, trace.legs, leg_columns, true),
    TABLE_SCHEMA(TABLE_ROUTES, trace.routes, route_columns, true),
    TABLE_SCHEMA(TABLE_FORKS, trace.forks, fork_columns, true),
    TABLE_SCHEMA(TABLE_LINKS, trace.links, link_columns, true),
    TABLE_SCHEMA(TABLE_TALLIES, trace.tallies, tally_columns, true),
    TABLE_SCHEMA(TABLE_SHIFTS, trace.shifts, shift_columns, true),
    TABLE_SCHEMA(TABLE_TIMED_FUNCTIONS, trace.timed_functions, timed_function_columns, true),
    TABLE_SCHEMA(TABLE_TIMED_VALUES, trace.timed_values, timed_value_columns, true),
};

const struct table_schema *trace_schema_of(unsigned table)
{
    unsigned index = table - TABLE_FIRST_TRACE;
    return index < COUNT_OF(schemas) ? &schemas[index] : NULL;
}
