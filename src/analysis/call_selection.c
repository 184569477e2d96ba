#include "analysis/call_selection.h"

void call_selection_deinit(struct call_selection *selection)
{
    vector_deinit(&selection->ranges);
}

static int compare_ranges(const void *first, const void *second)
{
    const struct path_range *a = first, *b = second;
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->first, b->first);
}

void call_selection_finish(struct call_selection *selection)
{
    vector_sort(&selection->ranges, compare_ranges);
    struct path_range *kept = selection->ranges.items;
    size_t count = 0;
    vector_for_each(range, &selection->ranges) {
        if (count && kept[count - 1].thread == range->thread && kept[count - 1].end >= range->first)
            kept[count - 1].end = MAX(kept[count - 1].end, range->end);
        else if (range->first < range->end)
            kept[count++] = *range;
    }
    selection->ranges.count = count;
}

const struct path_range *call_selection_next(const struct call_selection *selection,
                                             thread_id thread, uint64_t instruction)
{
    const struct path_range *ranges = selection->ranges.items;
    size_t low = 0, high = selection->ranges.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ranges[middle].thread < thread ||
            (ranges[middle].thread == thread && ranges[middle].end <= instruction))
            low = middle + 1;
        else
            high = middle;
    }
    return low < selection->ranges.count && ranges[low].thread == thread ? &ranges[low] : NULL;
}

bool call_selection_overlaps(const struct call_selection *selection, struct path_range range)
{
    const struct path_range *next = call_selection_next(selection, range.thread, range.first);
    return next && next->first < range.end;
}
