/*
 * How tasks.c switches on each CPU. A Cortex-M pre-empts in PendSV, and RISC-V in a trap handler
 * with a stack of its own, as FreeRTOS does. The others yield from within their timer's handler, as
 * xv6 does.
 */
#pragma once

#include "board.h"

#if defined(__riscv)
#if __riscv_xlen == 64
#define EACH(list, operation) \
    ".set at, 0; .irp r, " list "; " operation "d \\r, at(sp); .set at, at + 8; .endr; "
#else
#define EACH(list, operation) \
    ".set at, 0; .irp r, " list "; " operation "w \\r, at(sp); .set at, at + 4; .endr; "
#endif
#define PRESERVED "s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11"
#define ALL "ra, t0, t1, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5, a6, a7, " PRESERVED
#endif

void yield(void);

#if defined(PREEMPTIVE) && __ARM_ARCH_PROFILE == 'M'

enum {
    FRAME_WORDS = 16,
    FRAME_PC = 14
};

ROUTINE(pend_handler, ".thumb_func; mrs r0, psp; stmdb r0!, {r4-r11}; bl next_stack; "
                      "ldmia r0!, {r4-r11}; msr psp, r0; mvn lr, #2; bx lr");

static void complete_frame(unsigned long *frame)
{
    frame[FRAME_PC] &= ~1UL;
    frame[FRAME_PC + 1] = 1 << 24;
}

void on_timer(void)
{
    DEVICE(0xe000ed04) = 1 << 28;
}

static void start_scheduler(void)
{
    static unsigned long unused[8];
    __asm__ volatile("msr psp, %0" : : "r"(unused + 8));
#ifdef PENDS
    on_timer();
#else
    timer_start();
#endif
    for (;;)
        continue;
}

static void begin_task(void)
{
}

#elif defined(PREEMPTIVE) && defined(__riscv)

enum {
    FRAME_WORDS = 256 / sizeof(long),
    FRAME_PC = 0
};

ROUTINE(switching_trap,
        "addi sp, sp, -256; " EACH("zero, " ALL, "s") "csrr t0, mepc; " EACH(
            "t0", "s") "mv a0, sp; la sp, stack_top - 0x4000; jal on_tick; mv sp, "
                       "a0; " EACH("t0", "l") "csrw mepc, t0; " EACH("zero, " ALL,
                                                                     "l") "addi sp, sp, "
                                                                          "256; mret");

unsigned long *on_tick(unsigned long *left)
{
    DEVICE(0x02004000) = DEVICE(0x0200bff8) + TIMER_NS / 100;
    return next_stack(left);
}

static void complete_frame(unsigned long *frame)
{
}

void on_timer(void)
{
}

static void start_scheduler(void)
{
    __asm__ volatile("la t0, switching_trap; csrw mtvec, t0" : : : "t0");
    timer_start();
    for (;;)
        continue;
}

static void begin_task(void)
{
}

#else

#if defined(__riscv)
#define FRAME FRAME_WORDS = 112 / sizeof(long), FRAME_PC = 0
ROUTINE(yield, "addi sp, sp, -112; " EACH("ra, " PRESERVED,
                                          "s") "mv a0, sp; jal next_stack; "
                                               "mv sp, a0; " EACH("ra, " PRESERVED,
                                                                  "l") "addi sp, sp, 112; ret");
#elif defined(__arm__)
#define FRAME FRAME_WORDS = 10, FRAME_PC = 9
ROUTINE(yield, "push {r3-r11, lr}; mov r0, sp; bl next_stack; mov sp, r0; pop {r3-r11, pc}");
#elif defined(__aarch64__)
#define FRAME FRAME_WORDS = 6, FRAME_PC = 5
ROUTINE(yield, "stp x19, x20, [sp, #-48]!; stp x21, x22, [sp, #16]; stp x29, x30, [sp, #32]; "
               "mov x0, sp; bl next_stack; mov sp, x0; "
               "ldp x29, x30, [sp, #32]; ldp x21, x22, [sp, #16]; ldp x19, x20, [sp], #48; ret");
#elif defined(__x86_64__)
#define FRAME FRAME_WORDS = 8, FRAME_PC = 6
ROUTINE(yield, "push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15; "
               "mov %rsp, %rdi; call next_stack; mov %rax, %rsp; "
               "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret");
#else
#define FRAME FRAME_WORDS = 10, FRAME_PC = 8
ROUTINE(yield, "pushal; push %esp; call next_stack; mov %eax, %esp; popal; ret");
#endif

enum {
    FRAME
};

static void complete_frame(unsigned long *frame)
{
}

/* The handler that called on_timer() ends only when this task runs again. */
static void end_interrupt(void)
{
#if defined(__aarch64__)
    DEVICE(0x08010010) = 27;
#elif defined(PREEMPTIVE)
    DEVICE(0xfee000b0) = 0;
#endif
}

static void begin_task(void)
{
#ifdef PREEMPTIVE
    end_interrupt();
    timer_start();
#endif
}

void on_timer(void)
{
#ifdef __aarch64__
    unsigned long address = 0, status = 0;
    __asm__ volatile("mrs %0, elr_el1; mrs %1, spsr_el1" : "=r"(address), "=r"(status));
    yield();
    __asm__ volatile("msr elr_el1, %0; msr spsr_el1, %1" : : "r"(address), "r"(status));
#else
    yield();
#endif
}

static void start_scheduler(void)
{
    yield();
}

#endif
