/*
 * The program in these recordings, which every later footfall must read with the same answers.
 * Built with: gcc -g -O0 -static -nostdlib. Add recordings for a new format version; keep the old.
 */
#include <sys/syscall.h>
#include <time.h>

static long call_system(long number, const void *argument)
{
    __asm__ volatile("syscall" : "+a"(number) : "D"(argument), "S"(0L) : "rcx", "r11", "memory");
    return number;
}

static int fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static void rest(void)
{
    call_system(SYS_nanosleep, &(struct timespec){.tv_nsec = 100000000});
}

void _start(void)
{
    __asm__ volatile(".cfi_undefined rip");
    fibonacci(30);
    rest();
    call_system(SYS_exit, 0);
}
