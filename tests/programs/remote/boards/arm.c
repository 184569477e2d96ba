/* QEMU's `virt` with a Cortex-A15. */
#include "gic.h"

#ifdef __arm__ /* linters read this file as the host's */

__asm__(".section .vectors, \"ax\"; .arm; .balign 32\n"
        "vectors: b reset; b .; b call_entry; b fault_entry; b fault_entry\n"
        "    b .; b timer_entry; b .\n"
        ".global reset; .type reset, %function; reset:\n"
        "    adr r0, vectors; mcr p15, 0, r0, c12, c0, 0\n"
        "    movw r0, #:lower16:stack_top; movt r0, #:upper16:stack_top\n"
        "    cps #0x12; sub sp, r0, #0x1000; cps #0x17; sub sp, r0, #0x2000\n"
        "    cps #0x13; sub sp, r0, #0x3000; cps #0x1f; sub sp, r0, #0x4000\n"
        "    bl main; b .\n"
        ".type timer_entry, %function; timer_entry:\n"
        "    push {r0-r3, r12, lr}; bl timer_handler; pop {r0-r3, r12, lr}; subs pc, lr, #4\n"
        ".type fault_entry, %function; fault_entry:\n"
        "    push {r0-r3, r12, lr}; bl on_exception; pop {r0-r3, r12, lr}; subs pc, lr, #4\n"
        ".type call_entry, %function; call_entry:\n"
        "    push {r0-r3, r12, lr}; bl on_exception; ldm sp!, {r0-r3, r12, pc}^\n"
        ".text");

static void set_timer(unsigned control)
{
    __asm__ volatile("mcr p15, 0, %0, c14, c3, 0; mcr p15, 0, %1, c14, c3, 1"
                     :
                     : "r"(TIMER_COUNTS), "r"(control));
}

void timer_handler(void)
{
    unsigned interrupt = GIC_ACKNOWLEDGE;
    on_timer();
    set_timer(1);
    GIC_END = interrupt;
}

void timer_start(void)
{
    gic_enable_timer();
    set_timer(1);
    __asm__ volatile("cpsie i");
}

void timer_stop(void)
{
    __asm__ volatile("cpsid i");
}

void cause_fault(void)
{
    __asm__ volatile("mov r0, #0xd0000000; " FAULTING("b", 4) "ldr r0, [r0]; nop" : : : "r0");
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
        __asm__ volatile("movw r0, #8; movt r0, #0x8400; hvc 0; wfi");
}

#endif
