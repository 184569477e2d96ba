// Five calls of parse(). The second and the fourth are left by an exception, or with an argument by
// longjmp. Then the C library sorts two numbers, and calls back.
#include <csetjmp>
#include <cstdlib>

#define APART extern "C" __attribute__((noinline))

static std::jmp_buf back;
static volatile int sink;
static volatile bool jumps;

APART void refill()
{
    sink = 0;
}

APART void finish(int fail)
{
    refill();
    if (fail && jumps)
        std::longjmp(back, 1);
    if (fail)
        throw 1;
    sink = 1;
}

APART void parse(int fail)
{
    finish(fail);
    sink = 2;
}

APART void unrelated()
{
    sink = 3;
}

APART void attempt(int fail)
{
    try {
        if (!setjmp(back))
            parse(fail);
    } catch (int) {
        sink = 4;
    }
    unrelated();
    sink = 5;
}

APART int compare(const void *first, const void *second)
{
    return *static_cast<const int *>(first) - *static_cast<const int *>(second);
}

int main(int count, char **)
{
    jumps = count > 1;
    for (int i = 0; i < 5; i++)
        attempt(i % 2);
    int numbers[] = {2, 1};
    std::qsort(numbers, 2, sizeof(int), compare);
    return numbers[0] - 1;
}
