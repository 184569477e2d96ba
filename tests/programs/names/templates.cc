#include <algorithm>
#include <cstdio>
#include <map>
#include <string>

namespace shapes
{
template <typename Number> struct Box {
    __attribute__((noinline)) Number area(Number side) const
    {
        return side * side;
    }
};
} // namespace shapes

int main(int count, char **arguments)
{
    std::map<std::string, int> seen;
    std::for_each(arguments, arguments + count, [&](const char *word) { seen[word]++; });
    std::printf("%d\n", shapes::Box<int>().area(static_cast<int>(seen.size())));
}
