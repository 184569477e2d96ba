#include "analysis/trace/thread_cursor.h"

void lane_rewind(struct lane *lane, const struct listed_chunk *chunk)
{
    decoder_destroy(TAKE(lane->decoder));
    lane->next = chunk;
    lane->route = NULL;
    lane->owes_transfer = false;
    lane->entry = ENTRY_NONE;
    if (chunk < lane->end)
        lane->time = chunk->head.start_time;
}

void lane_deinit(struct lane *lane)
{
    decoder_destroy(lane->decoder);
    stacks_deinit(&lane->stacks);
    vector_deinit(&lane->marks);
}

static bool load_chunk(struct lane *lane, struct lane_tables *tables)
{
    if (lane->next >= lane->end || tables->error)
        return false;
    lane->decoder = decoder_create(&tables->catalogue, tables->known);
    lane->instruction = lane->next->head.first_instruction;
    lane->step.thread = lane->next->head.thread;
    lane->route_index = 0;
    stacks_forget_others(&lane->stacks);
    tables->error = decoder_load(lane->decoder, lane->next++);
    return !tables->error;
}

/* Reads up to the next route. */
static enum lane_news find_route(struct lane *lane, struct lane_tables *tables)
{
    if (!lane->decoder && !load_chunk(lane, tables))
        return LANE_END;
    struct decoder *decoder = lane->decoder;
    while (lane->route_index >= decoder->route_count) {
        lane->route_index = lane->edit_index = 0;
        switch (decoder_next(decoder)) {
        case DECODED_END:
            tables->error = decoder_check(decoder);
            lane_rewind(lane, lane->next);
            return LANE_LATER;
        case DECODED_TIME:
            lane->time = decoder->time;
            return LANE_LATER;
        case DECODED_ENTRY:
            lane->entry = decoder->entry;
            break;
        case DECODED_EDIT:
            stacks_edit(&lane->stacks, &decoder->edit);
            break;
        case DECODED_ROUTES:
        case DECODED_STOP:
            break;
        }
    }
    lane->route =
        &tables->catalogue.recording->trace.routes.items[decoder->routes[lane->route_index++]];
    lane->leg_index = 0;
    return LANE_STEP;
}

static void pay_transfer(struct lane *lane, const struct lane_tables *tables)
{
    const struct decoder *decoder = lane->decoder;
    if (UNLIKELY(lane->edit_index < decoder->edits.count) &&
        decoder->edits.items[lane->edit_index].when == lane->leg_index)
        stacks_edit(&lane->stacks, &decoder->edits.items[lane->edit_index++]);
    else
        stacks_follow(&lane->stacks, (struct trace_leg){lane->step.block, lane->step.taken},
                      tables->catalogue.kinds[lane->step.block]);
    lane->owes_transfer = false;
    if (lane->leg_index == lane->route->leg_count)
        lane->route = NULL;
}

static block_id next_block(const struct lane *lane, const struct trace_tables *tables)
{
    const struct decoder *decoder = lane->decoder;
    if (lane->leg_index < lane->route->leg_count)
        return tables->legs.items[lane->route->first_leg + lane->leg_index].block;
    if (UNLIKELY(lane->route_index == decoder->route_count))
        return decoder_peek(decoder);
    const struct trace_route *route = &tables->routes.items[decoder->routes[lane->route_index]];
    return tables->legs.items[route->first_leg].block;
}

enum lane_news lane_advance(struct lane *lane, struct lane_tables *tables)
{
    const struct trace_tables *rows = &tables->catalogue.recording->trace;
    struct replay_step *step = &lane->step;
    do {
        if (lane->owes_transfer)
            pay_transfer(lane, tables);
        enum lane_news news = lane->route ? LANE_STEP : find_route(lane, tables);
        if (news != LANE_STEP)
            return news;
        struct trace_leg leg = trace_route_leg(rows->legs.items, lane->route, lane->leg_index++);
        step->block = leg.block;
        step->taken = leg.taken && trace_kind_branches(tables->catalogue.kinds[leg.block]);
        lane->owes_transfer = true;
    } while (UNLIKELY(!tables->counts[step->block]));
    step->next = next_block(lane, rows);
    step->entry = lane->entry;
    step->instruction = lane->instruction;
    step->time = lane->time;
    lane->instruction += tables->counts[step->block];
    lane->entry = ENTRY_NONE;
    return LANE_STEP;
}
