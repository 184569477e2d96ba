#include "binary/binaries.h"

#include "base/memory.h"

struct binaries {
    struct binaries_options options;
};

struct binaries *binaries_create(const struct binaries_options *options)
{
    struct binaries *binaries = MEMORY_NEW(struct binaries);
    binaries->options = *options;
    return binaries;
}

void binaries_destroy(struct binaries *binaries)
{
    free(binaries);
}
