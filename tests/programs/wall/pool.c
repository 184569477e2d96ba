/* pool THREADS [spin]: workers that wake about once a second, and a spinner if asked, until input
 * ends. */
#include "common.h"

static inline __attribute__((always_inline)) void await_job(long worker)
{
    sleep_for(0.5 + (double)(worker % 100) / 100);
}

FRAME static void *serve(void *worker)
{
    for (;;)
        await_job((long)worker);
    return NULL;
}

FRAME static void *spin(void *unused)
{
    /* Seldom, since in a guest reading the clock is a system call. */
    for (double end = now() + 1000; now() < end;)
        for (volatile int i = 0; i < 10000000; i++)
            continue;
    return unused;
}

int main(int count, char **arguments)
{
    for (long i = 0; i < strtol(arguments[1], NULL, 10); i++) {
        char name[32];
        snprintf(name, sizeof(name), "worker-%ld", i);
        start_thread_named(name, serve, (void *)i);
    }
    if (count > 2)
        start_thread_named("spinner", spin, NULL);
    say_ready();
    await_end_of_input();
}
