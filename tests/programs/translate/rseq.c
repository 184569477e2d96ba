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

static void count(void)
{
    if (!__rseq_size)
        __atomic_add_fetch(&counter, 1, __ATOMIC_RELAXED);
    else
        while (!count_once())
            continue;
}

/* With a word, it counts the bytes of its input. It waits for the first with a sequence still named
 * to the kernel if that word is "named". */
int main(int word_count, char **words)
{
    if (word_count > 1)
        dprintf(1, "ready\n");
    if (word_count > 1 && !strcmp(words[1], "named"))
        probe(), count();
    for (char byte; word_count > 1 ? read(0, &byte, 1) : probes < 1000; probe())
        count();
    CHECK(counter == probes && sched_getcpu() >= 0);
    return report(0);
}
