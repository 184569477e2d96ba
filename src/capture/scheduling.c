#include "capture/scheduling.h"

#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

enum {
    THREAD_STACK_SIZE = 256 << 10
};

/* The kernel's struct sched_attr, whose header clashes with the C library's. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
};

int scheduling_start_thread(pthread_t *thread, void *(*run)(void *argument), void *argument)
{
    sigset_t all;
    pthread_attr_t attributes;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    int number = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return number;
}

void scheduling_ask_for_short_slices(uint64_t nanoseconds)
{
    struct scheduling wish = {0};
    if (syscall(SYS_sched_getattr, 0, &wish, sizeof(wish), 0) || wish.policy != SCHED_OTHER)
        return;
    wish.runtime = nanoseconds;
    syscall(SYS_sched_setattr, 0, &wish, 0);
}

bool scheduling_ask_for_real_time(void)
{
    struct scheduling wish = {.size = sizeof(wish), .policy = SCHED_FIFO, .priority = 1};
    return !syscall(SYS_sched_setattr, 0, &wish, 0);
}
