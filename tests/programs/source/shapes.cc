// A template with two instances, one of which never runs.
#include <vector>

static volatile long sink;

template <typename Number> __attribute__((noipa)) void add_all(const std::vector<Number> &numbers)
{
    for (Number number : numbers)
        sink = sink + static_cast<long>(number); // @add
}

int main(int argc, char **)
{
    add_all(std::vector<int>(7, argc));
    if (argc > 5)
        add_all(std::vector<double>(3, argc)); // @never
    return 0;
}
