#include "analysis/trace/thread_cursor.h"

void thread_cursor_rewind(struct thread_cursor *cursor, const struct listed_chunk *chunk)
{
    decoder_destroy(TAKE(cursor->decoder));
    cursor->next = chunk;
    cursor->route = NULL;
    cursor->owes_transfer = false;
    cursor->entry = ENTRY_NONE;
    if (chunk < cursor->end)
        cursor->time = chunk->head.start_time;
}

void thread_cursor_deinit(struct thread_cursor *cursor)
{
    decoder_destroy(cursor->decoder);
    stacks_deinit(&cursor->stacks);
    vector_deinit(&cursor->marks);
}

static bool load_chunk(struct thread_cursor *cursor, struct replay_tables *tables)
{
    if (cursor->next >= cursor->end || tables->error)
        return false;
    cursor->decoder = decoder_create(&tables->catalogue, tables->known);
    cursor->instruction = cursor->next->head.first_instruction;
    cursor->step.thread = cursor->next->head.thread;
    cursor->route_index = 0;
    stacks_forget_others(&cursor->stacks);
    tables->error = decoder_load(cursor->decoder, cursor->next++);
    return !tables->error;
}

/* Reads up to the next route. */
static enum thread_cursor_status find_route(struct thread_cursor *cursor,
                                            struct replay_tables *tables)
{
    if (!cursor->decoder && !load_chunk(cursor, tables))
        return CURSOR_END;
    struct decoder *decoder = cursor->decoder;
    while (cursor->route_index >= decoder->route_count) {
        cursor->route_index = cursor->edit_index = 0;
        switch (decoder_next(decoder)) {
        case DECODED_END:
            tables->error = decoder_check(decoder);
            thread_cursor_rewind(cursor, cursor->next);
            return CURSOR_LATER;
        case DECODED_TIME:
            cursor->time = decoder->time;
            return CURSOR_LATER;
        case DECODED_ENTRY:
            cursor->entry = decoder->entry;
            break;
        case DECODED_EDIT:
            stacks_edit(&cursor->stacks, &decoder->edit);
            break;
        case DECODED_ROUTES:
        case DECODED_STOP:
            break;
        }
    }
    cursor->route =
        &tables->catalogue.recording->trace.routes.items[decoder->routes[cursor->route_index++]];
    cursor->leg_index = 0;
    return CURSOR_STEP;
}

static void pay_transfer(struct thread_cursor *cursor, const struct replay_tables *tables)
{
    const struct decoder *decoder = cursor->decoder;
    if (UNLIKELY(cursor->edit_index < decoder->edits.count) &&
        decoder->edits.items[cursor->edit_index].when == cursor->leg_index)
        stacks_edit(&cursor->stacks, &decoder->edits.items[cursor->edit_index++]);
    else
        stacks_follow(&cursor->stacks, (struct trace_leg){cursor->step.block, cursor->step.taken},
                      tables->catalogue.kinds[cursor->step.block]);
    cursor->owes_transfer = false;
    if (cursor->leg_index == cursor->route->leg_count)
        cursor->route = NULL;
}

static block_id next_block(const struct thread_cursor *cursor, const struct trace_tables *tables)
{
    const struct decoder *decoder = cursor->decoder;
    if (cursor->leg_index < cursor->route->leg_count)
        return tables->legs.items[cursor->route->first_leg + cursor->leg_index].block;
    if (UNLIKELY(cursor->route_index == decoder->route_count))
        return decoder_peek(decoder);
    const struct trace_route *route = &tables->routes.items[decoder->routes[cursor->route_index]];
    return tables->legs.items[route->first_leg].block;
}

enum thread_cursor_status thread_cursor_advance(struct thread_cursor *cursor,
                                                struct replay_tables *tables)
{
    const struct trace_tables *rows = &tables->catalogue.recording->trace;
    struct replay_step *step = &cursor->step;
    do {
        if (cursor->owes_transfer)
            pay_transfer(cursor, tables);
        enum thread_cursor_status news = cursor->route ? CURSOR_STEP : find_route(cursor, tables);
        if (news != CURSOR_STEP)
            return news;
        struct trace_leg leg =
            trace_route_leg(rows->legs.items, cursor->route, cursor->leg_index++);
        step->block = leg.block;
        step->taken = leg.taken && trace_kind_branches(tables->catalogue.kinds[leg.block]);
        cursor->owes_transfer = true;
    } while (UNLIKELY(!tables->counts[step->block]));
    step->next = next_block(cursor, rows);
    step->entry = cursor->entry;
    step->instruction = cursor->instruction;
    step->time = cursor->time;
    cursor->instruction += tables->counts[step->block];
    cursor->entry = ENTRY_NONE;
    return CURSOR_STEP;
}
