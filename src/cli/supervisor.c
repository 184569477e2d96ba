#include "cli/supervisor.h"

#include "capture/signals.h"
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* Not "footfall", so that killing by that name reaches only the supervisor. */
#define RECORDER_NAME "ff-recorder"

static struct error *supervise(pid_t recorder, const sigset_t *awaited)
{
    int status = 0;
    while (waitpid(recorder, &status, WNOHANG) == 0) {
        int number = sigwaitinfo(awaited, NULL);
        if (number > 0 && number != SIGCHLD)
            kill(recorder, number);
    }
    if (WIFEXITED(status))
        _exit(WEXITSTATUS(status));
    if (sigismember(awaited, WTERMSIG(status))) { /* it came before recording began */
        sigprocmask(SIG_UNBLOCK, awaited, NULL);
        raise(WTERMSIG(status));
    }
    return error_remedy(error_create("the recording process, %d, was killed by SIG%s", recorder,
                                     sigabbrev_np(WTERMSIG(status)) ?: "NAL"),
                        "whatever was already saved can be read");
}

struct error *supervisor_start(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGCONT, SIGWINCH, SIGCHLD};
    sigset_t awaited, inherited_mask;
    sigemptyset(&awaited);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&awaited, numbers[i]);
    sigprocmask(SIG_BLOCK, &awaited, &inherited_mask);
    struct sigaction inherited_action; /* where it is ignored, exit statuses are thrown away */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited_action);

    fflush(NULL);
    pid_t supervisor = getpid(), recorder = fork();
    if (recorder < 0)
        return error_errno(errno, "cannot start the recording process");
    if (recorder)
        return supervise(recorder, &awaited);
    prctl(PR_SET_NAME, RECORDER_NAME);
    signals_set_supervisor(supervisor);
    sigaction(SIGCHLD, &inherited_action, NULL);
    sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
    return NULL;
}
