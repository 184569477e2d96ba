/* Computes in spin(), and then takes a known number of page faults in touch(). */
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    PAGES = 100,
    ROUNDS = 20
};

static volatile unsigned long sink;

__attribute__((noinline)) static void spin(void)
{
    while (clock() < CLOCKS_PER_SEC / 10)
        for (int i = 0; i < 1000000; i++)
            sink += 1;
}

__attribute__((noinline)) static void touch(size_t page)
{
    char *pages =
        mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < PAGES; i++)
        ((volatile char *)pages)[i * page] = 1;
    munmap(pages, PAGES * page);
}

int main(void)
{
    spin();
    for (int i = 0; i < ROUNDS; i++)
        touch((size_t)getpagesize());
}
