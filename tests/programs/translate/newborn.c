/* Children check that they got no signal and no descriptor but those that their parent gave them.
 * footfall stops each with SIGWINCH once it has mapped its cache. */
#include "check.h"
#include <sys/resource.h>

enum {
    CHILDREN = 120
};

static volatile int resizes, sender;

static void note_resize(int signal, siginfo_t *details, void *context)
{
    resizes++;
    sender = details->si_pid;
}

static int next_descriptor(void)
{
    int descriptor = dup(0);
    close(descriptor);
    return descriptor;
}

static void have_child(int is_signalled, int is_blocked)
{
    int sent[2];
    sigset_t resize;
    sigemptyset(&resize);
    sigaddset(&resize, SIGWINCH);
    sigprocmask(is_blocked ? SIG_BLOCK : SIG_UNBLOCK, &resize, NULL);
    CHECK(!pipe(sent));
    int next = next_descriptor();
    pid_t child = fork();
    if (!child) {
        CHECK(next_descriptor() == next && read(sent[0], &(char){0}, 1) == 1);
        CHECK(!is_blocked || !resizes);
        sigprocmask(SIG_UNBLOCK, &resize, NULL);
        CHECK(resizes == is_signalled && (!is_signalled || sender == getppid()));
        probe();
        _exit(0);
    }
    CHECK(!is_signalled || !kill(child, SIGWINCH));
    CHECK(write(sent[1], "", 1) == 1 && status_of(child) == 0);
    close(sent[0]);
    close(sent[1]);
}

int main(void)
{
    handle(SIGWINCH, note_resize, SA_RESTART);
    for (int i = 0; i < CHILDREN; i++)
        have_child(i % 4 != 0, i % 5 == 0);
    /* This one has no descriptor to open a used cache with. */
    rlim_t limit = (rlim_t)next_descriptor() + 2;
    CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, limit}));
    have_child(1, 0);
    CHECK(!resizes);
    return report(CHILDREN + 1);
}
