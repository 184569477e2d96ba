/* A thread other than the first calls exec, while another spins. */
#include "check.h"

static void *replace(void *program)
{
    probe();
    CHECK(execl("/no/such/program", "none", NULL) == -1 && errno == ENOENT);
    execl(program, program, "again", NULL);
    abort();
}

int main(int count, char **words)
{
    pthread_t thread;
    probe();
    if (count > 1) {
        CHECK(gettid() == getpid());
        return report(2);
    }
    pthread_create(&thread, NULL, replace, words[0]);
    for (;;)
        continue;
}
