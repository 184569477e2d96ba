/* Runs thousands of different blocks, and then has a child run them again. With an argument, the
 * child first gives up root. */
#include "check.h"

static __attribute__((noipa)) long blocks(long sum)
{
    __asm__(".rept 4000\n"
            "lea 1f(%%rip), %%rdx\n"
            "jmp *%%rdx\n"
            "1: lea 1(%0,%0,2), %0\n"
            "test $64, %0\n"
            "jz 2f\n"
            "ror %0\n"
            "2:\n"
            ".endr"
            : "+r"(sum)
            :
            : "rdx", "cc");
    return sum;
}

int main(int count, char **arguments)
{
    long sum = blocks(1);
    pid_t child = fork();
    if (child)
        return status_of(child) != 0;
    CHECK(count == 1 || !setuid(65534));
    CHECK(blocks(1) == sum);
    return blocks(2) == sum;
}
