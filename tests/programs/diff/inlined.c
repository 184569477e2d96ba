/* Two runs part inside a function that exists only inlined. */
static volatile int sink;

static inline __attribute__((always_inline)) void check_range(int value)
{
    if (value > 2) /* @decide */
        sink = value;
}

int main(int count, char **arguments)
{
    sink = 0;
    check_range(count); /* @call */
    sink = 1;
    return 0;
}
