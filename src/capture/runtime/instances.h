/* Which of the recorded processes hold a runtime. */
#pragma once

#include "capture/runtime/runtime.h"
#include "recording/tracker/tracker.h"
#include <pthread.h>

/* One runtime in one process. */
struct runtime_instance {
    const struct runtime_kind *kind;
    uint64_t serial; /* from 1: tells it from an earlier one under the same pid */
    uint32_t pid;
    struct code_region region; /* of its binary; `module` lasts only until the next epoch */
    struct address_range code; /* all of its binary at run time */
    struct address_range loop; /* an interpreter's loop, likewise */

    pthread_mutex_t lock;    /* for the use of `runtime` */
    struct runtime *runtime; /* NULL until it has started */
    bool refused;
    uint64_t refresh_time; /* of a JIT's memory */
    struct map locations;  /* a function and a position in it -> location_id */
    uint32_t locations_epoch;
};

struct runtime_instances {
    struct recording *recording;
    struct tracker *tracker;
    /* The recording's thread changes these maps, and others read them with `lock`. */
    pthread_rwlock_t lock;
    struct map interpreters, jits; /* by pid */

    struct map kinds; /* module_id -> its struct runtime_kind, or NULL */
    size_t mappings_seen;
    uint32_t epoch;
    uint64_t serial;
};

void runtime_instances_init(struct runtime_instances *instances, struct recording *recording,
                            struct tracker *tracker);
void runtime_instances_deinit(struct runtime_instances *instances);

/* Looks at the mappings that the recording has gained. It is quick if there are none. */
void runtime_instances_update(struct runtime_instances *instances);
/* Drops those whose process has ended. */
void runtime_instances_sweep(struct runtime_instances *instances);

/* From one of the two maps: the process's runtime, if that has started. */
struct runtime_instance *runtime_instances_find(struct runtime_instances *instances,
                                                struct map *by_pid, uint32_t pid);
