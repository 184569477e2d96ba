/*
 * A timer that ticks faster than footfall can deliver its signals would keep a thread in its
 * handler for ever. So when ticks keep finding a thread in the same place, it gets a respite: the
 * signal stays pending, blocked, for a moment. The thread's next stop unblocks it, and one is made
 * after any system call, which may have stopped the timer, or before one that could tell.
 */
#include "base/clock.h"
#include "capture/trace/translate/control/translator.h"
#include <sys/syscall.h>

#define RESPITE (300 * NS_PER_US)

enum {
    STALL_LIMIT = 2
};

static bool is_tick(const struct guest *guest, int signal)
{
    siginfo_t details;
    return !ptrace(PTRACE_GETSIGINFO, guest->tid, NULL, &details) &&
           (details.si_code == SI_TIMER ||
            (details.si_code == SI_KERNEL &&
             (signal == SIGALRM || signal == SIGPROF || signal == SIGVTALRM)));
}

bool respite_begin(struct guest *guest, int signal, const struct position *position)
{
    struct respite *respite = &guest->respite;
    struct translator *translator = guest->space->translator;
    bool stalled = position->pc == respite->last_pc && !position->logged &&
                   position->standing != STANDING_AFTER_CALL;
    respite->last_pc = position->pc;
    respite->stalls = stalled ? respite->stalls + 1 : 0;
    if (respite->stalls < STALL_LIMIT || guest_is_leaving(guest) || guest->errand ||
        !is_tick(guest, signal) ||
        ptrace(PTRACE_GETSIGMASK, guest->tid, sizeof(respite->mask), &respite->mask))
        return false;
    uint64_t mask = respite->mask | UINT64_C(1) << (signal - 1);
    ptrace(PTRACE_SETSIGMASK, guest->tid, sizeof(mask), &mask);
    respite->stalls = 0;
    respite->end = clock_now() + RESPITE;
    translator->next_deadline = MIN(translator->next_deadline, respite->end);
    guest->state->asks_always = true;
    return true;
}

void respite_end(struct guest *guest)
{
    if (!guest->state || !guest->respite.end)
        return;
    ptrace(PTRACE_SETSIGMASK, guest->tid, sizeof(guest->respite.mask), &guest->respite.mask);
    guest->respite.end = 0;
    guest->state->asks_always = false;
}

bool respite_would_show(uint32_t number)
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
        return calls_need_asking(number);
    }
}
