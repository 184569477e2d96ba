#include "recording/address_space.h"

#include "binary/sorted.h"
#include <string.h>

void address_space_deinit(struct address_space *space)
{
    vector_for_each(region, &space->regions)
        binary_release(region->code.binary);
    vector_deinit(&space->regions);
}

const struct mapped_region *address_space_find(const struct address_space *space, uint64_t address)
{
    size_t below = COUNT_AT_OR_BELOW(&space->regions, code.start, address);
    const struct mapped_region *region = below ? &space->regions.items[below - 1] : NULL;
    return region && address < region->code.end ? region : NULL;
}

static void add_row(struct address_space *space, struct mapped_region *region, uint64_t time)
{
    region->row = recording_add_mapping(space->recording,
                                        &(struct mapping){.process = space->process,
                                                          .module = region->code.module,
                                                          .start = region->code.start,
                                                          .end = region->code.end,
                                                          .bias = region->code.bias,
                                                          .file_offset = region->file_offset,
                                                          .start_time = time});
}

void address_space_add_rows(struct address_space *space, uint64_t time)
{
    vector_for_each(region, &space->regions)
        add_row(space, region, time);
}

/* Adds the part of a region that lies in [start, end), where nothing is mapped. */
static void insert_part(struct address_space *space, struct mapped_region region, uint64_t start,
                        uint64_t end, uint64_t time)
{
    if (start >= end)
        return;
    region.file_offset += start - region.code.start;
    region.code.start = start;
    region.code.end = end;
    add_row(space, &region, time);
    binary_hold(region.code.binary);
    size_t position = COUNT_AT_OR_BELOW(&space->regions, code.start, start);
    vector_push(&space->regions, region);
    struct mapped_region *slot = &space->regions.items[position];
    memmove(slot + 1, slot, (space->regions.count - 1 - position) * sizeof(*slot));
    *slot = region;
}

void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end, uint64_t time)
{
    if (start >= end)
        return;
    size_t last = COUNT_AT_OR_BELOW(&space->regions, code.start, end - 1), first = last;
    struct mapped_region *regions = space->regions.items;
    for (; first && regions[first - 1].code.end > start; first--) {
        space->recording->mappings.items[regions[first - 1].row].end_time = time;
        recording_touch(space->recording, TABLE_MAPPINGS, regions[first - 1].row);
        binary_release(regions[first - 1].code.binary);
    }
    if (first == last)
        return;
    struct mapped_region lowest = regions[first], highest = regions[last - 1];
    memmove(regions + first, regions + last, (space->regions.count - last) * sizeof(*regions));
    space->regions.count -= last - first;
    insert_part(space, lowest, lowest.code.start, start, time);
    insert_part(space, highest, end, highest.code.end, time);
}

void address_space_map(struct address_space *space, const struct mapped_region *region,
                       uint64_t time)
{
    /* A JIT flips the protection of its pages all the time, and each flip is reported. */
    const struct code_region *code = &region->code;
    const struct mapped_region *old = address_space_find(space, code->start);
    if (old && old->code.end >= code->end && old->code.module == code->module &&
        old->code.bias == code->bias)
        return;
    address_space_unmap(space, code->start, code->end, time);
    insert_part(space, *region, code->start, code->end, time);
}
