/* Has hot paths that lead into a library and back. With "wait" it waits for a byte, and goes on in
 * code that no run has needed unless that is an 'x'. With "nobody" it gives up root. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int answer(void);

static volatile long total;

static __attribute__((noinline, cold)) void double_total(void)
{
    total *= 2;
}

int main(int count, char **words)
{
    const char *mode = count > 1 ? words[1] : "";
    char byte = 0;
    for (int i = 0; i < 100000; i++)
        total += answer();
    if (!strcmp(mode, "nobody") && setuid(65534) != 0)
        return 1;
    if (!strcmp(mode, "wait") && dprintf(1, "%d\n", getpid()) && read(0, &byte, 1) && byte != 'x')
        double_total();
    printf("%ld\n", total);
    return 0;
}
