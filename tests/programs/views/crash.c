/* Ends as its argument says. */
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static sigjmp_buf back;

__attribute__((noinline)) int value_of(int *volatile pointer)
{
    return *pointer; /* the fault */
}

__attribute__((noinline)) int look_up(void)
{
    return value_of((int *)0x1234) + 1;
}

static void recover(int signal)
{
    siglongjmp(back, 1);
}

int main(int count, char **arguments)
{
    for (volatile int i = 0; i < 1000000; i++)
        continue;
    if (strcmp(arguments[1], "abort") == 0)
        abort(); /* the abort */
    if (strcmp(arguments[1], "terminate") == 0)
        raise(SIGTERM);
    if (strcmp(arguments[1], "child") == 0 && fork())
        return wait(NULL) < 0;
    if (strcmp(arguments[1], "recover") == 0) {
        signal(SIGSEGV, recover);
        if (sigsetjmp(back, 1))
            return 0;
    }
    return look_up() + 1;
}
