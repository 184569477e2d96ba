/* sleepers SECONDS: threads that each sleep once, for some milliseconds, and are replaced. */
#include "common.h"

enum {
    CHAINS = 24
};

static double end;

FRAME static void descend(long depth)
{
    if (depth)
        descend(depth - 1);
    else
        sleep_for(0.004);
    KEEP_FRAME();
}

static void *sleep_once(void *depth)
{
    descend(*(long *)depth);
    return NULL;
}

static void *replace(void *unused)
{
    for (long turn = 0; now() < end; turn++)
        pthread_join(start_thread_named("once", sleep_once, &(long){turn % 100}), NULL);
    return unused;
}

int main(int count, char **arguments)
{
    pthread_t chains[CHAINS];
    end = now() + strtod(arguments[1], NULL);
    for (int i = 0; i < CHAINS; i++)
        chains[i] = start_thread_named("chain", replace, NULL);
    for (int i = 0; i < CHAINS; i++)
        pthread_join(chains[i], NULL);
}
