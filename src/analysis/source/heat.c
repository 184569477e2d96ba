#include "analysis/source/heat.h"

#include "analysis/breakdown.h"
#include "analysis/trace/trace_counts.h"

static int compare_points(const void *first, const void *second)
{
    const struct heat_point *a = first, *b = second;
    return a->module != b->module ? COMPARE(a->module, b->module) : COMPARE(a->address, b->address);
}

void heat_merge_points(struct heat *heat)
{
    vector_sort(&heat->points, compare_points);
    size_t kept = 0;
    vector_for_each(point, &heat->points) {
        struct heat_point *last = kept ? &heat->points.items[kept - 1] : NULL;
        if (last && compare_points(last, point) == 0) {
            last->count += point->count;
            last->taken += point->taken;
            last->in_callees += point->in_callees;
        } else {
            heat->points.items[kept++] = *point;
        }
    }
    heat->points.count = kept;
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

/* Many processes run the same code, each in blocks of its own: add those up before spreading. */
static struct error *collect_trace(const struct subject *subject, struct heat *heat)
{
    struct recording *recording = subject->recording;
    AUTO(trace_counts_deinit) struct trace_counts counts = {0};
    struct trace_counts_options options = {.filter = subject->filter,
                                           .progress = subject->progress};
    TRY(trace_counts_collect(recording, &options, &counts));
    AUTO(map_deinit) struct map firsts = {0};
    for (block_id id = 1; id < counts.blocks.count; id++) {
        const struct trace_block *block = &recording->trace.blocks.items[id];
        struct block_count *count = &counts.blocks.items[id];
        if (!count->runs)
            continue;
        struct map_entry *first =
            map_at(&firsts,
                   hash_pair(hash_number(map_key(block->module, block->lengths)), block->address));
        if (!first->value) {
            first->value = id;
            continue;
        }
        counts.blocks.items[first->value].runs += count->runs;
        counts.blocks.items[first->value].taken += count->taken;
    }
    map_for_each(first, &firsts)
        add_block(heat, recording, (block_id)first->value, counts.blocks.items[first->value]);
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
    }
    return NULL;
}

struct error *heat_collect(const struct subject *subject, struct heat *heat)
{
    *heat = (struct heat){.exact = subject->recording->info.mode == MODE_TRACE};
    TRY(heat->exact ? collect_trace(subject, heat) : collect_samples(subject, heat));
    heat_merge_points(heat);
    return NULL;
}

void heat_deinit(struct heat *heat)
{
    vector_deinit(&heat->points);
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
