// An exception that is caught in the middle of a recursion, with destructors on the way.
#define FUNCTION extern "C" __attribute__((noinline, noipa))

FUNCTION void probe()
{
    __asm__ volatile("" ::: "memory");
}

struct Guard {
    bool probes;

    __attribute__((always_inline)) ~Guard()
    {
        if (probes)
            probe();
    }
};

FUNCTION void descend(int depth)
{
    Guard guard{depth == 1};
    if (depth == 0)
        throw 1;
    if (depth != 3) {
        descend(depth - 1);
    } else {
        try {
            descend(depth - 1);
        } catch (int) {
            probe();
        }
    }
    __asm__ volatile("" ::: "memory");
}

int main()
{
    descend(4);
    probe();
}
