/* What a builder and its walkers share. */
#pragma once

#include "recording/trace/trace_builder.h"

struct trace_builder {
    struct recording *recording;
    struct trace_sink *sink;
    bool stack_pointers;
    VECTOR(struct piece_shape) shapes; /* by fork_id */
    struct hash_index pieces;
    VECTOR(struct trace_walker *) walkers;
};

/* A piece for one end of a branch record: see trace_block_is_record_end(). */
uint32_t builder_record_end(struct trace_builder *builder, struct trace_place place,
                            enum instruction_kind kind);

/* Writes all but the last piece. */
void walker_flush(struct trace_walker *walker);
void walker_destroy(struct trace_walker *walker);
