// Functions that share a name, and one function with several copies. Each runs a known loop.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

#define INLINED __attribute__((always_inline))
#define APART __attribute__((noinline))
#define BURN(rounds) \
    for (long i = 0; i < (rounds); i++) \
    sink = sink + 1

static volatile unsigned long sink;

namespace
{
struct Parser {
    INLINED void run()
    {
        BURN(1000);
    }
};
struct Printer {
    INLINED void run()
    {
        BURN(2000);
    }
};
struct Both {
    INLINED void work()
    {
        BURN(1500);
    }
};
} // namespace

INLINED static inline void overloaded(int)
{
    BURN(4000);
}
INLINED static inline void overloaded(double)
{
    BURN(5000);
}

using Row = std::map<std::string, std::vector<std::string>>;
struct Apple;
struct Pear;

template <class Kind, class Data> struct Table {
    APART void crunch(const Data &data)
    {
        BURN(8000 + long(data.size()));
    }
};

APART static void order(std::vector<int> &numbers)
{
    std::sort(numbers.begin(), numbers.end(), [](int a, int b) { return a % 97 < b % 97; });
}

APART static void add_up(const std::vector<int> &numbers)
{
    for (int round = 0; round < 300; round++)
        sink = sink + *std::max_element(numbers.begin() + round, numbers.end());
}

int main()
{
    auto first = []() INLINED { BURN(6000); };
    auto second = []() INLINED { BURN(7000); };
    Parser().run();
    Printer().run();
    Both both;
    void (Both::*volatile outlined)() = &Both::work;
    both.work();
    (both.*outlined)();
    overloaded(1);
    overloaded(1.0);
    first();
    second();
    Table<Apple, Row>().crunch(Row());
    Table<Pear, Row>().crunch(Row());
    std::vector<int> numbers(1000);
    for (int i = 0; i < 1000; i++)
        numbers[i] = i * 7919 % 1009;
    order(numbers);
    add_up(numbers);
}
