/* Counts that are known: with N as its argument, it grades the scores 0 to N-1. */
#include <stdio.h>
#include <stdlib.h>

#include "source/clamp.h"

static volatile int failures, passes, honours;

__attribute__((noinline, noipa)) static void grade(int score)
{
    if (score < 30) {  /* @grade */
        failures ^= 1; /* @fail */
    } else if (score < 100) {
        passes += clamp(score, 1); /* @pass */
    } else {
        honours++; /* @honours */
    }
}

__attribute__((noinline, noipa)) static void appeal(void)
{
    puts("appealed"); /* @appeal */
}

int main(int argc, char **argv)
{
    int count = argc > 1 ? atoi(argv[1]) : 0;
    for (int score = 0; score < count; score++)
        grade(score); /* @call */
    if (honours > 5)  /* @decide */
        appeal();     /* @decided */
    return 0;
}
