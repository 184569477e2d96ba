/* Turns rdtsc's ticks into the recording's time, by a line through two moments. */
#pragma once

#include "base/common.h"

struct tick_scale {
    uint64_t ticks, time;
    double ns_per_tick; /* 0 where the log holds times already */
};

/* It is not later than `limit`. */
static inline uint64_t scaled_time(const struct tick_scale *scale, uint64_t ticks, uint64_t limit)
{
    if (scale->ns_per_tick == 0)
        return MIN(ticks, limit);
    double elapsed = (double)(int64_t)(ticks - scale->ticks) * scale->ns_per_tick;
    if (elapsed <= 0 || limit <= scale->time)
        return MIN(scale->time, limit);
    return elapsed < (double)(limit - scale->time) ? scale->time + (uint64_t)elapsed : limit;
}

/* 0 for a difference that is negative. */
static inline uint64_t scaled_duration(const struct tick_scale *scale, uint64_t ticks)
{
    if ((int64_t)ticks <= 0)
        return 0;
    return scale->ns_per_tick == 0 ? ticks : (uint64_t)((double)ticks * scale->ns_per_tick);
}
