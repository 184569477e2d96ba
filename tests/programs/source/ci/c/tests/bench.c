#include "../src/units.h"

__attribute__((noinline)) static long workload(long count)
{
    long sum = 0;
    for (long number = 0; number < count; number++)
        sum += digits(number);
    return sum;
}

int main(int argc, char **argv)
{
    return workload(argc * 1000 /* @size */) == 0;
}
