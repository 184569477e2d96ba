#include "view/web/columns.h"

#include "analysis/wait_frames.h"
#include "recording/model/lookup.h"

static uint32_t numbering_add(struct numbering *numbering, uint32_t id)
{
    if (id >= numbering->numbers.count)
        vector_resize(&numbering->numbers, (size_t)id + 1);
    if (!numbering->ids.count)
        vector_push(&numbering->ids, 0);
    if (id && !numbering->numbers.items[id]) {
        numbering->numbers.items[id] = (uint32_t)numbering->ids.count;
        vector_push(&numbering->ids, id);
    }
    return numbering->numbers.items[id];
}

static void numbering_deinit(struct numbering *numbering)
{
    vector_deinit(&numbering->numbers);
    vector_deinit(&numbering->ids);
}

static frame_id frame_of(const struct columns *columns, location_id location)
{
    struct recording *recording = columns->cataloguer->recording;
    frame_id frame = location ? lookup_location(recording, location) : 0;
    return columns->no_inline ? lookup_outermost(recording, frame) : frame;
}

/* Callers first, and each stack's new frames next to each other. */
static void number_stack(struct columns *columns, stack_id stack, u32_vector *pending)
{
    const struct stack *stacks = columns->cataloguer->recording->stacks.items;
    for (; stack && !columns->stacks.numbers.items[stack]; stack = stacks[stack].caller)
        vector_push(pending, stack);
    while (pending->count) {
        stack = pending->items[--pending->count];
        numbering_add(&columns->stacks, stack);
        numbering_add(&columns->locations, stacks[stack].location);
    }
}

void columns_init(struct columns *columns, struct cataloguer *cataloguer,
                  const struct moments *moments, bool no_inline)
{
    const struct recording *recording = cataloguer->recording;
    *columns = (struct columns){cataloguer, moments, no_inline};
    vector_resize(&columns->stacks.numbers, recording->stacks.count);
    numbering_add(&columns->stacks, 0);
    numbering_add(&columns->locations, 0);
    numbering_add(&columns->frames, 0);
    numbering_add(&columns->threads, 0);

    AUTO(vector_deinit) u32_vector pending = {0};
    vector_for_each(moment, &moments->rows) {
        number_stack(columns, moment->stack, &pending);
        numbering_add(&columns->threads, moment->thread);
    }
    vector_for_each(location, &columns->locations.ids) {
        frame_id frame = frame_of(columns, *location);
        for (; frame; frame = recording->frames.items[frame].inlined_into)
            numbering_add(&columns->frames, frame);
    }
    vector_resize(&columns->instructions, columns->locations.ids.count);
}

void columns_deinit(struct columns *columns)
{
    numbering_deinit(&columns->stacks);
    numbering_deinit(&columns->locations);
    numbering_deinit(&columns->frames);
    numbering_deinit(&columns->threads);
    vector_deinit(&columns->instructions);
}

/* The length of a vector, then `value` for each `item` of it. */
#define APPEND_COLUMN(bytes, item, vector, value) \
    do { \
        buffer_append_uleb(bytes, (vector)->count); \
        vector_for_each(item, vector) \
            buffer_append_uleb(bytes, value); \
    } while (0)

static void append_frames(struct columns *columns, struct buffer *bytes)
{
    struct cataloguer *cataloguer = columns->cataloguer;
    const struct frame *frames = cataloguer->recording->frames.items;
    const u32_vector *ids = &columns->frames.ids;
    APPEND_COLUMN(bytes, id, ids, cataloguer_function(cataloguer, frames[*id].function));
    APPEND_COLUMN(bytes, id, ids,
                  cataloguer_file(cataloguer, frames[*id].function, frames[*id].file));
    APPEND_COLUMN(bytes, id, ids, frames[*id].line);
    APPEND_COLUMN(bytes, id, ids, columns->frames.numbers.items[frames[*id].inlined_into]);
}

static void append_stacks(const struct columns *columns, struct buffer *bytes)
{
    const struct stack *stacks = columns->cataloguer->recording->stacks.items;
    const uint32_t *numbers = columns->stacks.numbers.items;
    APPEND_COLUMN(bytes, id, &columns->locations.ids,
                  columns->frames.numbers.items[frame_of(columns, *id)]);
    APPEND_COLUMN(bytes, number, &columns->instructions, *number);
    APPEND_COLUMN(bytes, id, &columns->stacks.ids, numbers[*id] - numbers[stacks[*id].caller]);
    APPEND_COLUMN(bytes, id, &columns->stacks.ids,
                  columns->locations.numbers.items[stacks[*id].location]);
}

static uint32_t cause_of(const struct columns *columns, const struct moment *moment)
{
    string_id cause = moment->cause ?: moment->system_call;
    if (!cause || moment->state != STATE_BLOCKED)
        return 0;
    return string_set_add(&columns->cataloguer->catalog->causes,
                          recording_string(columns->cataloguer->recording, cause));
}

/* The number of the frame that a blocked thread waits at. `sites` remembers it for each stack. */
static uint32_t site_of(const struct columns *columns, struct map *sites,
                        const struct moment *moment)
{
    if (moment->state != STATE_BLOCKED)
        return 0;
    struct map_entry *known = map_at(sites, moment->stack);
    if (!known->value)
        known->value =
            wait_frames_site(columns->cataloguer->recording, moment->stack, columns->no_inline);
    const u32_vector *numbers = &columns->frames.numbers;
    return known->value < numbers->count ? numbers->items[known->value] : 0;
}

static void append_samples(const struct columns *columns, enum compared compared,
                           struct buffer *bytes)
{
    const __auto_type rows = &columns->moments->rows;
    APPEND_COLUMN(bytes, row, rows, row->time - (row > rows->items ? row[-1].time : 0));
    APPEND_COLUMN(bytes, row, rows, row->span);
    APPEND_COLUMN(bytes, row, rows, row->count);
    if (compared == COMPARED_NOTHING)
        buffer_append_uleb(bytes, 0);
    else
        APPEND_COLUMN(bytes, row, rows, compared == COMPARED_WEIGHTS ? row->weight : row->count);
    APPEND_COLUMN(bytes, row, rows, row->calls);
    APPEND_COLUMN(bytes, row, rows, columns->threads.numbers.items[row->thread]);
    APPEND_COLUMN(bytes, row, rows, columns->stacks.numbers.items[row->stack]);
    APPEND_COLUMN(bytes, row, rows, row->state);
    APPEND_COLUMN(bytes, row, rows, cause_of(columns, row));
    AUTO(map_deinit) struct map sites = {0};
    APPEND_COLUMN(bytes, row, rows, site_of(columns, &sites, row));
}

void columns_append(struct columns *columns, enum compared compared, struct buffer *bytes)
{
    append_frames(columns, bytes);
    append_stacks(columns, bytes);
    append_samples(columns, compared, bytes);
}
