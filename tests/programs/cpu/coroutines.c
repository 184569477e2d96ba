/* Two coroutines of makecontext() that take turns. */
#include "cpu/busy.h"

#include <ucontext.h>

static ucontext_t scheduler, contexts[2];

FRAME static void leaf(void)
{
    burn(200000);
}

FRAME static void first(void)
{
    for (;;) {
        leaf();
        swapcontext(&contexts[0], &scheduler);
    }
}

FRAME static void second(void)
{
    for (;;) {
        leaf();
        swapcontext(&contexts[1], &scheduler);
    }
}

FRAME static void coroutines(long ms)
{
    static char stacks[2][32 << 10];
    for (int i = 0; i < 2; i++) {
        getcontext(&contexts[i]);
        contexts[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof(stacks[i])};
        makecontext(&contexts[i], i ? second : first, 0);
    }
    FOR_MS(ms)
        for (int i = 0; i < 2; i++)
            swapcontext(&scheduler, &contexts[i]);
}

SCENARIOS({"coroutines", coroutines})
