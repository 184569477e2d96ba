/* A child is stopped, stays stopped, and is continued. */
#include "check.h"

int main(void)
{
    volatile long *rounds =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (!child)
        for (alarm(60);;)
            ++*rounds;
    for (int i = 0; i < 3; i++) {
        for (long seen = *rounds; *rounds == seen;)
            usleep(1000);
        kill(child, SIGSTOP);
        CHECK(WIFSTOPPED(status_of(child)));
        long seen = *rounds;
        usleep(20000);
        CHECK(*rounds == seen);
        kill(child, SIGCONT);
        probe();
    }
    kill(child, SIGTERM);
    CHECK(WTERMSIG(status_of(child)) == SIGTERM);
    return report(0);
}
