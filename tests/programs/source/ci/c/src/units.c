#include "units.h"

int digits(long number)
{
    int count = 1;
    for (; number >= 10; number /= 10)
        count++;
    return count;
}

long kibibytes(long bytes)
{
    if (bytes < 0)
        return 0;
    return (bytes + 1023) / 1024;
}
