/* Many idle threads, and a stream of new ones that each work a little once a line has been read. */
#include "cpu/busy.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

enum {
    WORKER_LIMIT = 1000
};

static sem_t go;

static pthread_t start(void *(*function)(void *))
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 10);
    if (pthread_create(&thread, &attributes, function, NULL))
        exit(1);
    return thread;
}

FRAME static void *idler(void *unused)
{
    pause();
    return NULL;
}

FRAME static void *worker(void *unused)
{
    sem_wait(&go);
    FOR_MS(5)
        burn(10000);
    return NULL;
}

FRAME static void churn(long idlers)
{
    pthread_t workers[WORKER_LIMIT];
    int count = 0;
    sem_init(&go, 0, 0);
    while (idlers-- > 0)
        start(idler);
    puts("ready");
    fflush(stdout);
    while (!poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 1))
        if (count < WORKER_LIMIT)
            workers[count++] = start(worker);
    for (int i = 0; i < count; i++)
        sem_post(&go);
    for (int i = 0; i < count; i++)
        pthread_join(workers[i], NULL);
}

SCENARIOS({"churn", churn})
