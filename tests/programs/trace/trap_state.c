/* What single-stepping could leave behind. let_go() is where a trace is to stop. x86-64 only. */
#include <signal.h>
#include <stdio.h>

static volatile sig_atomic_t traps;

static void on_trap(int signal)
{
    traps++;
}

__attribute__((noinline)) void let_go(void)
{
    __asm__ volatile("");
}

int main(void)
{
    sigset_t all, usual, blocked;
    sigfillset(&all);
    signal(SIGTRAP, on_trap);
    sigprocmask(SIG_BLOCK, &all, &usual);
    sigprocmask(SIG_SETMASK, &usual, &blocked);
    sigprocmask(SIG_BLOCK, &all, NULL);
    unsigned long flags;
    __asm__ volatile("pushfq; pop %0" : "=r"(flags));
    __asm__ volatile("pushfq; popfq" : : : "cc");
    let_go();
    __asm__ volatile("push %0; popfq" : : "r"(flags) : "cc");
    sigprocmask(SIG_SETMASK, &usual, &all);
    raise(SIGTRAP);
    printf("flag %lu, blocked %d %d, handled %d\n", flags >> 8 & 1, sigismember(&blocked, SIGTRAP),
           sigismember(&all, SIGTRAP), traps);
}
