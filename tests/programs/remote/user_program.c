/* A program for kernel.c. -DNAME=x names its functions, and -DWORK=N sets their length. */
#ifdef __riscv /* linters read this file as the host's */

#define JOINED(first, second) first##second
#define NAMED(first, second) JOINED(first, second)
#define TEXT(number) #number
#define REPEATED(count) ".rept " TEXT(count) "; addi t2, t2, " TEXT(count) "; .endr"

__attribute__((noinline)) void NAMED(NAME, _work)(void)
{
    __asm__ volatile(REPEATED(WORK) "; ecall" : : : "t0", "t1", "t2", "memory");
}

__attribute__((section(".vectors"))) void reset(void)
{
    for (;;)
        NAMED(NAME, _work)();
}

#endif
