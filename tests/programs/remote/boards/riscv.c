/* QEMU's `virt`, in machine mode, for both word sizes. Every CPU starts. */
#include "../board.h"

#ifdef __riscv /* linters read this file as the host's */

__asm__(".section .vectors, \"ax\"\n"
        ".global reset; .type reset, @function; reset:\n"
        "    la t0, trap_entry; csrw mtvec, t0\n"
        "    csrr a0, mhartid; slli t0, a0, 13; la sp, stack_top; sub sp, sp, t0\n"
        "    bnez a0, 1f; jal main\n"
        "1:  jal other_cpu\n"
        "2:  wfi; j 2b\n"
        ".size reset, . - reset\n"
        ".text");

enum {
    CAUSE_TIMER = 7,
    TIMER_ENABLE = 1 << 7,
    INTERRUPT_ENABLE = 1 << 3
};

static void set_timer(void)
{
    DEVICE(0x02004000) = DEVICE(0x0200bff8) + TIMER_NS / 100;
}

__attribute__((interrupt("machine"), aligned(4))) void trap_entry(void)
{
    long cause = 0, address = 0;
    __asm__ volatile("csrr %0, mcause; csrr %1, mepc" : "=r"(cause), "=r"(address));
    if (cause < 0) {
        on_timer();
        set_timer();
    } else {
        __asm__ volatile("csrw mepc, %0" : : "r"(address + 4));
        on_exception();
    }
}

void timer_start(void)
{
    DEVICE(0x02004004) = 0;
    set_timer();
    __asm__ volatile("csrs mie, %0; csrs mstatus, %1" : : "r"(TIMER_ENABLE), "r"(INTERRUPT_ENABLE));
}

void timer_stop(void)
{
    __asm__ volatile("csrc mie, %0" : : "r"(TIMER_ENABLE));
}

void cause_fault(void)
{
    __asm__ volatile("li t1, 0; " FAULTING("j", 4) "lw t1, 0(t1); nop" : : : "t1");
}

void call_system(void)
{
    __asm__ volatile("ecall" : : : "memory");
}

void wait_for_interrupt(void)
{
    __asm__ volatile("wfi");
}

void power_off(void)
{
    for (;;)
        DEVICE(0x100000) = 0x5555;
}

#endif
