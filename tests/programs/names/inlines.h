/* Inlined into both units of the program, and so a candidate for dwz and LTO. */
#pragma once

extern volatile unsigned long sink;

static inline __attribute__((always_inline)) unsigned long innermost(unsigned long value)
{
    sink = value;
    return sink * 2654435761U + 1;
}

static inline __attribute__((always_inline)) unsigned long middle(unsigned long rounds)
{
    unsigned long value = 0;
    for (unsigned long i = 0; i < rounds; i++)
        value ^= innermost(value + i);
    return value;
}

unsigned long other_unit(unsigned long rounds);
