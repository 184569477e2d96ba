/* calls number|text COUNT: prints the nanoseconds of a call, by the clock and then of CPU time. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static volatile long sink;

__attribute__((noipa)) long timed_number(long first, long second)
{
    return first + second;
}

__attribute__((noipa)) long timed_text(const char *text)
{
    return *text;
}

static double now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int count, char **arguments)
{
    long calls = atol(arguments[2]), has_text = !strcmp(arguments[1], "text");
    double start = now(CLOCK_MONOTONIC), used = now(CLOCK_THREAD_CPUTIME_ID);
    for (long i = 0; i < calls; i++)
        sink = has_text ? timed_text("a short text") : timed_number(i, 1);
    printf("%f %f\n", (now(CLOCK_MONOTONIC) - start) / (double)calls,
           (now(CLOCK_THREAD_CPUTIME_ID) - used) / (double)calls);
}
