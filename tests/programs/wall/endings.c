/* endings WORKER IDLE-THREADS: at the end of input each thread changes what it does, and soon
 * exits. Of those that could work, only the one named WORKER does. */
#include "common.h"

static volatile int ending;
static const char *worker;

FRAME static void work(const char *name)
{
    if (strcmp(name, worker) != 0)
        return;
    for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.26;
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
    work("works");
    return unused;
}

static void *work_then_sleep(void *unused)
{
    work("newborn");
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
    worker = arguments[1];
    for (long i = strtol(arguments[2], NULL, 10); i > 0; i--)
        start_thread_named("idle", idle, NULL);
    pthread_t threads[3] = {start_thread_named("sleeps", spin_then_sleep, NULL),
                            start_thread_named("works", sleep_then_work, NULL)};
    say_ready();
    await_end_of_input();
    ending = 1;
    threads[2] = start_thread_named("newborn", work_then_sleep, NULL);
    work("endings");
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}
