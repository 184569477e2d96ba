/*
 * Firmware for every board. It takes each kind of branch between begin() and finished().
 *   -DTIMER     with timer interrupts
 *   -DFAULTS    with a fault and a system call in each round
 *               and with -DFAULT_LAST, that at the end of a page
 *   -DSLEEPS    waiting for an interrupt in each round
 *   -DOTHERS=N  waiting for N other CPUs to do some work
 *   -DLINGERS   running on for ever, instead of powering off
 *   -DIDLES     sleeping for ever, instead of powering off
 *   -DROUNDS=N
 */
#include "board.h"

#ifndef ROUNDS
#define ROUNDS 3
#endif

#define KEPT __attribute__((noinline))

volatile unsigned ticks, exceptions, result, others_done;
unsigned char from[24] = "to be copied", to[24];

KEPT void count_tick(void)
{
    ticks++;
}

void on_timer(void)
{
    count_tick();
#ifdef BUSY_HANDLER
    for (int i = 0; i < BUSY_HANDLER; i++)
        result = 0;
#endif
}

void on_exception(void)
{
    exceptions++;
}

KEPT unsigned fibonacci(unsigned n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

KEPT static unsigned twice(unsigned n)
{
    return 2 * n;
}

#if defined(__arm__) && __ARM_ARCH_PROFILE == 'A'
__attribute__((target("thumb")))
#endif
KEPT static unsigned
halve_if_odd(unsigned n)
{
    if (!(n & 1))
        return n;
    result = n;
    return twice(n) / 4;
}

unsigned (*volatile const operations[])(unsigned) = {twice, halve_if_odd};

KEPT unsigned choose(unsigned n)
{
    switch (n % 8) {
    case 0:
        return result + 11;
    case 1:
        return result ^ ticks;
    case 2:
        return result = 5;
    case 3:
        return twice(result);
    case 4:
        return exceptions * 3;
    case 5:
        return to[3] + result;
    default:
        return n;
    }
}

KEPT void copy(void)
{
#if defined(__x86_64__) || defined(__i386__)
    void *source = from, *target = to;
    unsigned long size = sizeof(to);
    __asm__ volatile("rep movsb" : "+S"(source), "+D"(target), "+c"(size) : : "memory");
#else
    for (unsigned i = 0; i < sizeof(to); i++)
        ((volatile unsigned char *)to)[i] = from[i];
#endif
}

KEPT void work(unsigned round)
{
    result = fibonacci(7);
    for (unsigned i = 0; i < 8; i++)
        result = choose(i) + operations[i & 1](round + i);
    copy();
#ifdef FAULTS
    cause_fault();
    call_system();
#endif
#ifdef SLEEPS
    wait_for_interrupt();
#endif
}

KEPT void begin(void)
{
#ifdef TIMER
    timer_start();
#endif
    for (unsigned round = 0; round < ROUNDS; round++)
        work(round);
#ifdef OTHERS
    while (others_done < OTHERS)
        continue;
#endif
#ifdef TIMER
    timer_stop();
#endif
}

KEPT void finished(void)
{
    result = 0;
}

#ifdef OTHERS
void other_cpu(void)
{
    result = fibonacci(6);
    __atomic_add_fetch(&others_done, 1, __ATOMIC_SEQ_CST);
}
#else
void other_cpu(void)
{
}
#endif

int main(void)
{
    begin();
    finished();
#ifdef IDLES
    wait_for_interrupt();
#endif
#ifdef LINGERS
    for (;;)
        result++;
#endif
    power_off();
}
