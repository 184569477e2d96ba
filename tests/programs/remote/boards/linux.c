/* No board: a Linux program without a C library, for qemu-user. */
#include "../board.h"

void power_off(void)
{
#if defined(__aarch64__)
    __asm__ volatile("mov x0, #0; mov x8, #93; svc 0");
#elif defined(__arm__)
    __asm__ volatile("movs r0, #0; movs r7, #1; svc 0");
#elif defined(__riscv)
    __asm__ volatile("li a0, 0; li a7, 93; ecall");
#else
    __asm__ volatile("xor %ebx, %ebx; mov $1, %eax; int $0x80");
#endif
    __builtin_unreachable();
}

void _start(void)
{
    main();
}
