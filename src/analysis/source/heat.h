/* Samples or exact counts on each instruction, whichever mode recorded them. */
#pragma once

#include "analysis/subject.h"

struct heat_point {
    module_id module;
    uint8_t isa;    /* traces: how it was decoded */
    uint8_t length; /* traces */
    uint64_t address;
    uint64_t count;       /* samples on it, or how often it ran */
    uint64_t taken;       /* traces: how often it branched */
    uint64_t in_callees;  /* samples: those below this call. `address` is then its last byte. */
    const uint8_t *bytes; /* traces: as it ran, or NULL */
};

/* Samples on a line that has no address, as in interpreted code. */
struct heat_line {
    frame_id frame;
    uint64_t count, in_callees;
};

struct heat {
    bool exact;
    uint64_t total;
    VECTOR(struct heat_point) points; /* by module, then address */
    VECTOR(struct heat_line) lines;
};

MUST_CHECK struct error *heat_collect(const struct subject *subject, struct heat *heat);
void heat_deinit(struct heat *heat);

/* Puts the points in order, and adds up those of one address. */
void heat_merge_points(struct heat *heat);

/* The points of a module in [start, end). */
struct heat_range {
    const struct heat_point *items;
    size_t count;
};

struct heat_range heat_between(const struct heat *heat, module_id module, uint64_t start,
                               uint64_t end);
