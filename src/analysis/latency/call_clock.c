#include "analysis/latency/call_clock.h"

#include "analysis/latency/timing_reader.h"

static int compare_points(const void *first, const void *second)
{
    const struct clock_point *a = first, *b = second;
    return a->instruction != b->instruction ? COMPARE(a->instruction, b->instruction)
                                            : COMPARE(a->time, b->time);
}

struct error *call_clock_init(struct call_clock *clock, const struct recording *recording,
                              const struct call_selection *call)
{
    if (!call->ranges.count)
        return NULL;
    struct path_range whole = call->ranges.items[0];
    whole.end = vector_last(&call->ranges)->end;
    struct timing_reader reader = {recording};
    for (const struct timing *timing;
         (timing = timing_reader_next(&reader, whole.thread, whole.first, whole.end));) {
        uint64_t end = timing->time - timing->lag, first = timing->instruction - timing->span;
        vector_push(&clock->points, (struct clock_point){timing->instruction, end});
        if (first >= whole.first)
            vector_push(&clock->points, (struct clock_point){first, end - timing->duration});
    }
    vector_sort(&clock->points, compare_points);
    uint64_t start = clock->points.count ? clock->points.items[0].time : 0, latest = start;
    vector_for_each(point, &clock->points) {
        latest = MAX(latest, point->time);
        point->time = MIN(latest - start, call->duration);
    }
    return timing_reader_close(&reader);
}

void call_clock_deinit(struct call_clock *clock)
{
    vector_deinit(&clock->points);
}

uint64_t call_clock_at(const struct call_clock *clock, uint64_t instruction)
{
    const struct clock_point *points = clock->points.items;
    size_t after = 0;
    for (size_t high = clock->points.count; after < high;) {
        size_t middle = (after + high) / 2;
        if (points[middle].instruction <= instruction)
            after = middle + 1;
        else
            high = middle;
    }
    if (!after || after == clock->points.count)
        return after ? points[after - 1].time : 0;
    const struct clock_point *before = &points[after - 1], *next = &points[after];
    return before->time + (uint64_t)((double)(next->time - before->time) *
                                     (double)(instruction - before->instruction) /
                                     (double)(next->instruction - before->instruction));
}
