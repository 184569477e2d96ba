/* Lingers where swapcontext() has loaded a stack pointer but not yet pushed where it will go. The
 * word on top of the stack is then a stale return address, into decoy(). */
#include "cpu/busy.h"

void switcher(void **context);

__asm__(".text\n"
        ".type decoy, @function\n"
        "decoy: .cfi_startproc; call hop\n"
        "1: ret; .cfi_endproc; .size decoy, . - decoy\n"
        ".type switcher, @function\n"
        "switcher: .cfi_startproc; lea 1b(%rip), %rax; push %rax; .cfi_adjust_cfa_offset 8\n"
        "call hop; pop %rax; .cfi_adjust_cfa_offset -8\n"
        "ret; .cfi_endproc; .size switcher, . - switcher\n"
        ".type hop, @function\n"
        "hop: .cfi_startproc\n"
        "mov (%rsp), %rcx; mov %rcx, 8(%rdi); lea 8(%rsp), %rcx; mov %rcx, (%rdi)\n"
        "mov (%rdi), %rsp\n"
        ".rept 16; pause; .endr\n"
        "mov 8(%rdi), %rcx; push %rcx; ret; .cfi_endproc; .size hop, . - hop");

FRAME static void switches(long ms)
{
    void *context[2];
    FOR_MS(ms)
        for (int i = 0; i < 1000; i++)
            switcher(context);
}

SCENARIOS({"switches", switches})
