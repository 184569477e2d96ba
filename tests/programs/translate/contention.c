/* Threads that contend for a lock, and some that still run at exit. */
#include "check.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long total;

static void *count(void *unused)
{
    for (int i = 0; i < 20000; i++) {
        pthread_mutex_lock(&lock);
        total++;
        pthread_mutex_unlock(&lock);
        probe();
    }
    return NULL;
}

static void *linger(void *spins)
{
    for (;;)
        if (!spins)
            pause();
}

int main(void)
{
    pthread_t threads[6];
    for (int i = 0; i < 6; i++)
        CHECK(!pthread_create(&threads[i], NULL, count, NULL));
    for (int i = 0; i < 6; i++)
        pthread_join(threads[i], NULL);
    CHECK(total == 120000);
    pthread_create(&threads[0], NULL, linger, NULL);
    pthread_create(&threads[1], NULL, linger, threads);
    usleep(10000);
    return report(0);
}
