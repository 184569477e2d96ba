/* Two tests that end alike. Both are made, and the argument says which of them holds. */
#include <stdlib.h>

struct slot {
    long value;
    char tag;
};

static struct slot only = {7, 1};

__attribute__((noipa)) static struct slot *find(int key)
{
    return &only;
}

__attribute__((noipa)) static struct slot *find_name(int key)
{
    return &only;
}

__attribute__((noipa)) static void fetch(int kind, int key, struct slot *result)
{
    struct slot *slot;
    if (kind) {
        if (key && (slot = find_name(key + 1), slot->tag & 15))
            result->value = slot->value, result->tag = slot->tag; /* @second */
    } else {
        if (key > 0 && (slot = find(key), slot->tag & 15))
            result->value = slot->value, result->tag = slot->tag; /* @first */
    }
}

int main(int argc, char **argv)
{
    struct slot result;
    for (int kind = 0; kind < 2; kind++)
        fetch(kind, kind == atoi(argv[1]), &result);
    return 0;
}
