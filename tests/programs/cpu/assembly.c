/* Calls through the routines of assembly_routines.S, which have no call frame information. */
#include "cpu/busy.h"

#include <sys/mman.h>
#include <unistd.h>

void bare_outer(void (*function)(void));

FRAME static void leaf(void)
{
    burn(8);
}

FRAME static void assembly(long ms)
{
    FOR_MS(ms)
        for (int i = 0; i < 10000; i++)
            bare_outer(leaf);
}

void bare_interpreter(void (*function)(void)) __attribute__((weak));

FRAME static void bytecode(void)
{
    burn(100000);
}

FRAME static void interpreted(long ms)
{
    FOR_MS(ms)
        bare_interpreter(bytecode);
}

/* A copy of a routine in memory that no file backs, as a JIT would make. */
extern const char movable_begin[] __attribute__((weak)), movable_end[] __attribute__((weak));

FRAME static void enter(void (*routine)(void))
{
    routine();
    __asm__ volatile("");
}

FRAME static void generated(long ms)
{
    char *copy =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, movable_begin, movable_end - movable_begin);
    __builtin___clear_cache(copy, copy + 4096);
    FOR_MS(ms)
        for (int i = 0; i < 10000; i++)
            enter((void (*)(void))copy);
    usleep(300000); /* its code is read while the process lives */
}

SCENARIOS({"assembly", assembly}, {"interpreted", interpreted}, {"generated", generated})
