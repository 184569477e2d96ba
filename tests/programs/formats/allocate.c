/* Keeps 1,000 blocks of 10,000 bytes, and frees as many of 3,000. */
#include <stdlib.h>

static void *volatile block;

__attribute__((noinline)) static void keep(void)
{
    block = malloc(10000);
}

__attribute__((noinline)) static void borrow(void)
{
    block = malloc(3000);
    free(block);
}

int main(void)
{
    for (int i = 0; i < 1000; i++) {
        keep();
        borrow();
    }
    return 0;
}
