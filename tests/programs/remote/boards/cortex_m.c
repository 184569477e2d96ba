/* QEMU's mps2-an386. With -DPROCESS_STACK main() runs on the second stack, as an RTOS's tasks do,
 * and with -DFLOATING_POINT exception frames hold those registers too. */
#include "../board.h"

#ifdef __arm__ /* linters read this file as the host's */

extern char stack_top[];

void reset(void)
{
#ifdef FLOATING_POINT
    DEVICE(0xe000ed88) = 0xf << 20;
    __asm__ volatile("dsb; isb; .fpu fpv4-sp-d16; vmov s0, r0");
#endif
#ifdef PROCESS_STACK
    __asm__ volatile("msr psp, %0; msr control, %1; isb" : : "r"(stack_top - 0x8000), "r"(2));
#endif
    main();
    __asm__ volatile("nop");
}

volatile unsigned process_stack; /* for a stub that has no such register */

void timer_handler(void)
{
#ifdef PROCESS_STACK
    __asm__ volatile("mrs %0, psp" : "=r"(process_stack));
#endif

    on_timer();
}

__attribute__((naked)) void fault_handler(void)
{
    __asm__("ldr r0, [sp, #24]; adds r0, #2; str r0, [sp, #24]; b on_exception");
}

__attribute__((weak)) void pend_handler(void); /* tasks.c has one */

__attribute__((section(".vectors"), used)) static void *const vectors[16] = {
    stack_top,           reset,
    [3] = fault_handler, [11] = on_exception,
    [14] = pend_handler, [15] = timer_handler,
};

void timer_start(void)
{
    DEVICE(0xe000e014) = TIMER_NS / 40 - 1;
    DEVICE(0xe000e018) = 0;
    DEVICE(0xe000e010) = 7;
}

void timer_stop(void)
{
    DEVICE(0xe000e010) = 0;
}

void cause_fault(void)
{
    __asm__ volatile("mov r0, #0xd0000000; " FAULTING("b.w", 2) "ldr.n r0, [r0]; nop" : : : "r0");
}

void call_system(void)
{
    __asm__ volatile("svc 0" : : : "memory");
}

void wait_for_interrupt(void)
{
    __asm__ volatile("wfi");
}

void power_off(void)
{
    for (;;)
        __asm__ volatile("movs r0, #0x18; movw r1, #0x26; movt r1, #2; bkpt 0xab");
}

#endif
