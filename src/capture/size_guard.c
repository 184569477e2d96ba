#include "capture/size_guard.h"

#include "base/clock.h"
#include "base/destination.h"
#include "base/text.h"
#include <errno.h>
#include <sys/statvfs.h>

#define SHORTEST_INTERVAL (20 * NS_PER_MS)
#define LONGEST_INTERVAL (500 * NS_PER_MS)

enum {
    USUAL_MARGIN = 64000000, /* or half of what was free at first, if that is less */
    STEPS_TO_FINISH = 2,     /* what is on its way when a capture is told to stop */
};

/* UINT64_MAX for a pipe, or a file system that does not say. */
static uint64_t free_space(const struct writer *writer)
{
    struct statvfs disk;
    int file = writer_descriptor(writer);
    bool is_known = lseek(file, 0, SEEK_CUR) > 0 && fstatvfs(file, &disk) == 0 && disk.f_blocks;
    return is_known ? (uint64_t)disk.f_bavail * disk.f_frsize : UINT64_MAX;
}

struct error *size_guard_check(struct size_guard *guard, struct writer *writer, const char *path)
{
    uint64_t size = writer_size(writer);
    if (size == guard->size)
        return NULL;
    uint64_t available = free_space(writer);
    if (!guard->margin)
        guard->margin = MIN(USUAL_MARGIN, available / 2);
    guard->last_step = size - MIN(size, guard->size);
    guard->size = size;
    uint64_t needed =
        guard->margin + STEPS_TO_FINISH * guard->last_step + (guard->is_rewritten ? size : 0);
    if (available <= needed) {
        struct error *error = error_create("the disk that holds %s is nearly full: %s are left",
                                           path, text_size(available).text);
        error->number = ENOSPC;
        return destination_explain(error);
    }
    guard->room = available - needed;
    if (guard->max_size)
        guard->room = MIN(guard->room, guard->max_size - MIN(guard->max_size, size));
    return NULL;
}

uint64_t size_guard_next_interval(const struct size_guard *guard, uint64_t last_interval)
{
    double steps_left = (double)guard->room / (double)(guard->last_step + 1);
    uint64_t interval = (uint64_t)((double)last_interval * MIN(steps_left / 2, 2));
    return MAX(SHORTEST_INTERVAL, MIN(interval, LONGEST_INTERVAL));
}
