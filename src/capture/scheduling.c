#include "capture/scheduling.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum {
    THREAD_STACK_SIZE = 256 << 10,
    RESET_ON_FORK = 1 /* for sched_setattr */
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

static void set_slice(uint64_t nanoseconds, uint64_t flags)
{
    struct scheduling attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime = nanoseconds;
    attributes.flags |= flags;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void scheduling_ask_for_short_slices(uint64_t nanoseconds)
{
    set_slice(nanoseconds, RESET_ON_FORK);
}

bool scheduling_ask_for_real_time(void)
{
    struct scheduling attributes = {
        .size = sizeof(attributes), .policy = SCHED_FIFO, .priority = 1};
    return !syscall(SYS_sched_setattr, 0, &attributes, 0);
}

bool scheduling_hurry(uint64_t slice, struct scheduling *usual)
{
    *usual = (struct scheduling){0};
    syscall(SYS_sched_getattr, 0, usual, sizeof(*usual), 0);
    prctl(PR_SET_TIMERSLACK, 1);
    if (scheduling_ask_for_real_time())
        return true;
    set_slice(slice, 0);
    return false;
}

void scheduling_restore(const struct scheduling *usual)
{
    syscall(SYS_sched_setattr, 0, usual, 0);
    prctl(PR_SET_TIMERSLACK, 0);
}
