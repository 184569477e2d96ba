/* Self and total by function, line, address, module, thread, process or program: the rows of
 * `report`. */
#pragma once

#include "analysis/profile_entries.h"

enum breakdown_key {
    BY_FUNCTION,
    BY_LINE,
    BY_ADDRESS,
    BY_MODULE,
    BY_THREAD,
    BY_PROCESS,
    BY_PROGRAM
};

static inline bool breakdown_is_by_task(enum breakdown_key key)
{
    return key == BY_THREAD || key == BY_PROCESS || key == BY_PROGRAM;
}

struct breakdown_row {
    /* By key: a canonical function_id, a frame_id, a location_id, a module_id, a thread_id, a
     * process_id, or the process_id of the program's first run. */
    uint32_t id;
    uint64_t self;
    uint64_t total; /* a sample counts once, however often the row is on its stack */
    uint64_t self_weight, total_weight;
    uint64_t calls;
    uint64_t by_state[STATE_COUNT]; /* of `self` */
};

struct breakdown {
    enum breakdown_key key;
    VECTOR(struct breakdown_row) rows; /* by self, then total, both falling */
    uint64_t count, weight;            /* of everything chosen */
    bool has_totals, has_calls;
};

/* Not by program. */
void breakdown_of_profile(const struct profile *profile, enum breakdown_key key,
                          struct breakdown *breakdown);
/* Makes a breakdown by process into one by program. */
void breakdown_merge_runs(const struct recording *recording, struct breakdown *breakdown);
void breakdown_deinit(struct breakdown *breakdown);

/* Puts the rows in their order. */
void breakdown_sort(struct breakdown *breakdown);
void breakdown_sort_by_total(struct breakdown *breakdown);

/* The id of the row that one frame of a location counts under. Not for threads or processes. */
uint32_t breakdown_id(struct recording *recording, enum breakdown_key key, location_id location,
                      frame_id frame);
