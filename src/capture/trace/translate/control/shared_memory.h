/*
 * The memory that an address space shares with the recorder:
 *
 *     cache | control page | large log buffer | slot | slot | ...
 *
 * A slot holds a thread's state, its own small log buffer, and one more large buffer for the pool.
 * It is all one sparse file. The target holds a descriptor for it only while it is first mapped;
 * slots are added with mremap, which can map more of a file given only its last mapped page.
 * Children do not inherit any of it.
 */
#pragma once

#include "capture/trace/translate/control/injection.h"
#include "capture/trace/translate/control/log_pool.h"

struct shared_mapping {
    uint8_t *local;
    uint64_t remote;
    size_t size;
};

struct translated_thread;

struct slot {
    struct shared_state *state;
    uint64_t remote; /* of the state */
    struct log_buffer log;
    struct translated_thread *thread;
};

/* Set the sizes and zero the rest. */
struct shared_memory {
    size_t cache_size, log_size;
    struct space_control *control; /* NULL until it is mapped. A private page follows it. */
    uint64_t remote_control;
    VECTOR(struct shared_mapping) mappings; /* the cache and the first slots, then more slots */
    VECTOR(struct slot) slots;
    u32_vector free_slots;
    size_t slot_limit;
    struct log_pool logs;
};

/* Unmaps it in the recorder, and tells the target's threads that it has gone. */
void shared_memory_deinit(struct shared_memory *memory, struct waiting *waiting);

/* Adds slots. The first time it maps the cache too, and may have to lower `cache_size`. */
MUST_CHECK struct error *shared_memory_grow(struct shared_memory *memory,
                                            struct injection *injection, struct waiting *waiting);
MUST_CHECK struct error *shared_memory_unmap_in_target(const struct shared_memory *memory,
                                                       struct injection *injection);

bool shared_memory_overlaps(const struct shared_memory *memory, uint64_t start, uint64_t size);
