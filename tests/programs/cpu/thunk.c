/* Calls a function through a thunk that has no tables and no symbol, and only jumps. */
#include <time.h>

void thunk(void (*function)(void)) __asm__(".Lthunk");
__asm__(".text\n"
        ".Lthunk: jmp *%rdi\n");

static void nothing(void)
{
}

static __attribute__((noipa)) void call_often(void (*through)(void (*)(void)))
{
    for (int i = 0; i < 1000000; i++)
        through(nothing);
}

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 5)
        call_often(thunk);
}
