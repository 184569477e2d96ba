/* QEMU's `virt` with a Cortex-A53. Its other CPUs stay powered off. */
#include "gic.h"

#ifdef __aarch64__ /* linters read this file as the host's */

__asm__(".macro entry name, function\n"
        ".balign 128; .type \\name, %function; \\name:\n"
        "    stp x8, x9, [sp, #-64]!; stp x10, x11, [sp, #16]; stp x0, x1, [sp, #32]\n"
        "    stp x12, x30, [sp, #48]\n"
        "    bl \\function\n"
        "    ldp x12, x30, [sp, #48]\n"
        "    ldp x0, x1, [sp, #32]; ldp x10, x11, [sp, #16]; ldp x8, x9, [sp], #64; eret\n"
        ".size \\name, . - \\name\n"
        ".endm\n"
        ".section .vectors, \"ax\"; .balign 2048\n"
        ".global reset; .type reset, %function; reset:\n"
        "    adr x0, reset; msr vbar_el1, x0; adr x0, stack_top; mov sp, x0; bl main; b .\n"
        ".size reset, . - reset\n"
        ".balign 512\n"
        "entry exception_entry, exception_handler\n"
        "entry timer_entry, timer_handler\n"
        ".text");

static void set_timer(void)
{
    __asm__ volatile("msr cntv_tval_el0, %0; msr cntv_ctl_el0, %1"
                     :
                     : "r"((long)TIMER_COUNTS), "r"(1L));
}

void exception_handler(void)
{
    enum {
        CLASS_SYSTEM_CALL = 0x15
    };
    unsigned long syndrome = 0, address = 0;
    __asm__ volatile("mrs %0, esr_el1; mrs %1, elr_el1" : "=r"(syndrome), "=r"(address));
    if (syndrome >> 26 != CLASS_SYSTEM_CALL)
        __asm__ volatile("msr elr_el1, %0" : : "r"(address + 4));
    on_exception();
}

void timer_handler(void)
{
    unsigned interrupt = GIC_ACKNOWLEDGE;
    on_timer();
    set_timer();
    GIC_END = interrupt;
}

void timer_start(void)
{
    gic_enable_timer();
    set_timer();
    __asm__ volatile("msr daifclr, #2");
}

void timer_stop(void)
{
    __asm__ volatile("msr daifset, #2");
}

void cause_fault(void)
{
    __asm__ volatile("mov x0, #0xd0000000; " FAULTING("b", 4) "ldr x0, [x0]; nop" : : : "x0");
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
        __asm__ volatile("mov x0, #8; movk x0, #0x8400, lsl #16; hvc 0; wfi");
}

#endif
