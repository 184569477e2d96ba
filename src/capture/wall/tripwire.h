/*
 * Tells without a system call that a sleeping thread has not run. A perf event that counts nothing
 * is opened on it, and the kernel updates that event's first page whenever the thread gets a CPU.
 * Each takes a page of locked memory, and no descriptor.
 */
#pragma once

#include "base/common.h"

/* All zeroes is one that is not laid, and so always seems to have been tripped. */
struct tripwire {
    struct perf_event_mmap_page *page;
    uint32_t updates; /* of the page, at the last check */
};

/* False, with errno set, on failure. Its first check finds it tripped. */
bool tripwire_lay(struct tripwire *wire, uint32_t tid);
void tripwire_remove(struct tripwire *wire);

/* Whether the thread may have been given a CPU since the last check. */
bool tripwire_check(struct tripwire *wire);
