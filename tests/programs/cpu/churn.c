/* Many idle threads, and a steady stream of new ones that wait and then work a little. */
#include "cpu/busy.h"

#include <pthread.h>
#include <unistd.h>

static void start(void *(*function)(void *))
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 10);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (pthread_create(&thread, &attributes, function, NULL))
        exit(1);
}

FRAME static void *idler(void *unused)
{
    pause();
    return NULL;
}

FRAME static void *worker(void *unused)
{
    usleep(200000);
    FOR_MS(5)
        burn(10000);
    return NULL;
}

FRAME static void churn(long idlers)
{
    while (idlers-- > 0)
        start(idler);
    puts("ready");
    fflush(stdout);
    for (;;) {
        start(worker);
        usleep(6000);
    }
}

SCENARIOS({"churn", churn})
