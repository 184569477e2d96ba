/* Calls whose number is known: fibonacci(10) calls itself 176 times. */
__attribute__((noinline)) static int fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__attribute__((used)) static void run(void)
{
    __asm__ volatile("syscall" : : "a"(60), "D"(fibonacci(10) - 55));
}

__asm__(".globl _start; .type _start, @function; _start: call run; .size _start, . - _start");
