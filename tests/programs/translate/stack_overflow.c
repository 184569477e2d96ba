/* The stack overflows, and a handler on another stack leaves by siglongjmp. */
#include "check.h"
#include <sys/resource.h>

static sigjmp_buf escape;
static char other_stack[65536];

static void overflowed(int signal, siginfo_t *details, void *context)
{
    char here;
    CHECK(&here > other_stack && &here < other_stack + sizeof(other_stack));
    probe();
    siglongjmp(escape, 1);
}

static __attribute__((noipa)) int descend(int depth)
{
    volatile char room[200];
    room[0] = (char)depth;
    return depth < 0 ? 0 : descend(depth + 1) + room[0];
}

int main(void)
{
    setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20});
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)}, NULL);
    handle(SIGSEGV, overflowed, SA_ONSTACK);
    sigsetjmp(escape, 1);
    if (probes < 3)
        descend(0);
    return report(0);
}
