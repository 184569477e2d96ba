/* heirs COUNT: starts that many threads at once, which sleep for a second. */
#include "common.h"

FRAME static void *doze(void *unused)
{
    sleep_for(1);
    KEEP_FRAME();
    return unused;
}

int main(int count, char **arguments)
{
    for (long i = strtol(arguments[1], NULL, 10); i > 0; i--)
        start_thread_named("heir", doze, NULL);
    doze(NULL);
}
