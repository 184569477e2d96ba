/* idle_threads COUNT: each thread works and then idles. Prints "ready" after the first and after
 * the last, and each time waits for a byte of input. */
#include "check.h"
#include <semaphore.h>

static sem_t done;

static void *work(void *unused)
{
    for (int i = 0; i < 300000; i++)
        probe();
    sem_post(&done);
    pause();
    return unused;
}

int main(int count, char **arguments)
{
    sem_init(&done, 0, 0);
    for (int i = 0, last = atoi(arguments[1]); i <= last; i++) {
        pthread_t thread;
        CHECK(!pthread_create(&thread, NULL, work, NULL) && !sem_wait(&done));
        if (i == 0 || i == last)
            CHECK(dprintf(1, "ready %d\n", getpid()) > 0 && read(0, &(char){0}, 1) == 1);
    }
    return report(0);
}
