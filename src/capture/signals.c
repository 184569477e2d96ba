#include "capture/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ, SIGCHLD};

static struct {
    struct sigaction inherited[COUNT_OF(handled)];
    bool caught;
    int descriptor;
    pid_t supervisor;
    atomic_bool stop;
    atomic_int termination;
} state;

pid_t signals_supervisor(void)
{
    return state.supervisor;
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

int signals_take_termination(void)
{
    return atomic_exchange(&state.termination, 0);
}

static void on_signal(int number)
{
    if (number == SIGTERM || number == SIGHUP)
        state.termination = number;
    if (number != SIGPIPE && number != SIGXFSZ)
        signals_request_stop();
}

struct error *signals_catch(int *stop_descriptor)
{
    *stop_descriptor = state.descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (state.descriptor < 0)
        return error_errno(errno, "cannot create an event descriptor");
    state.stop = false;
    state.caught = true;
    for (size_t i = 0; i < COUNT_OF(handled); i++) {
        sigaction(handled[i], NULL, &state.inherited[i]);
        bool under_nohup = handled[i] == SIGHUP && state.inherited[i].sa_handler == SIG_IGN;
        /* With SIGCHLD ignored, as a parent may leave it, exit statuses would be thrown away. */
        struct sigaction action = {.sa_handler = handled[i] == SIGCHLD ? SIG_DFL : on_signal};
        if (!under_nohup)
            sigaction(handled[i], &action, NULL);
    }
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
