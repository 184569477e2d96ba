#include "analysis/source/heat.h"

#include "analysis/breakdown.h"
#include "analysis/trace/trace_counts.h"
#include "base/sorted.h"
#include <string.h>

static int compare_points(const void *first, const void *second)
{
    const struct heat_point *a = first, *b = second;
    return a->module != b->module ? COMPARE(a->module, b->module) : COMPARE(a->address, b->address);
}

static void merge_points_from(struct heat *heat, size_t first)
{
    struct heat_point *points = heat->points.items;
    if (heat->points.count - first < 2)
        return;
    qsort(points + first, heat->points.count - first, sizeof(*points), compare_points);
    size_t kept = first;
    for (struct heat_point *point = points + first; point < points + heat->points.count; point++) {
        struct heat_point *last = kept > first ? &points[kept - 1] : NULL;
        if (last && compare_points(last, point) == 0) {
            last->count += point->count;
            last->taken += point->taken;
            last->in_callees += point->in_callees;
        } else {
            points[kept++] = *point;
        }
    }
    heat->points.count = kept;
}

void heat_merge_points(struct heat *heat)
{
    merge_points_from(heat, 0);
}

static void add_block(struct heat *heat, const struct recording *recording, block_id id,
                      struct block_count count)
{
    const struct trace_block *block = &recording->trace.blocks.items[id];
    struct trace_code code = trace_block_code(recording, id);
    for (uint32_t i = 0, offset = 0; i < code.count; offset += code.lengths[i++])
        vector_push(&heat->points,
                    (struct heat_point){.module = block->module,
                                        .isa = block->isa,
                                        .length = code.lengths[i],
                                        .address = block->address + offset,
                                        .count = count.runs,
                                        .taken = i + 1 == code.count ? count.taken : 0,
                                        .bytes = code.bytes ? code.bytes + offset : NULL});
    heat->total += count.runs * code.count;
}

struct run_block {
    uint64_t module, address, lengths;
    struct block_count count;
    block_id id;
};

typedef VECTOR(struct run_block) run_block_vector;

/* Those that ran, in order. Blocks with the same instructions, as in two processes, become one. */
static void list_blocks(const struct recording *recording, const struct trace_counts *counts,
                        run_block_vector *blocks)
{
    for (block_id id = 1; id < counts->blocks.count; id++) {
        const struct trace_block *row = &recording->trace.blocks.items[id];
        if (counts->blocks.items[id].runs && trace_block_code(recording, id).count)
            vector_push(blocks, (struct run_block){row->module, row->address, row->lengths,
                                                   counts->blocks.items[id], id});
    }
    SORT_BY_ADDRESS(blocks, lengths);
    SORT_BY_ADDRESS(blocks, address);
    SORT_BY_ADDRESS(blocks, module);
    size_t kept = 0;
    vector_for_each(block, blocks) {
        struct run_block *last = kept ? &blocks->items[kept - 1] : NULL;
        if (last && !memcmp(last, block, offsetof(struct run_block, count))) {
            last->count.runs += block->count.runs;
            last->count.taken += block->count.taken;
        } else {
            blocks->items[kept++] = *block;
        }
    }
    blocks->count = kept;
}

/* A large program has millions of points, and only those of blocks that overlap need sorting. */
static struct error *collect_trace(const struct subject *subject, struct heat *heat)
{
    AUTO(trace_counts_deinit) struct trace_counts counts = {0};
    struct trace_counts_options options = {.filter = subject->filter,
                                           .progress = subject->progress};
    TRY(trace_counts_collect(subject->recording, &options, &counts));
    AUTO(vector_deinit) run_block_vector blocks = {0};
    list_blocks(subject->recording, &counts, &blocks);
    for (size_t first = 0, next = 0; first < blocks.count; first = next) {
        size_t first_point = heat->points.count;
        uint64_t last_address = blocks.items[first].address;
        for (; next < blocks.count && blocks.items[next].module == blocks.items[first].module &&
               blocks.items[next].address <= last_address;
             next++) {
            add_block(heat, subject->recording, blocks.items[next].id, blocks.items[next].count);
            last_address = MAX(last_address, vector_last(&heat->points)->address);
        }
        if (next - first > 1)
            merge_points_from(heat, first_point);
    }
    return NULL;
}

static struct error *collect_samples(const struct subject *subject, struct heat *heat)
{
    struct recording *recording = subject->recording;
    AUTO(profile_deinit) struct profile profile = {0};
    TRY(profile_collect(recording, subject->filter, DETAIL_ADDRESSES, subject->progress, &profile));
    AUTO(breakdown_deinit) struct breakdown breakdown;
    breakdown_of_profile(&profile, BY_ADDRESS, &breakdown);
    heat->total = profile.count;
    vector_for_each(row, &breakdown.rows) {
        const struct location *location = &recording->locations.items[row->id];
        if (location->kind != LOCATION_NAMED)
            vector_push(&heat->points,
                        (struct heat_point){.module = location->module,
                                            .address = location_instruction(location),
                                            .count = row->self,
                                            .in_callees = row->total - row->self});
        else if (recording->frames.items[location->address].line)
            vector_push(&heat->lines, (struct heat_line){(frame_id)location->address, row->self,
                                                         row->total - row->self});
    }
    heat_merge_points(heat);
    return NULL;
}

struct error *heat_collect(const struct subject *subject, struct heat *heat)
{
    *heat = (struct heat){.exact = subject->recording->info.mode == MODE_TRACE};
    return heat->exact ? collect_trace(subject, heat) : collect_samples(subject, heat);
}

void heat_deinit(struct heat *heat)
{
    vector_deinit(&heat->points);
    vector_deinit(&heat->lines);
}

static size_t first_from(const struct heat *heat, module_id module, uint64_t address)
{
    const struct heat_point wanted = {.module = module, .address = address};
    size_t low = 0;
    for (size_t high = heat->points.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_points(&heat->points.items[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct heat_range heat_between(const struct heat *heat, module_id module, uint64_t start,
                               uint64_t end)
{
    size_t first = first_from(heat, module, start);
    size_t count = 0;
    while (first + count < heat->points.count &&
           heat->points.items[first + count].module == module &&
           heat->points.items[first + count].address < end)
        count++;
    return (struct heat_range){count ? &heat->points.items[first] : NULL, count};
}
