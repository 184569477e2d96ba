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

/* Set the sizes, make `file` -1, and zero the rest. */
struct shared_memory {
    size_t cache_size, log_size;
    int file;                      /* -1 for System V memory, which is not used again */
    struct space_control *control; /* NULL until it is mapped. A private page follows it. */
    uint64_t remote_control;
    VECTOR(struct shared_mapping) mappings; /* the cache and the first slots, then more slots */
    VECTOR(struct slot) slots;
    u32_vector free_slots;
    size_t slot_limit;
    struct log_pool logs;
};

/* Tells the target's threads that it has gone, and keeps only the first mapping. */
void shared_memory_retire(struct shared_memory *memory, struct waiting *waiting);
/* Frees the pages that lay beyond it. The target must have ended. */
void shared_memory_free_later_slots(const struct shared_memory *memory);
/* Of memory that was retired. */
void shared_memory_deinit(struct shared_memory *memory);

/* Has another target map memory that was retired, by opening footfall's descriptor for it. */
MUST_CHECK struct error *shared_memory_reuse(struct shared_memory *memory,
                                             struct injection *injection, struct waiting *waiting);

/* How much the logs of retired memory can hold on to. */
size_t shared_memory_log_bytes(const struct shared_memory *memory);

/* Adds slots. The first time it maps the cache too, and may have to lower `cache_size`. */
MUST_CHECK struct error *shared_memory_grow(struct shared_memory *memory,
                                            struct injection *injection, struct waiting *waiting);
MUST_CHECK struct error *shared_memory_unmap_in_target(const struct shared_memory *memory,
                                                       struct injection *injection);

bool shared_memory_overlaps(const struct shared_memory *memory, uint64_t start, uint64_t size);
