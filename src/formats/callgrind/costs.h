/* What the callgrind format holds: the cost of each instruction, and of each call from it. */
#pragma once

#include "analysis/subject.h"

struct cost_line {
    function_id function; /* canonical */
    string_id file;
    uint32_t line;
    uint64_t address; /* in the function's module, or 0 */

    /* For a call; none for the instruction's own cost. */
    function_id callee;
    uint64_t calls;

    uint64_t count; /* in recording_unit(); a call's includes all that it led to */
};

struct costs {
    VECTOR(struct cost_line) lines; /* by function, then file, then address */
    uint64_t total;
    struct map rows;
};

MUST_CHECK struct error *costs_collect(const struct subject *subject, struct costs *costs);
void costs_deinit(struct costs *costs);
