/* Recursion, inlining and a second thread with an awkward name. Usage: work MILLISECONDS_OF_CPU */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;
static long milliseconds;

static inline __attribute__((always_inline)) void inlined_loop(void)
{
    for (int i = 0; i < 200000; i++)
        sink += (unsigned long)i;
}

__attribute__((noinline)) static void leaf(void)
{
    inlined_loop();
}

__attribute__((noinline)) static void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        leaf();
    sink++;
}

__attribute__((noinline)) static void spend(int depth)
{
    struct timespec used;
    do {
        recurse(depth);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    } while (used.tv_sec * 1000 + used.tv_nsec / 1000000 < milliseconds / 2);
}

static void *second_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "w\xc3\xb6rk \"2\" <b>");
    spend(1);
    return unused;
}

int main(int count, char **arguments)
{
    milliseconds = count > 1 ? strtol(arguments[1], NULL, 10) : 0;
    pthread_t thread;
    if (pthread_create(&thread, NULL, second_thread, NULL))
        return 1;
    spend(3);
    return pthread_join(thread, NULL);
}
