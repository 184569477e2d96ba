#include "inlines.h"

unsigned long other_unit(unsigned long rounds)
{
    if (__builtin_expect(rounds > 1000, 0))
        return middle(rounds / 2) * middle(rounds / 4);
    return middle(rounds);
}
