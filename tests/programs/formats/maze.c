/* A new stack at nearly every moment, in a process whose name is not UTF-8.
 * Usage: maze MILLISECONDS_OF_CPU DEPTH */
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

static volatile unsigned long sink;

__attribute__((noinline)) static void turn(long depth, unsigned long path)
{
    if (!depth) {
        for (int i = 0; i < 5000; i++)
            sink++;
    } else if (path >> (depth % 64) & 1) {
        turn(depth - 1, path);
        sink += 1;
    } else {
        turn(depth - 1, path);
        sink += 2;
    }
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    prctl(PR_SET_NAME, "maze\xff");
    clock_t end = strtol(arguments[1], NULL, 10) * (CLOCKS_PER_SEC / 1000);
    long depth = strtol(arguments[2], NULL, 10);
    for (unsigned long round = 0; round % 64 || clock() < end; round++)
        turn(depth, round * 0x9e3779b97f4a7c15U);
    return 0;
}
