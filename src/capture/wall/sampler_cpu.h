/*
 * To look, the sampler takes a CPU, and so changes what it sees there. The thread that it displaced
 * was running. One that was woken since, perhaps by the same timer interrupt, was blocked. And a
 * sampler that had to wait gets the CPU when a thread gives it up, which is no random instant.
 */
#pragma once

#include "capture/wall/look.h"

struct sampler_cpu {
    struct thread_files files; /* the sampler's own */
    bool is_real_time;
    struct schedstat before, arrival; /* its counters around its sleep */
    cpu_set_t used;                   /* by the target, in the last round */
    bool is_in_the_way;
};

static inline void sampler_cpu_before_sleep(struct sampler_cpu *cpu)
{
    thread_files_schedstat(&cpu->files, &cpu->before);
}

static inline void sampler_cpu_after_sleep(struct sampler_cpu *cpu)
{
    thread_files_schedstat(&cpu->files, &cpu->arrival);
}

/* Sets the looks at threads of the sampler's CPU back to the instant at which it was due. */
void sampler_cpu_correct(struct sampler_cpu *cpu, struct wall *wall, struct looks *looks);

/* Moves the sampler off a CPU that the target was last seen to need, if there is another. */
void sampler_cpu_give_way(const struct sampler_cpu *cpu);
