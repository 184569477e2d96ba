/* decode ISA <CODE: prints what src/arch makes of each instruction. */
#include "arch/arch.h"
#include <inttypes.h>
#include <stdio.h>

int main(int count, char **arguments)
{
    static const char *const kinds[] = {"plain",  "jump",  "call", "return",
                                        "system", "leave", "trap"};
    static uint8_t code[1 << 20];
    const struct arch *arch = arch_of_isa((enum isa)strtol(arguments[1], NULL, 10));
    size_t size = fread(code, 1, sizeof(code), stdin);
    struct instruction found;
    for (size_t at = 0; arch->decode(code + at, size - at, 0x10000000 + at, &found);
         at += found.length)
        printf("%zx %s %d %" PRIx64 " %d\n", 0x10000000 + at, kinds[found.kind], found.conditional,
               found.target, found.accesses);
    return 0;
}
