#include "capture/trace/translate/control/tick_deferral.h"

#include "base/clock.h"
#include "capture/process/tracee.h"
#include "capture/trace/translate/control/call_classes.h"
#include <sys/ptrace.h>
#include <sys/syscall.h>

#define DEFERRAL_TIME (300 * NS_PER_US)

enum {
    STALL_LIMIT = 2
};

static bool is_tick(const siginfo_t *details)
{
    int signal = details->si_signo;
    return details->si_code == SI_TIMER ||
           (details->si_code == SI_KERNEL &&
            (signal == SIGALRM || signal == SIGPROF || signal == SIGVTALRM));
}

bool deferral_begin(struct translated_thread *thread)
{
    const struct position *position = &thread->delivery.position;
    const siginfo_t *details = &thread->delivery.details;
    struct tick_deferral *deferral = &thread->deferral;
    struct tracer *tracer = thread->space->tracer;
    bool stalled = position->pc == deferral->last_pc && !position->logged &&
                   position->standing != STANDING_AFTER_CALL;
    deferral->last_pc = position->pc;
    deferral->stalls = stalled ? deferral->stalls + 1 : 0;
    if (deferral->stalls < STALL_LIMIT || thread_is_leaving(thread) || thread->action ||
        !is_tick(details) ||
        ptrace(PTRACE_GETSIGMASK, thread->tid, sizeof(deferral->mask), &deferral->mask))
        return false;
    uint64_t mask = deferral->mask | UINT64_C(1) << (details->si_signo - 1);
    ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof(mask), &mask);
    deferral->stalls = 0;
    deferral->end = clock_now() + DEFERRAL_TIME;
    tracer->next_deadline = MIN(tracer->next_deadline, deferral->end);
    thread->state->asks_always = true;
    return true;
}

void deferral_end(struct translated_thread *thread)
{
    if (!thread->state || !thread->deferral.end)
        return;
    ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof(thread->deferral.mask), &thread->deferral.mask);
    thread->deferral.end = 0;
    thread->state->asks_always = false;
}

bool deferral_would_show(uint32_t number)
{
    switch (number) {
    case SYS_rt_sigprocmask:
    case SYS_rt_sigpending:
    case SYS_rt_sigreturn:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
    case SYS_pselect6:
    case SYS_ppoll:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_io_pgetevents:
    case SYS_io_uring_enter:
        return true;
    default:
        return call_is_checked_first(number);
    }
}

void deferral_check_deadlines(struct tracer *tracer, uint64_t now)
{
    tracer->next_deadline = UINT64_MAX;
    map_for_each(entry, &tracer->threads) {
        const struct translated_thread *thread = entry->pointer;
        if (thread->deferral.end > now)
            tracer->next_deadline = MIN(tracer->next_deadline, thread->deferral.end);
        else if (thread->deferral.end)
            tracee_interrupt(thread->tid);
    }
}
