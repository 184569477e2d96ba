#pragma once

#include <sched.h>
#include <stddef.h>

/* How many CPUs the calling thread may run on. */
static inline size_t usable_cpus(void)
{
    cpu_set_t cpus;
    /* That fails only where there are more than a set can hold. */
    return sched_getaffinity(0, sizeof(cpus), &cpus) ? CPU_SETSIZE : (size_t)CPU_COUNT(&cpus);
}
