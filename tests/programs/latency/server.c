/* server MODE COUNT: one request in 500 is slow. With "path" it takes a longer way through the
 * code, and with "lock" it waits for another thread. Each slow one prints how long it took. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))

enum {
    PERIOD = 500,
    HOLD_US = 300000
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t wanted, held;
static volatile unsigned table[256];
static int has_long_way;

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

APART static void insert(unsigned key)
{
    for (int i = 0; i < 64; i++)
        table[key % 256] = table[key % 256] * 31 + key;
}

APART static void rebuild_index(void)
{
    for (unsigned key = 0; key < 400000; key++)
        insert(key);
}

APART static int look_up(int key)
{
    pthread_mutex_lock(&lock);
    insert(key);
    pthread_mutex_unlock(&lock);
    return key * 2;
}

APART int handle_request(int key)
{
    if (has_long_way && key % PERIOD == 123)
        rebuild_index();
    return look_up(key) + 1;
}

static void *hold_lock(void *unused)
{
    for (;;) {
        sem_wait(&wanted);
        pthread_mutex_lock(&lock);
        sem_post(&held);
        usleep(HOLD_US);
        pthread_mutex_unlock(&lock);
    }
}

int main(int count, char **arguments)
{
    pthread_t holder;
    has_long_way = !strcmp(arguments[1], "path");
    sem_init(&wanted, 0, 0);
    sem_init(&held, 0, 0);
    pthread_create(&holder, NULL, hold_lock, NULL);
    setlinebuf(stdout);
    for (int key = 0; key < atoi(arguments[2]); key++) {
        if (!has_long_way && key % PERIOD == 123) {
            sem_post(&wanted);
            sem_wait(&held);
        }
        long start = now();
        handle_request(key);
        if (key % PERIOD == 123)
            printf("%d %ld\n", key, now() - start);
    }
}
