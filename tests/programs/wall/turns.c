/*
 * Four threads that switch thousands of times a second, for two seconds. They yield equally often
 * in `quick` and in `slow`, but wait longer in `slow`. Run on one CPU, it
 * prints the seconds that they spent in the two.
 */
#include "common.h"
#include <sched.h>

enum {
    THREADS = 4,
    TURNS = 10
};

static pthread_barrier_t together;

static inline __attribute__((always_inline)) double take_turns(double work)
{
    double waited = 0;
    pthread_barrier_wait(&together);
    for (int turn = 0; turn < TURNS; turn++) {
        for (double end = now() + work; now() < end;)
            continue;
        double before = now();
        sched_yield();
        waited += now() - before;
    }
    return waited;
}

FRAME static double quick(void)
{
    return take_turns(10e-6);
}

FRAME static double slow(void)
{
    return take_turns(60e-6);
}

static void *run(void *totals)
{
    for (int lap = 0; lap < 600; lap++) {
        ((double *)totals)[0] += quick();
        ((double *)totals)[1] += slow();
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    double totals[THREADS][2] = {0}, sums[2] = {0};
    pthread_barrier_init(&together, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread_named("turner", run, totals[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        sums[0] += totals[i][0];
        sums[1] += totals[i][1];
    }
    printf("%f %f\n", sums[0], sums[1]);
}
