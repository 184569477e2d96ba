/* Runs the machine for as many rounds as its argument says. */
#include <stdio.h>
#include <stdlib.h>

unsigned machine_run(unsigned rounds);

__attribute__((noinline)) static unsigned helper(const char *text)
{
    return (unsigned)strtoul(text, NULL, 10);
}

int main(int count, char **arguments)
{
    printf("%u\n", machine_run(helper(arguments[count - 1])));
    return 0;
}
