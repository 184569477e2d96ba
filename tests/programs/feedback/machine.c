/* A small interpreter with what an optimiser's profile must tell: a jump table with cases that fall
 * through, indirect calls, inlined calls, branches within a line, recursion and code that never
 * runs. Its counts follow from `rounds` alone. */
#include <stdio.h>
#include <stdlib.h>

#define OUT_OF_LINE __attribute__((noinline))

static volatile unsigned sink;

/* The driver has a function of this name too. */
OUT_OF_LINE static unsigned helper(unsigned value)
{
    return value * 3 + sink;
}

OUT_OF_LINE static unsigned often(unsigned value)
{
    return helper(value + 1);
}

OUT_OF_LINE static unsigned seldom(unsigned value)
{
    return value ^ sink;
}

static unsigned (*volatile handlers[])(unsigned) = {often, often, often, seldom};

static inline void note(unsigned value)
{
    if (value % 5 == 0)
        sink = value;
}

OUT_OF_LINE static unsigned depth_of(unsigned value)
{
    if (value < 2)
        return sink & 1;
    unsigned depth = depth_of(value / 2);
    sink = depth;
    return depth + 1;
}

OUT_OF_LINE static void step(unsigned operation)
{
    switch (operation) {
    case 0:
        sink += 7;
        __attribute__((fallthrough));
    case 9: /* reached only from the case above */
        sink ^= 21;
        break;
    case 1:
        sink = helper(sink);
        break;
    case 2:
        sink >>= 1;
        __attribute__((fallthrough));
    case 3:
        sink *= 5;
        break;
    case 4:
        sink = depth_of(100);
        break;
    case 8:
        puts("never");
        abort();
    }
}

unsigned machine_run(unsigned rounds);

unsigned machine_run(unsigned rounds)
{
    unsigned sum = 0;
    for (unsigned i = 0; i < rounds; i++) {
        step(i % 6);
        sum += handlers[i % 4](i);
        i % 10 ? note(i + 1) : (void)seldom(i);
    }
    return sum;
}
