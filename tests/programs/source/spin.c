/* Spends its CPU time in two functions, in the proportions that its arguments give in ms. */
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void burn(long milliseconds)
{
    clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);
    while (clock() < end)
        for (int i = 0; i < 1000000; i++) /* @loop */
            sink += (unsigned long)i;     /* @body */
}

__attribute__((noipa)) static void steady(long milliseconds)
{
    burn(milliseconds);
}

__attribute__((noipa)) static void varying(long milliseconds)
{
    burn(milliseconds);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    steady(atol(argv[1]));
    varying(atol(argv[2]));
    return 0;
}
