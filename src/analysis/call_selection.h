/* Parts of a trace's path, as --call chooses them. */
#pragma once

#include "recording/model/recording.h"

/* A thread's instructions [first, end). */
struct path_range {
    thread_id thread;
    uint64_t first, end;
};

struct call_selection {
    VECTOR(struct path_range) ranges;
    uint64_t count, duration; /* of the calls; ns */
};

void call_selection_deinit(struct call_selection *selection);

/* After adding ranges: sorts them, and joins those that overlap. */
void call_selection_finish(struct call_selection *selection);

/* The first of a thread's ranges that ends after an instruction, or NULL. */
const struct path_range *call_selection_next(const struct call_selection *selection,
                                             thread_id thread, uint64_t instruction);
bool call_selection_overlaps(const struct call_selection *selection, struct path_range range);
