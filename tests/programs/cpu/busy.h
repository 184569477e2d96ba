/* For programs whose call chains are known: functions that stay functions, and use CPU time. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

static inline __attribute__((always_inline)) void burn(unsigned rounds)
{
    for (volatile unsigned round = 0; round < rounds; round++)
        continue;
}

static inline __attribute__((always_inline)) long thread_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Repeats a statement until this thread has used so many more milliseconds. */
#define FOR_MS(ms) for (long end = thread_ms() + (ms); thread_ms() < end;)

struct scenario {
    const char *name;
    void (*run)(long ms);
};

/* The command line is SCENARIO MILLISECONDS. */
#define SCENARIOS(...) \
    FRAME int main(int count, char **words) \
    { \
        static const struct scenario all[] = {__VA_ARGS__}; \
        for (size_t i = 0; count == 3 && i < sizeof(all) / sizeof(all[0]); i++) \
            if (!strcmp(words[1], all[i].name)) { \
                all[i].run(strtol(words[2], NULL, 10)); \
                return 0; \
            } \
        return 2; \
    }
