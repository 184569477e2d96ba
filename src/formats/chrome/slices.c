#include "formats/chrome/slices.h"

#include "base/clock.h"

void slices_deinit(struct slices *slices)
{
    vector_deinit(&slices->items);
}

bool slices_add(struct slices *slices, const json_t *event, char phase)
{
    const json_t *time = json_object_get(event, "ts");
    const char *name = json_file_text(event, "name");
    struct slice slice = {.thread = chrome_tasks_find(slices->tasks, event),
                          .start = json_file_moment(time, NS_PER_US),
                          .order = slices->items.count,
                          .phase = phase};
    long double ignored;
    if (!json_file_number(time, &ignored))
        return false;
    if (phase != 'E' || (name && *name))
        slice.location =
            import_named(slices->tasks->recording,
                         slices->are_ours ? json_file_text(event, "cat") : NULL, name, NULL, 0);
    if (slices->are_ours)
        slice.self = json_file_scaled(json_object_get(json_object_get(event, "args"), "self"), 1);
    const json_t *duration = phase == 'X' ? json_object_get(event, "dur") : NULL;
    slice.end = slice.start + MIN(json_file_scaled(duration, NS_PER_US), UINT64_MAX - slice.start);
    vector_push(&slices->items, slice);
    return true;
}

static int compare_beginnings(const void *left_slice, const void *right_slice)
{
    const struct slice *left = left_slice, *right = right_slice;
    return COMPARE(left->thread, right->thread) ?: COMPARE(left->start, right->start) ?: COMPARE(left->order, right->order);
}

/* Each slice comes after the one that holds it. */
static int compare_extents(const void *left_slice, const void *right_slice)
{
    const struct slice *left = left_slice, *right = right_slice;
    if (left->thread == right->thread && left->start == right->start && left->end != right->end)
        return COMPARE(right->end, left->end);
    return compare_beginnings(left, right);
}

/* Open slices are chained twice: by `parent`, and by `namesakes` to the last of the same name. */
struct open_slices {
    struct slice *items;
    u64_vector namesakes;
    struct map innermost; /* by thread and location; with no location, of any name */
};

/* An index plus one, or 0. */
static size_t innermost_open(struct open_slices *open, size_t thread, location_id location)
{
    struct map_entry *entry = map_at(&open->innermost, hash_pair(thread, location));
    while (entry->value && open->items[entry->value - 1].phase != 'B')
        entry->value = location ? open->namesakes.items[entry->value - 1]
                                : open->items[entry->value - 1].parent;
    return entry->value;
}

/* An end belongs to the innermost open slice of its name, or else to the innermost. Gives how many
 * ends found none. */
static uint64_t pair_ends(struct slices *slices)
{
    struct open_slices open = {slices->items.items};
    vector_resize(&open.namesakes, slices->items.count);
    uint64_t unpaired = 0;
    for (size_t i = 0; i < slices->items.count; i++) {
        struct slice *slice = &open.items[i];
        if (slice->phase == 'X')
            continue;
        size_t namesake = innermost_open(&open, slice->thread, slice->location);
        slice->parent = innermost_open(&open, slice->thread, 0);
        if (slice->phase == 'B') {
            open.namesakes.items[i] = namesake;
            map_at(&open.innermost, hash_pair(slice->thread, slice->location))->value = i + 1;
            map_at(&open.innermost, hash_pair(slice->thread, 0))->value = i + 1;
        } else if (slice->parent) {
            struct slice *begun = &open.items[(namesake ?: slice->parent) - 1];
            begun->phase = 'X';
            begun->end = slice->start;
            begun->self = slice->self;
        } else {
            unpaired++;
        }
    }
    vector_deinit(&open.namesakes);
    map_deinit(&open.innermost);
    return unpaired;
}

/* Drops the ends, and gives how many slices had none. */
static uint64_t close_open_slices(struct slices *slices, uint64_t last_time)
{
    vector_for_each(slice, &slices->items)
        last_time = MAX(last_time, slice->end);
    uint64_t open = 0;
    size_t kept = 0;
    vector_for_each(slice, &slices->items) {
        open += slice->phase == 'B';
        slice->end = slice->phase == 'B' ? last_time : slice->end;
        if (slice->phase != 'E')
            slices->items.items[kept++] = *slice;
    }
    slices->items.count = kept;
    return open;
}

/* A tracer rounds a start and a duration apart, so a callee can outlast its caller by one tick. */
static bool holds(const struct slice *outer, const struct slice *inner)
{
    if (inner->start >= outer->end)
        return false;
    if (inner->end <= outer->end)
        return true;
    bool is_coarse = (inner->end - inner->start) % NS_PER_US == 0 &&
                     (outer->end - inner->start) % NS_PER_US == 0;
    uint64_t excess = inner->end - outer->end;
    return excess <= (is_coarse ? NS_PER_US : 1) && excess < outer->end - inner->start;
}

/* A slice that overlaps another without lying in it stands beside it, and keeps all of its time. */
static void nest_by_time(struct slices *slices)
{
    vector_sort(&slices->items, compare_extents);
    struct slice *items = slices->items.items;
    AUTO(vector_deinit) u64_vector covered = {0}; /* how far each one's callees reach */
    uint64_t overlapping = 0, shortened = 0;
    for (size_t i = 0; i < slices->items.count; i++) {
        struct slice *slice = &items[i];
        size_t parent = i && slice[-1].thread == slice->thread ? i : 0;
        bool overlaps = false;
        for (; parent && !holds(&items[parent - 1], slice); parent = items[parent - 1].parent)
            overlaps |= items[parent - 1].end > slice->start;
        overlapping += overlaps;
        slice->parent = parent;
        if (parent) {
            shortened += slice->end > items[parent - 1].end;
            slice->end = MIN(slice->end, items[parent - 1].end);
            uint64_t from = MAX(covered.items[parent - 1], slice->start);
            covered.items[parent - 1] = MAX(from, slice->end);
            items[parent - 1].self -= covered.items[parent - 1] - from;
        }
        slice->self = slice->end - slice->start;
        vector_push(&covered, slice->start);
    }
    struct recording *recording = slices->tasks->recording;
    import_note_count(recording, overlapping,
                      "slices that overlap another without nesting, and so stand beside it");
    import_note_count(recording, shortened,
                      "slices that were cut by one tick, so as to nest in their caller");
}

struct error *slices_finish(struct slices *slices, uint64_t last_time, uint16_t event)
{
    struct recording *recording = slices->tasks->recording;
    if (!slices->are_ours)
        vector_sort(&slices->items, compare_beginnings);
    import_note_count(recording, pair_ends(slices), "ends without a beginning, left out");
    if (!slices->are_ours) {
        import_note_count(recording, close_open_slices(slices, last_time),
                          "slices without an end, counted until the trace's");
        nest_by_time(slices);
    }
    vector_for_each(slice, &slices->items) {
        if (slice->phase == 'E')
            continue;
        struct import_stack caller =
            slice->parent ? slices->items.items[slice->parent - 1].stack : (struct import_stack){0};
        slice->stack = import_stack_push(recording, caller, slice->location);
        TRY(import_sample(
            recording, slice->stack,
            (struct sample){.count = slice->self,
                            .weight = slice->self,
                            .thread = chrome_tasks_thread(slices->tasks, slice->thread),
                            .event = event}));
    }
    return NULL;
}
