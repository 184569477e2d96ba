/* Counts in a restartable sequence if the kernel has them, as allocators do. */
#include "check.h"
#include <sys/rseq.h>

static long counter;

static int count_once(void)
{
    struct rseq *area = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);
    __asm__ goto(".pushsection __rseq_cs, \"aw\"; .balign 32\n"
                 "3: .long 0, 0; .quad 1f, 2f - 1f, 4f; .popsection\n"
                 "lea 3b(%%rip), %%rax; mov %%rax, %0\n"
                 "1: mov %1, %%rax; inc %%rax; mov %%rax, %1; 2:\n"
                 ".pushsection __rseq_failure, \"ax\"; .long 0x53053053\n"
                 "4: jmp %l[aborted]; .popsection"
                 :
                 : "m"(area->rseq_cs), "m"(counter)
                 : "rax", "memory", "cc"
                 : aborted);
    return 1;
aborted:
    return 0;
}

int main(int count, char **words)
{
    if (count > 1) /* until its input ends */
        fcntl(0, F_SETFL, O_NONBLOCK), dprintf(1, "ready\n");
    for (char byte; count > 1 ? read(0, &byte, 1) : probes < 1000; probe())
        if (!__rseq_size)
            __atomic_add_fetch(&counter, 1, __ATOMIC_RELAXED);
        else
            while (!count_once())
                continue;
    CHECK(counter == probes && sched_getcpu() >= 0);
    return report(0);
}
