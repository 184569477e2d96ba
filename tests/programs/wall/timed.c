/*
 * timed SECONDS MICROSECONDS: the thread "timed" goes round five functions, which compute or wait
 * for about that long. It times each itself, and prints "NAME RUNNING RUNNABLE BLOCKED" in seconds.
 */
#include "common.h"
#include <fcntl.h>
#include <poll.h>

enum {
    STEPS = 5
};

static double unit, spent[STEPS][3];
static int schedstat, requests[2], replies[2];

static double seconds_queued(void)
{
    char text[80] = "";
    if (pread(schedstat, text, sizeof(text) - 1, 0) <= 0)
        abort();
    return strtod(strchr(text, ' '), NULL) / 1e9;
}

static inline __attribute__((always_inline)) void account(int step)
{
    static double last[3];
    double totals[3] = {0, last[1]}, runnable;
    do { /* again if it has lost its CPU between the readings */
        runnable = totals[1];
        totals[0] = seconds_on(CLOCK_THREAD_CPUTIME_ID);
        totals[2] = now() - totals[0] - runnable;
        totals[1] = seconds_queued();
    } while (totals[1] != runnable);
    for (int state = 0; state < 3; state++) {
        if (step >= 0)
            spent[step][state] += totals[state] - last[state];
        last[state] = totals[state];
    }
}

static inline __attribute__((always_inline)) void compute_for(double seconds)
{
    for (double end = now() + seconds; now() < end;)
        for (volatile int i = 0; i < 200; i++)
            continue;
}

FRAME static void long_work(void)
{
    compute_for(2 * unit);
    account(0);
}

FRAME static void long_sleep(void)
{
    sleep_for(3 * unit);
    account(1);
}

FRAME static void brief_work(void)
{
    compute_for(unit / 2);
    account(2);
}

FRAME static void brief_sleeps(void)
{
    for (int i = 0; i < 2; i++)
        ppoll(NULL, 0, &(struct timespec){0, (long)(unit * 1e9)}, NULL);
    account(3);
}

FRAME static void await_reply(void)
{
    char byte = 0;
    if (write(requests[1], &byte, 1) != 1 || read(replies[0], &byte, 1) != 1)
        abort();
    account(4);
}

static void *reply(void *unused)
{
    for (char byte; read(requests[0], &byte, 1) == 1;) {
        sleep_for(unit);
        if (write(replies[1], &byte, 1) != 1)
            abort();
    }
    return unused;
}

static void *go_round(void *seconds)
{
    static void (*const steps[STEPS])(void) = {long_work, long_sleep, brief_work, brief_sleeps,
                                               await_reply};
    schedstat = open("/proc/thread-self/schedstat", O_RDONLY);
    account(-1);
    for (double end = now() + strtod(seconds, NULL); now() < end;)
        for (int step = 0; step < STEPS; step++)
            steps[step]();
    return NULL;
}

int main(int count, char **arguments)
{
    static const char *const names[STEPS] = {"long_work", "long_sleep", "brief_work",
                                             "brief_sleeps", "await_reply"};
    unit = strtod(arguments[2], NULL) / 1e6;
    if (pipe(requests) || pipe(replies))
        abort();
    pthread_setname_np(pthread_self(), "main");
    start_thread_named("replier", reply, NULL);
    pthread_join(start_thread_named("timed", go_round, arguments[1]), NULL);
    for (int step = 0; step < STEPS; step++)
        printf("%s %f %f %f\n", names[step], spent[step][0], spent[step][1], spent[step][2]);
}
