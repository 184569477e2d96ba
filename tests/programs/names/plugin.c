/* Builds with different -DNAME differ in nothing but a name, so only the right file gives it. */
#include <time.h>

#ifndef MILLISECONDS
#define MILLISECONDS 300
#endif

static volatile unsigned long sink;

/* Uses about this much CPU time. */
__attribute__((noinline)) void NAME(long milliseconds)
{
    clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);
    while (clock() < end)
        for (int i = 0; i < 100000; i++)
            sink += i;
}

void run(long milliseconds)
{
    NAME(milliseconds);
    sink++;
}

int main(void)
{
    run(MILLISECONDS);
}
