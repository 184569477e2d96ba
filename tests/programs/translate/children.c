/* fork copies memory, vfork shares it, and posix_spawn reports errors. */
#include "check.h"
#include <spawn.h>

int main(int count, char **words)
{
    static volatile int shared;
    probe();
    if (count > 1)
        return 7;
    pid_t child = fork();
    if (!child) {
        shared = 1;
        probe();
        _exit(3);
    }
    CHECK(WEXITSTATUS(status_of(child)) == 3 && !shared);
    child = vfork();
    if (!child) {
        shared = 2;
        _exit(4);
    }
    CHECK(shared == 2 && WEXITSTATUS(status_of(child)) == 4);
    char *again[] = {words[0], "again", NULL};
    CHECK(posix_spawn(&child, "/no/such/program", NULL, NULL, again, environ) == ENOENT);
    CHECK(!posix_spawn(&child, words[0], NULL, NULL, again, environ));
    CHECK(WEXITSTATUS(status_of(child)) == 7);
    return report(2);
}
