/* It needs no library, so it builds for any CPU. */
#include "inlines.h"

volatile unsigned long sink;

/* --gc-sections drops it, and leaves its debug information pointing at address 0. */
unsigned long dropped(unsigned long rounds)
{
    return middle(rounds) + middle(rounds * 3) + middle(rounds * 5) + middle(rounds * 7);
}

static __attribute__((noinline)) unsigned long outer(unsigned long rounds)
{
    return middle(rounds) + innermost(rounds);
}

int main(int count, char **arguments)
{
    sink = outer(count * 60000000UL) + other_unit(count);
    return !arguments;
}
