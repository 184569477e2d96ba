/* For a second, computes and fills a pipe by turns. It prints how many writes were short. */
#include "common.h"

static int ends[2];

static void *drain(void *unused)
{
    static char bytes[1 << 16];
    while (read(ends[0], bytes, sizeof(bytes)) > 0)
        continue;
    return unused;
}

int main(void)
{
    static char bytes[1 << 18];
    int short_writes = 0;
    if (pipe(ends))
        abort();
    start_thread_named("drain", drain, NULL);
    while (seconds_on(CLOCK_PROCESS_CPUTIME_ID) < 1) {
        spin_until(now() + 0.0002);
        short_writes += write(ends[1], bytes, sizeof(bytes)) != sizeof(bytes);
    }
    printf("%d short\n", short_writes);
}
