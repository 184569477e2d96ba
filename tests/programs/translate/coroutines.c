/* Very many coroutines are suspended at once. */
#include "check.h"

enum {
    COUNT = 20000,
    STACK_SIZE = 4096
};

static ucontext_t scheduler, contexts[COUNT];
static int current;

static void work(void)
{
    for (;;) {
        probe();
        swapcontext(&contexts[current], &scheduler);
    }
}

int main(void)
{
    for (int i = 0; i < COUNT; i++) {
        getcontext(&contexts[i]);
        contexts[i].uc_stack = (stack_t){.ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE};
        makecontext(&contexts[i], work, 0);
    }
    for (int round = 0; round < 2; round++)
        for (current = 0; current < COUNT; current++)
            swapcontext(&scheduler, &contexts[current]);
    return report(0);
}
