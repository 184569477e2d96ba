#include "capture/scheduling.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum {
    RESET_ON_FORK = 1 /* for sched_setattr */
};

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
