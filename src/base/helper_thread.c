#include "base/helper_thread.h"

#include <signal.h>

enum {
    STACK_SIZE = 512 << 10
};

int helper_thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument)
{
    sigset_t blocked;
    pthread_attr_t attributes;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS); /* from a mapped file that was cut short */
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &blocked);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int number = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return number;
}
