/* Functions with every kind of argument, called once each unless it says otherwise. */
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

enum colour {
    NONE = -1,
    RED,
    GREEN = 200
};

struct point {
    double x;
    long y;
};

struct large {
    long words[5];
};

static volatile double sink;

APART enum colour take_scalars(signed char small, uint64_t big, bool flag, char letter,
                               enum colour colour, void *pointer)
{
    sink = small + big + flag + letter + (long)pointer;
    return colour == GREEN ? NONE : RED;
}

APART double take_floats(float single, int between, double full)
{
    return sink = single * between + full;
}

APART long take_many(long a, long b, long c, long d, long e, long f, short g, const char *h)
{
    return sink = a + b + c + d + e + f + g + *h;
}

APART struct large take_structures(struct point point, int after, struct large large, double last)
{
    large.words[0] = point.x + point.y + after + last;
    return large;
}

APART void take_text(const char *text)
{
    sink = (long)text;
}

/* Timed once, and inlined 70 times. */
__attribute__((always_inline)) inline void also_inlined(int number)
{
    sink = number;
}
extern void also_inlined(int number);

int main(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    take_scalars(-5, UINT64_MAX, true, '\n', GREEN, (void *)0x1234);
    take_floats(0.1F, 0, 2.5);
    take_many(1, 2, 3, 4, 5, 6, -7, "\1ighth");
    take_structures((struct point){1, 2}, 33, (struct large){{1}}, 0.25);

    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pages, 'x', 4096);
    mprotect(pages + 4096, 4096, PROT_NONE);
    const char *texts[] = {"secret \"word\"\033[2J", NULL, (char *)16, pages, pages + 4093};
    for (int i = 0; i < 5; i++)
        take_text(texts[i]);

    void (*volatile whole)(int) = also_inlined;
    whole(1);
    for (volatile int i = 0; i < 70; i++)
        also_inlined(i);
    open("/no/such/file", O_RDONLY);
    sigprocmask(SIG_BLOCK, NULL, &all);
    return !sigismember(&all, SIGSEGV);
}
