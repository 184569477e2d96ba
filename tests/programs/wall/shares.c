/*
 * shares SECONDS KIND...: one thread of each kind, which measures its own time in each state with
 * its CPU clock and prints "KIND TID LIFETIME RUNNING BLOCKED". A sleep counts as blocked for as
 * long as it was asked to last; the rest of a life was spent waiting for a CPU.
 */
#include "common.h"
#include <fcntl.h>
#include <sys/prctl.h>

struct job {
    const char *kind;
    double start;
};

static double duration;

FRAME static double spin(void)
{
    spin_until(now() + 0.01);
    return 0;
}

FRAME static double nap(double seconds)
{
    sleep_for(seconds);
    KEEP_FRAME();
    return seconds;
}

FRAME static double work(double seconds)
{
    spin_until(now() + seconds);
    return 0;
}

FRAME static double in_kernel(void)
{
    static char zeroes[4 << 20];
    int device = open("/dev/zero", O_RDONLY);
    if (read(device, zeroes, sizeof(zeroes)) != sizeof(zeroes))
        puts("short read");
    close(device);
    return 0;
}

static void *run(void *argument)
{
    const struct job *job = argument;
    const char *kind = job->kind;
    double start = job->start, blocked = 0;
    prctl(PR_SET_TIMERSLACK, 1);
    while (now() - start < duration) {
        if (!strcmp(kind, "spin"))
            spin();
        else if (!strcmp(kind, "kernel"))
            in_kernel();
        else if (!strcmp(kind, "sleep"))
            blocked += nap(duration);
        else if (!strcmp(kind, "mixed")) /* in step with 100 Hz */
            blocked += work(0.003) + nap(0.007);
        else
            abort();
    }
    printf("%s %d %f %f %f\n", kind, gettid(), now() - start, seconds_on(CLOCK_THREAD_CPUTIME_ID),
           blocked);
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t threads[64];
    struct job jobs[64];
    duration = strtod(arguments[1], NULL);
    for (int i = 2; i < count; i++) {
        jobs[i] = (struct job){arguments[i], now()};
        threads[i] = start_thread_named(arguments[i], run, &jobs[i]);
    }
    for (int i = 2; i < count; i++)
        pthread_join(threads[i], NULL);
}
