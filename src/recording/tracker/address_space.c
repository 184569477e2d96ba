#include "recording/tracker/address_space.h"

#include "base/sorted.h"
#include "binary/search/binaries.h"

enum {
    RUN_LIMIT = 256
};

void address_space_deinit(struct address_space *space)
{
    address_space_for_each(region, space)
        binary_release(region->code.binary);
    vector_for_each(run, &space->runs)
        vector_deinit(&run->regions);
    vector_deinit(&space->runs);
}

/* The last region that starts at or below an address, or NULL. */
static struct mapped_region *last_from(const struct address_space *space, uint64_t address)
{
    size_t below = COUNT_AT_OR_BELOW(&space->runs, start, address);
    if (!below)
        return NULL;
    const region_vector *regions = &space->runs.items[below - 1].regions;
    return &regions->items[COUNT_AT_OR_BELOW(regions, code.start, address) - 1];
}

const struct mapped_region *address_space_find(const struct address_space *space, uint64_t address)
{
    const struct mapped_region *region = last_from(space, address);
    return region && address < region->code.end ? region : NULL;
}

static void split_run(struct address_space *space, size_t index)
{
    region_vector *lower = &space->runs.items[index].regions;
    struct region_run upper = {lower->items[RUN_LIMIT / 2].code.start};
    for (size_t i = RUN_LIMIT / 2; i < lower->count; i++)
        vector_push(&upper.regions, lower->items[i]);
    lower->count = RUN_LIMIT / 2;
    vector_insert(&space->runs, index + 1, upper);
}

static void insert_region(struct address_space *space, struct mapped_region region)
{
    if (!space->runs.count)
        vector_resize(&space->runs, 1);
    size_t below = COUNT_AT_OR_BELOW(&space->runs, start, region.code.start);
    size_t index = below ? below - 1 : 0;
    struct region_run *run = &space->runs.items[index];
    vector_insert(&run->regions, COUNT_AT_OR_BELOW(&run->regions, code.start, region.code.start),
                  region);
    run->start = run->regions.items[0].code.start;
    if (run->regions.count == RUN_LIMIT)
        split_run(space, index);
}

static void remove_region(struct address_space *space, const struct mapped_region *region)
{
    size_t index = COUNT_AT_OR_BELOW(&space->runs, start, region->code.start) - 1;
    struct region_run *run = &space->runs.items[index];
    vector_remove(&run->regions, (size_t)(region - run->regions.items));
    if (run->regions.count) {
        run->start = run->regions.items[0].code.start;
    } else {
        vector_deinit(&run->regions);
        vector_remove(&space->runs, index);
    }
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
    address_space_for_each(region, space)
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
    insert_region(space, region);
}

void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end, uint64_t time)
{
    const struct mapped_region *found;
    while (start < end && (found = last_from(space, end - 1)) && found->code.end > start) {
        struct mapped_region old = *found;
        remove_region(space, found);
        space->recording->mappings.items[old.row].end_time = time;
        recording_touch(space->recording, TABLE_MAPPINGS, old.row);
        binary_release(old.code.binary);
        insert_part(space, old, old.code.start, start, time);
        insert_part(space, old, end, old.code.end, time);
    }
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
