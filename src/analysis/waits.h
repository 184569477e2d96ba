/* Blocked time, summed by what threads waited for, and by that and where they waited. */
#pragma once

#include "analysis/filter.h"

struct wait_share {
    uint32_t id; /* a thread_id, or the string_id of a lock's holder */
    uint64_t count, weight;
};

typedef VECTOR(struct wait_share) wait_share_vector;

struct wait {
    string_id cause;
    string_id system_call; /* none in a sum by cause */
    stack_id stack;        /* with its markers; none in a sum by cause */
    uint64_t count, weight;
    wait_share_vector threads, holders; /* largest first */
};

typedef VECTOR(struct wait) wait_vector;

struct waits {
    wait_vector by_cause, by_stack; /* largest first */
    uint64_t count, weight;         /* of the blocked samples that were chosen */
    uint64_t all_count, all_weight; /* the same in any state */
};

/* Without `whole_kernel_stacks`, a stack keeps only the innermost of its kernel frames. */
void waits_compute(struct recording *recording, const struct filter *filter,
                   bool whole_kernel_stacks, struct waits *waits);
void waits_deinit(struct waits *waits);

/* A stack without the kernel's frames at its leaf. */
stack_id waits_user_stack(const struct recording *recording, stack_id stack);
