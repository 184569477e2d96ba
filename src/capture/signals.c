#include "capture/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

#define SUPERVISOR_DIED SIGUSR2

static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ, SIGCHLD, SUPERVISOR_DIED};

static struct {
    struct sigaction inherited[COUNT_OF(handled)];
    bool caught;
    int descriptor;
    pid_t supervisor;
    atomic_bool stop, interrupted;
    atomic_int termination;
} state;

pid_t signals_supervisor(void)
{
    return state.supervisor;
}

void signals_set_supervisor(pid_t supervisor)
{
    state.supervisor = supervisor;
}

bool signals_supervisor_is_gone(void)
{
    return state.supervisor && getppid() != state.supervisor;
}

void signals_leave_job(void)
{
    if (state.supervisor)
        setsid();
}

void signals_request_stop(void)
{
    int saved = errno;
    state.stop = true;
    if (state.caught)
        eventfd_write(state.descriptor, 1);
    errno = saved;
}

bool signals_stop_requested(void)
{
    return state.stop;
}

bool signals_interrupted(void)
{
    return state.interrupted;
}

int signals_take_termination(void)
{
    return atomic_exchange(&state.termination, 0);
}

static void on_signal(int number)
{
    if (number == SIGTERM || number == SIGHUP)
        state.termination = number;
    if (number == SIGPIPE || number == SIGXFSZ)
        return;
    state.interrupted = true;
    signals_request_stop();
}

struct error *signals_catch(int *stop_descriptor)
{
    *stop_descriptor = state.descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (state.descriptor < 0)
        return error_errno(errno, "cannot create an event descriptor");
    state.stop = state.interrupted = false;
    state.caught = true;
    for (size_t i = 0; i < COUNT_OF(handled); i++) {
        sigaction(handled[i], NULL, &state.inherited[i]);
        bool under_nohup = handled[i] == SIGHUP && state.inherited[i].sa_handler == SIG_IGN;
        /* With SIGCHLD ignored, as a parent may leave it, exit statuses would be thrown away. */
        struct sigaction action = {.sa_handler = handled[i] == SIGCHLD ? SIG_DFL : on_signal};
        if (!under_nohup)
            sigaction(handled[i], &action, NULL);
    }
    if (state.supervisor)
        prctl(PR_SET_PDEATHSIG, SUPERVISOR_DIED);
    if (signals_supervisor_is_gone())
        on_signal(SUPERVISOR_DIED);
    return NULL;
}

void signals_restore(void)
{
    if (!state.caught)
        return;
    for (size_t i = 0; i < COUNT_OF(handled); i++)
        sigaction(handled[i], &state.inherited[i], NULL);
    state.caught = false;
    close(state.descriptor);
}
