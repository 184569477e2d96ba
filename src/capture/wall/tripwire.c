#include "capture/wall/tripwire.h"

#include "capture/perf/open.h"
#include <sys/mman.h>

bool tripwire_lay(struct tripwire *wire, uint32_t tid)
{
    const struct perf_event_attr attributes = {
        .size = sizeof(attributes),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    AUTO_CLOSE int descriptor = perf_open(&attributes, (int)tid, -1, 0);
    if (descriptor < 0)
        return false;
    struct perf_event_mmap_page *page =
        mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, descriptor, 0);
    if (page == MAP_FAILED)
        return false;
    *wire = (struct tripwire){page, ~page->lock};
    return true;
}

void tripwire_remove(struct tripwire *wire)
{
    if (wire->page)
        munmap(TAKE(wire->page), (size_t)getpagesize());
}

bool tripwire_check(struct tripwire *wire)
{
    if (!wire->page)
        return true;
    uint32_t before = wire->updates;
    wire->updates = __atomic_load_n(&wire->page->lock, __ATOMIC_ACQUIRE);
    return wire->updates != before;
}
