/* endings [IDLE-THREADS]: at the end of input each thread changes what it does, and soon exits. */
#include "common.h"

static volatile int ending;

FRAME static void work(void)
{
    for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.1;
         seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

static void *spin_then_sleep(void *unused)
{
    while (!ending)
        continue;
    sleep_for(0.6);
    return unused;
}

static void *sleep_then_work(void *unused)
{
    await_end_of_input();
    work();
    return unused;
}

static void *work_then_sleep(void *unused)
{
    work();
    sleep_for(0.3);
    return unused;
}

FRAME static void *sleep_again(void *unused)
{
    sleep_for(0.3);
    KEEP_FRAME();
    return unused;
}

static void *idle(void *unused)
{
    await_end_of_input();
    return sleep_again(unused);
}

int main(int count, char **arguments)
{
    for (long i = count > 1 ? strtol(arguments[1], NULL, 10) : 0; i > 0; i--)
        start_thread_named("idle", idle, NULL);
    pthread_t threads[3] = {start_thread_named("sleeps", spin_then_sleep, NULL),
                            start_thread_named("works", sleep_then_work, NULL)};
    say_ready();
    await_end_of_input();
    ending = 1;
    threads[2] = start_thread_named("newborn", work_then_sleep, NULL);
    work();
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}
