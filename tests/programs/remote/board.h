/* What the test firmware needs of a board. Each has one file in boards/, and a linker script. */
#pragma once

/* Goes just before an instruction of so many bytes. With -DFAULT_LAST that then ends a page, and
 * with it one of QEMU's blocks. */
#ifdef FAULT_LAST
#define FAULTING(jump, size) \
    jump " faulting; .balign 4096; .skip 4096 - " #size "; .global faulting; faulting: "
#else
#define FAULTING(jump, size) ".global faulting; faulting: "
#endif

/* A function in assembly. */
#define ROUTINE(name, body) \
    __asm__(".text; .balign 4; .global " #name "; .type " #name ", %function; " #name ": " body \
            "; .size " #name ", . - " #name)

/* Interrupts every `TIMER_NS` ns of the machine's time, each of which calls on_timer(). */
void timer_start(void);
void timer_stop(void);
/* Each enters a handler that calls on_exception(). The first faults in the middle of a block, on a
 * load that the handler skips. */
void cause_fault(void);
void call_system(void);
void wait_for_interrupt(void);
_Noreturn void power_off(void);

void on_timer(void);
void on_exception(void);
int main(void);
/* On boards that start every CPU, the others come here. */
void other_cpu(void);

#ifndef TIMER_NS
#define TIMER_NS 4000
#endif

#define DEVICE(address) (*(volatile unsigned *)(unsigned long)(address))
