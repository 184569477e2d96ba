/*
 * A RISC-V kernel with three processes, which all have their program at one virtual address. Each
 * system call switches to the next process. QEMU's loader puts the programs four megabytes apart.
 */
#include "board.h"

#ifdef __riscv /* linters read this file as the host's */

enum {
    PROCESSES = 3,
    SLICES = 18,
    FRAME_WORDS = 4,
    FRAME_PC = 3,
    SUPERPAGE = 1 << 22,
    USER_BASE = SUPERPAGE,
    USER_PAGE = 0xdf
};

#define PROGRAMS 0x80400000u
#define PAGING_ON 0x80000000u

static unsigned page_tables[PROCESSES][1024] __attribute__((aligned(4096)));
/* Each has ra, sp, s1 and the pc. The programs keep nothing else across a system call. */
static unsigned frames[PROCESSES][FRAME_WORDS];
volatile unsigned slices;

__attribute__((noinline)) void finished(void)
{
    for (;;)
        slices = SLICES + 1;
}

unsigned *schedule(void)
{
    unsigned next = slices++ % PROCESSES;
    if (slices > SLICES)
        finished();
    __asm__ volatile("csrw satp, %0; sfence.vma"
                     :
                     : "r"(PAGING_ON | (unsigned)page_tables[next] >> 12));
    return frames[next];
}

void run_next(void);
__asm__(".text; .balign 4; .type user_trap, %function; user_trap:\n"
        "    csrr t0, mscratch; sw ra, 0(t0); sw sp, 4(t0); sw s1, 8(t0)\n"
        "    csrr t1, mepc; addi t1, t1, 4; sw t1, 12(t0); la sp, stack_top\n"
        "run_next: jal schedule\n"
        "    csrw mscratch, a0; lw t1, 12(a0); csrw mepc, t1\n"
        "    lw ra, 0(a0); lw sp, 4(a0); lw s1, 8(a0); mret\n"
        ".size user_trap, . - user_trap");

int main(void)
{
    for (unsigned i = 0; i < PROCESSES; i++) {
        page_tables[i][USER_BASE / SUPERPAGE] = (PROGRAMS + i * SUPERPAGE) >> 2 | USER_PAGE;
        frames[i][1] = USER_BASE + SUPERPAGE;
        frames[i][FRAME_PC] = USER_BASE;
    }
    __asm__ volatile(
        "la t0, user_trap; csrw mtvec, t0; li t0, -1; csrw pmpaddr0, t0; csrwi pmpcfg0, 15"
        :
        :
        : "t0");
    run_next();
    power_off();
}

void on_timer(void)
{
}

void on_exception(void)
{
}

void other_cpu(void)
{
}

#endif
