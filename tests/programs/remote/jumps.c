/*
 * Firmware that leaves calls by a longjmp of its own, which ends as that CPU's C libraries do: in a
 * jump or in a return. It keeps no variable in a register, so build it with -O0.
 */
#include "board.h"

#if defined(__x86_64__)
ROUTINE(set_jump, "mov (%rsp), %rax; mov %rax, (%rdi); lea 8(%rsp), %rax; mov %rax, 8(%rdi); "
                  "mov %rbp, 16(%rdi); xor %eax, %eax; ret");
ROUTINE(long_jump, "mov 8(%rdi), %rsp; mov 16(%rdi), %rbp; mov $1, %eax; jmp *(%rdi)");
#elif defined(__aarch64__)
ROUTINE(set_jump, "mov x1, sp; stp x29, x30, [x0]; str x1, [x0, #16]; mov x0, #0; ret");
ROUTINE(long_jump, "ldp x29, x2, [x0]; ldr x1, [x0, #16]; mov sp, x1; mov x0, #1; br x2");
#elif defined(__riscv)
ROUTINE(set_jump, "sw ra, (a0); sw sp, 4(a0); sw s0, 8(a0); li a0, 0; ret");
ROUTINE(long_jump, "lw ra, (a0); lw sp, 4(a0); lw s0, 8(a0); li a0, 1; ret");
#else
ROUTINE(set_jump, "mov r1, sp; stm r0, {r1, r7, lr}; movs r0, #0; bx lr");
ROUTINE(long_jump, "ldm r0, {r1, r7, lr}; mov sp, r1; movs r0, #1; bx lr");
#endif

__attribute__((returns_twice)) int set_jump(long *place);
_Noreturn void long_jump(long *place);

static long landing[3];

void probe(void)
{
}

void descend(int depth)
{
    if (!depth)
        long_jump(landing);
    descend(depth - 1);
}

void attempt(void)
{
    if (!set_jump(landing))
        descend(3);
    probe();
}

void begin(void)
{
    for (int round = 0; round < 5; round++)
        attempt();
    probe();
}

void finished(void)
{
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

int main(void)
{
    begin();
    finished();
    power_off();
}
