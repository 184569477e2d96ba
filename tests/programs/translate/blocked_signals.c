/* New code runs with every signal blocked; masks, handlers and queues stay as set. */
#include "check.h"

static void count(int signal, siginfo_t *details, void *context)
{
    CHECK(details->si_value.sival_int == probes);
    probe();
}

int main(void)
{
    sigset_t all, none, mask;
    struct sigaction action;
    char text[64];
    sigfillset(&all);
    sigemptyset(&none);
    handle(SIGRTMIN, count, 0);
    handle(SIGTRAP, count, 0);
    sigprocmask(SIG_SETMASK, &all, NULL);
    for (int i = 0; i < 50; i++)
        sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = i});
    snprintf(text, sizeof(text), "%g", strtod("1.5e300", NULL));
    CHECK(!probes);
    CHECK(sigsuspend(&none) == -1 && errno == EINTR && probes == 1);
    sigprocmask(SIG_SETMASK, &none, &mask);
    CHECK(probes == 50 && sigismember(&mask, SIGTRAP) && sigismember(&mask, SIGRTMIN));
    CHECK(!sigaction(SIGTRAP, NULL, &action) && action.sa_sigaction == count);
    return report(0);
}
