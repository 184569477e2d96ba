/* A handler interrupts a call, which restarts or fails as its flags say. */
#include "check.h"

static int ends[2];

static void feed(int signal, siginfo_t *details, void *context)
{
    if (probes < 5 && (probe(), probes == 5))
        CHECK(write(ends[1], "x", 1) == 1);
}

int main(void)
{
    char byte;
    CHECK(!pipe(ends));
    handle(SIGALRM, feed, SA_RESTART);
    alarm_every(5000);
    CHECK(read(ends[0], &byte, 1) == 1 && probes == 5);
    handle(SIGALRM, feed, 0);
    CHECK(read(ends[0], &byte, 1) == -1 && errno == EINTR);
    CHECK(sleep(100) > 0);
    alarm_every(0);
    return report(0);
}
