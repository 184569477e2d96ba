/* Works a little in one thread for each argument, which is its name. */
#include <pthread.h>
#include <time.h>

static volatile unsigned long sink;

__attribute__((noinline)) static void leaf(void)
{
    for (int i = 0; i < 200000; i++)
        sink += (unsigned long)i;
}

static void *spend(void *name)
{
    pthread_setname_np(pthread_self(), name);
    struct timespec used;
    do {
        leaf();
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    } while (!used.tv_sec && used.tv_nsec < 8000000);
    return NULL;
}

int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, spend, arguments[i]) || pthread_join(thread, NULL))
            return 1;
    }
    return 0;
}
