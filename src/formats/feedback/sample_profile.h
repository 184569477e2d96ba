/*
 * Counts by source line in the shape of LLVM's sample profile. Each function has its lines, and
 * under the line of each call that was inlined, the callee in the same shape.
 */
#pragma once

#include "analysis/feedback/code_counts.h"
#include "base/map.h"

struct sampled_call {
    const char *callee;
    uint64_t count;
};

/* A function, an inlined copy of one, or a line. */
struct sample_node {
    uint32_t parent;      /* 0 for a function */
    uint32_t line_offset; /* from the line that declares its parent */
    uint32_t discriminator;
    const char *name; /* "" for a line */
    /* Of a line, how often it ran. Else the bytes of code that ran in it, inlined code included. */
    uint64_t count;
    uint64_t entries;                  /* of a function */
    VECTOR(struct sampled_call) calls; /* of a line */
    u32_vector children; /* lines and then inlined calls, each by place; functions by `count` */
};

struct sample_profile {
    VECTOR(struct sample_node) nodes; /* the children of the first are the functions */
    struct hash_index index;
    bool has_declarations, has_discriminators; /* in the debug information of any of them */
};

/* Holds each function in which something ran, with a count of 0 for its lines that did not. */
void sample_profile_build(const struct code_counts *counts, struct sample_profile *profile);
void sample_profile_deinit(struct sample_profile *profile);
