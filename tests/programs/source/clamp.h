#pragma once

static volatile int clamped;

static inline int clamp(int value, int limit)
{
    if (value > limit) {
        clamped++; /* @clamped */
        return limit;
    }
    return value;
}
