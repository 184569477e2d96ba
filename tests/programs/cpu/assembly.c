/* Calls through the routines of assembly_routines.S, which have no call frame information. */
#include "cpu/busy.h"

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

SCENARIOS({"assembly", assembly})
