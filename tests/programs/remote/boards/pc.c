/* QEMU's PC, for both word sizes. Its BIOS starts the image in 32-bit mode, as it does for Xen. */
#include "../board.h"

#ifdef __x86_64__
#define CODE_SEGMENT "0x00af9a000000ffff"
#define ENTER_LONG_MODE \
    "movl $level_3 + 3, level_4\n" \
    "movl $level_2 + 3, level_3; movl $0x83, level_2\n" \
    "movl $level_2 + 4096 + 3, level_3 + 3 * 8; movl $0xfee00083, level_2 + 4096 + 503 * 8\n" \
    "mov $level_4, %eax; mov %eax, %cr3; mov $0x20, %eax; mov %eax, %cr4\n" \
    "mov $0xc0000080, %ecx; rdmsr; or $0x100, %eax; wrmsr\n" \
    "mov %cr0, %eax; or $0x80000000, %eax; mov %eax, %cr0\n"
#define OWN_MODE ".code64\n"
#else
#define CODE_SEGMENT "0x00cf9a000000ffff"
#define ENTER_LONG_MODE ""
#define OWN_MODE ""
#endif

__asm__(".section .note.Xen, \"a\", @note; .long 4, 8, 18; .asciz \"Xen\"; .long reset, 0\n"
        ".bss; .balign 4096; level_4: .skip 4096; level_3: .skip 4096; level_2: .skip 8192\n"
        ".data; segments: .quad 0, " CODE_SEGMENT ", 0x00cf92000000ffff\n"
        "segment_table: .word 23; .long segments\n"
        ".section .vectors, \"ax\"; .code32\n"
        ".global reset; .type reset, @function; reset:\n"
        "lgdt segment_table\n" ENTER_LONG_MODE "ljmp $8, $1f\n" OWN_MODE
        "1: mov $16, %eax; mov %eax, %ss; mov %eax, %ds; mov %eax, %es; mov $stack_top, %esp\n"
        "call set_up_interrupts; call main; hlt\n"
        ".size reset, . - reset\n"
        ".text");

enum {
    PROTECTION_FAULT = 13,
    PAGE_FAULT = 14,
    TIMER_VECTOR = 0x40,
    CALL_VECTOR = 0x41
};

#define APIC(offset) DEVICE(0xfee00000 + (offset))

struct frame {
    unsigned long ip;
};

static struct gate {
    unsigned short low, segment, type, middle;
#ifdef __x86_64__
    unsigned long high;
#endif
} gates[256];

__attribute__((interrupt)) void timer_entry(struct frame *frame)
{
    on_timer();
    APIC(0x380) = TIMER_NS;
    APIC(0xb0) = 0;
}

__attribute__((interrupt)) void fault_entry(volatile struct frame *frame, unsigned long code)
{
    frame->ip += 2;
    on_exception();
}

__attribute__((interrupt)) void call_entry(struct frame *frame)
{
    on_exception();
}

static void set_gate(int vector, void *handler)
{
    unsigned long address = (unsigned long)handler;
    gates[vector] = (struct gate){address & 0xffff, 8, 0x8e00, address >> 16};
}

void set_up_interrupts(void)
{
    set_gate(PROTECTION_FAULT, fault_entry);
    set_gate(PAGE_FAULT, fault_entry);
    set_gate(TIMER_VECTOR, timer_entry);
    set_gate(CALL_VECTOR, call_entry);
    struct __attribute__((packed)) {
        unsigned short limit;
        void *base;
    } table = {sizeof(gates) - 1, gates};
    __asm__ volatile("lidt %0; outb %1, $0x21; outb %1, $0xa1" : : "m"(table), "a"((char)0xff));
}

void timer_start(void)
{
    APIC(0xf0) = 0x1ff;
    APIC(0x3e0) = 0xb;
    APIC(0x320) = TIMER_VECTOR;
    APIC(0x380) = TIMER_NS;
    __asm__ volatile("sti");
}

void timer_stop(void)
{
    __asm__ volatile("cli");
}

void cause_fault(void)
{
#ifdef FAULT_LAST /* an address that is not canonical */
    __asm__ volatile("movabs $1 << 63, %%rax; " FAULTING("jmp", 2) "mov (%%rax), %%eax; nop"
                     :
                     :
                     : "rax");
#else
    __asm__ volatile("mov $0xfff0, %%eax; .global faulting; faulting: mov %%eax, %%fs; nop"
                     :
                     :
                     : "eax");
#endif
}

void call_system(void)
{
    __asm__ volatile("int %0" : : "i"(CALL_VECTOR) : "memory");
}

void wait_for_interrupt(void)
{
    __asm__ volatile("hlt");
}

void power_off(void)
{
    for (;;)
        __asm__ volatile("outw %0, %1; hlt" : : "a"((short)0x2000), "d"((short)0x604));
}
