/*
 * Blocked time, summed by what threads waited for, and by that and where they waited.
 *
 * Each moment of a wait is blamed on the last wait of its chain (blame.h), which is often itself.
 * Waits are ranked by that blame, in which a thread counts for less if it hardly ever works.
 */
#pragma once

#include "analysis/filter.h"
#include "analysis/wait_frames.h"

struct wait_share {
    uint32_t id; /* a thread_id, or the string_id of a lock's holder */
    uint64_t count, weight;
};

typedef VECTOR(struct wait_share) wait_share_vector;

/* What a lock's holder was doing during a wait, or the code that ended a wait. */
struct wait_party {
    string_id name;   /* "writer (4711)", "timer" */
    thread_id thread; /* or none */
    stack_id stack;   /* with its markers, or none */
    string_id cause;  /* of a holder that was blocked itself */
    uint8_t state;    /* of a holder */
    uint64_t weight;
    string_id pool_name; /* see thread_pools.h; else `name` */
};

typedef VECTOR(struct wait_party) wait_party_vector;

struct wait {
    string_id cause;
    string_id system_call; /* none in a sum by cause */
    stack_id stack;        /* with its markers; none in a sum by cause */
    uint64_t count, weight;
    uint64_t blamed;                /* the time of all waits whose chains end here */
    double working, working_blamed; /* `weight` and `blamed`, with idle threads counting for less */
    wait_share_vector threads, holders;      /* largest first */
    wait_party_vector holder_stacks, wakers; /* likewise */
};

typedef VECTOR(struct wait) wait_vector;

/* Threads of one name or pool count as one. */
struct wait_step {
    string_id thread_name, cause;
    struct wait_place place;
    string_id ended_by; /* the name of the lock's holder, or else of the waker; or none */
    uint32_t is_held;
};

/* Two or more waits, each of a thread that the one before waits for. */
struct wait_chain {
    VECTOR(struct wait_step) steps;
    uint64_t weight;
    double working;
};

struct waits {
    wait_vector by_cause, by_stack;   /* by rank, the idle ones last */
    VECTOR(struct wait_chain) chains; /* likewise */
    uint64_t count, weight;           /* of the blocked samples that were chosen */
    uint64_t all_count, all_weight;   /* the same in any state */
};

/* Which of its kernel frames a stack keeps. */
enum kernel_frames {
    KERNEL_FRAMES_NONE,
    KERNEL_FRAMES_INNERMOST,
    KERNEL_FRAMES_ALL,
};

void waits_compute(struct recording *recording, const struct filter *filter,
                   enum kernel_frames kernel_frames, struct waits *waits);
void waits_deinit(struct waits *waits);

/* Whether its threads hardly ever work, and it holds up no others that do. */
bool wait_is_idle(const struct wait *wait);
bool wait_chain_is_idle(const struct wait_chain *chain);

/* A stack without the kernel's frames at its leaf. */
stack_id waits_user_stack(const struct recording *recording, stack_id stack);
