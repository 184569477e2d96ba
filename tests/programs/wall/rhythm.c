/* Two threads that keep exact step with 100 Hz: the first 3 ms of each period go to `early`. */
#include "common.h"

#define PERIOD 0.01

static inline __attribute__((always_inline)) void pass_time(int sleeps, double until)
{
    time_t whole = (time_t)until;
    struct timespec time = {whole, (long)((until - (double)whole) * 1e9)};
    if (sleeps)
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
    while (!sleeps && seconds_on(CLOCK_THREAD_CPUTIME_ID) < until)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

FRAME static void early(int sleeps, double until)
{
    pass_time(sleeps, until + 0.3 * PERIOD);
    KEEP_FRAME();
}

FRAME static void late(int sleeps, double until)
{
    pass_time(sleeps, until + PERIOD);
    KEEP_FRAME();
}

static void *keep_step(void *sleeps)
{
    double start = sleeps ? now() : 0;
    for (int beat = 0; beat < 250; beat++) {
        early(sleeps != NULL, start + beat * PERIOD);
        late(sleeps != NULL, start + beat * PERIOD);
    }
    return NULL;
}

int main(void)
{
    pthread_t sleeper = start_thread_named("sleeper", keep_step, &sleeper);
    pthread_join(start_thread_named("worker", keep_step, NULL), NULL);
    pthread_join(sleeper, NULL);
}
