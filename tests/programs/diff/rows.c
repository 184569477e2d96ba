/* Deterministic work, which macros change as a commit would. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef ROUNDS
#define ROUNDS 100
#endif
#ifndef LOADS
#define LOADS 100
#endif

static volatile unsigned sink;

__attribute__((noinline)) void checksum(void)
{
    for (unsigned i = 0; i < ROUNDS; i++)
        sink += i;
}

__attribute__((noinline)) void process_row(void)
{
    checksum();
    sink++;
}

__attribute__((noinline)) void load(const char *name)
{
    for (unsigned i = 0; i < LOADS; i++)
        sink += (unsigned)strlen(name + i % 2);
}

int main(int count, char **arguments)
{
    const char *fate = count > 1 ? arguments[1] : "";
    for (int row = 0; row < 100; row++) {
        char name[32];
        snprintf(name, sizeof(name), "row %d", row);
        load(name);
        process_row();
        if (row == 10 && !strcmp(fate, "crash"))
            raise(SIGSEGV);
        if (row == 10 && !strcmp(fate, "kill"))
            raise(SIGKILL);
        if (row == 10 && !strcmp(fate, "fail"))
            return 1;
        if (row == 10 && !strcmp(fate, "hang"))
            pause();
    }
    puts(getenv("ROWS_GREETING") ?: "done");
    return 0;
}
