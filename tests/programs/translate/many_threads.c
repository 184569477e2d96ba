/* Rounds of threads that all exist at once: many_threads [ROUNDS THREADS]. */
#include "check.h"

static pthread_barrier_t barrier;

static void *run(void *argument)
{
    pthread_barrier_wait(&barrier);
    probe();
    return argument;
}

int main(int count, char **words)
{
    static pthread_t threads[10000];
    long rounds = count > 2 ? atol(words[1]) : 10, size = count > 2 ? atol(words[2]) : 100;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 65536);
    pthread_barrier_init(&barrier, NULL, (unsigned)size);
    while (rounds--) {
        for (long i = 0; i < size; i++)
            CHECK(!pthread_create(&threads[i], &small, run, &threads[i]));
        for (long i = 0; i < size; i++) {
            void *result;
            CHECK(!pthread_join(threads[i], &result) && result == &threads[i]);
        }
    }
    return report(0);
}
