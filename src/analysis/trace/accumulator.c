#include "analysis/trace/accumulator.h"

enum {
    FOLDED_DEPTH_LIMIT = 16,
    MERGE_DISTANCE = 16,  /* how far back an item with the same value is looked for */
    ITEM_LIMIT = 4 << 20, /* then they are all forgotten, and worked out again as needed */
};

void summer_init(struct summer *summer, struct summing *summing)
{
    const struct recording *recording = summing->classifier.recording;
    *summer = (struct summer){.summing = summing};
    summer->itineraries =
        route_table_allocate(recording->trace.routes.count, sizeof(struct itinerary));
    vector_resize(&summer->items, 1);
}

void summer_deinit(struct summer *summer)
{
    free(summer->itineraries);
    vector_deinit(&summer->items);
    stacks_deinit(&summer->stacks);
    map_deinit(&summer->lone_blocks);
    map_deinit(&summer->callers);
    vector_deinit(&summer->values);
}

/* Items from `first` on are all under the same stack, and may be added to. */
static struct item *item_for(struct summer *summer, size_t first, uint32_t value)
{
    size_t count = summer->items.count;
    for (size_t i = count; i > first && count - i < MERGE_DISTANCE; i--)
        if (summer->items.items[i - 1].value == value)
            return &summer->items.items[i - 1];
    return vector_push(&summer->items, (struct item){.value = value});
}

static void plan_stretch(struct summer *summer, size_t first, struct stretch stretch, bool enters)
{
    u32_vector *values = &summer->values;
    values->count = summer->folded;
    summer->summing->methods->values_of(summer, stretch.location, values);
    for (size_t i = 0; i < values->count; i++) {
        bool repeats = false;
        for (size_t j = 0; j < i; j++)
            repeats |= values->items[j] == values->items[i];
        struct item *item = item_for(summer, first, values->items[i]);
        item->total += repeats ? 0 : stretch.count;
        item->self += i + 1 == values->count ? stretch.count : 0;
        item->calls += enters && i == summer->folded;
    }
}

static void plan_block(struct summer *summer, size_t first, const struct block_class *class,
                       bool enters)
{
    const struct stretch *stretches = summer->summing->classifier.stretches.items;
    if (!class->stretch_count)
        plan_stretch(summer, first, (struct stretch){class->start}, enters);
    for (uint32_t i = 0; i < class->stretch_count; i++)
        plan_stretch(summer, first, stretches[class->first_stretch + i], enters && !i);
}

static uint32_t departure_of(struct trace_leg leg, uint8_t kind, const struct block_class *class)
{
    if (leg.taken && kind == INSTRUCTION_CALL)
        return ARRIVAL_CALL;
    return leg.taken && kind == INSTRUCTION_JUMP ? class->ends_in : ARRIVAL_NONE;
}

static void plan_transfer(struct summer *summer, block_id block, uint8_t kind)
{
    struct summing *summing = summer->summing;
    uint32_t transfer = ITEM_RETURNS, caller = 0;
    if (kind == INSTRUCTION_CALL) {
        transfer = frame_of_call(block);
        caller =
            summing->methods->caller_of(summer, classifier_frame(&summing->classifier, transfer));
    }
    vector_last(&summer->items)->transfer = transfer;
    vector_last(&summer->items)->caller = caller;
}

/* Marks the calls of a route that return within it, and their returns. */
static void find_pairs(const struct trace_tables *tables, const struct trace_route *route,
                       bool *paired)
{
    uint16_t open[FOLDED_DEPTH_LIMIT];
    size_t count = 0;
    for (uint32_t i = 0; i < route->leg_count; i++) {
        struct trace_leg leg = trace_route_leg(tables->legs.items, route, i);
        uint8_t kind = leg.taken ? tables->blocks.items[leg.block].last_kind : INSTRUCTION_PLAIN;
        if (kind == INSTRUCTION_CALL) {
            count %= FOLDED_DEPTH_LIMIT;
            open[count++] = (uint16_t)i;
        } else if (kind == INSTRUCTION_RETURN && count) {
            paired[i] = paired[open[--count]] = true;
        }
    }
}

/* `marks` keeps where the values of each open call begin. */
static void fold_transfer(struct summer *summer, block_id block, uint8_t kind, u32_vector *marks)
{
    if (kind == INSTRUCTION_RETURN) {
        summer->folded = marks->items[--marks->count];
        return;
    }
    vector_push(marks, (uint32_t)summer->folded);
    summer->values.count = summer->folded;
    summer->summing->methods->values_of(
        summer, classifier_frame(&summer->summing->classifier, frame_of_call(block)),
        &summer->values);
    summer->folded = summer->values.count;
}

void summer_plan_route(struct summer *summer, route_id id)
{
    struct classifier *classifier = &summer->summing->classifier;
    const struct trace_tables *tables = &classifier->recording->trace;
    const struct trace_route *route = &tables->routes.items[id];
    if (summer->items.count > ITEM_LIMIT) {
        if (summer->summing->methods->forget)
            summer->summing->methods->forget(summer);
        memset(summer->itineraries, 0, tables->routes.count * sizeof(struct itinerary));
        map_clear(&summer->lone_blocks);
        summer->items.count = 1;
    }
    struct itinerary itinerary = {.first_item = (uint32_t)summer->items.count};
    size_t first = summer->items.count;
    bool paired[TRACE_ROUTE_LEG_LIMIT];
    memset(paired, 0, route->leg_count);
    if (summer->summing->methods->folds_calls)
        find_pairs(tables, route, paired);
    AUTO(vector_deinit) u32_vector marks = {0};
    pthread_mutex_lock(&classifier->lock);
    for (uint32_t i = 0; i < route->leg_count; i++) {
        struct trace_leg leg = trace_route_leg(tables->legs.items, route, i);
        uint8_t kind = tables->blocks.items[leg.block].last_kind;
        const struct block_class *class = classifier_block(classifier, leg.block);
        itinerary.begins = i ? itinerary.begins : class->begins;
        plan_block(summer, first, class, arrival_enters(itinerary.departure, class->begins));
        itinerary.departure = departure_of(leg, kind, class);
        if (paired[i]) {
            fold_transfer(summer, leg.block, kind, &marks);
        } else if (leg.taken && (kind == INSTRUCTION_CALL || kind == INSTRUCTION_RETURN)) {
            plan_transfer(summer, leg.block, kind);
            first = summer->items.count;
        }
    }
    pthread_mutex_unlock(&classifier->lock);
    vector_last(&summer->items)->is_last = true;
    summer->itineraries[id] = itinerary;
}

/* Counts a block `times` times by itself, and `arrivals` arrivals at it. */
static const struct block_class *add_block(struct summer *summer, block_id block, uint64_t times,
                                           uint64_t arrivals)
{
    struct classifier *classifier = &summer->summing->classifier;
    struct map_entry *entry = map_at(&summer->lone_blocks, block);
    if (!entry->value) {
        entry->value = summer->items.count;
        pthread_mutex_lock(&classifier->lock);
        plan_block(summer, summer->items.count, classifier_block(classifier, block), false);
        pthread_mutex_unlock(&classifier->lock);
        vector_last(&summer->items)->is_last = true;
    }
    const struct block_class *class = &classifier->blocks[block];
    uint64_t calls = arrival_enters(summer->arrival, class->begins) ? arrivals : 0;
    for (struct item *item = &summer->items.items[entry->value]; times || calls; item++) {
        summer->summing->methods->add(summer, item, times, calls);
        calls = 0;
        times = item->is_last ? 0 : times;
    }
    return class;
}

static uint32_t caller_of_frame(struct summer *summer, uint32_t frame)
{
    struct summing *summing = summer->summing;
    struct map_entry *entry = map_at(&summer->callers, frame);
    if (!entry->value) {
        pthread_mutex_lock(&summing->classifier.lock);
        entry->value =
            summing->methods->caller_of(summer, classifier_frame(&summing->classifier, frame));
        pthread_mutex_unlock(&summing->classifier.lock);
    }
    return (uint32_t)entry->value;
}

static void pop_to(struct summer *summer, uint32_t depth)
{
    for (; summer->depth > depth; summer->depth--)
        summer->summing->methods->pop(summer);
}

/* Brings the sum's own stack into line with the frames. */
static void catch_up(struct summer *summer)
{
    const struct summer_methods *methods = summer->summing->methods;
    struct stacks *stacks = &summer->stacks;
    pop_to(summer, stacks->kept);
    if (!summer->depth)
        methods->begin(summer);
    for (; summer->depth < stacks->frames.count; summer->depth++)
        methods->push(summer, caller_of_frame(summer, stacks->frames.items[summer->depth]));
    stacks->kept = summer->depth;
}

/* For routes with edits, and those that are not chosen but still move the stack. */
static void walk_routes(struct summer *summer, const struct decoder *decoder, bool chosen)
{
    const struct trace_tables *tables = &decoder->catalogue->recording->trace;
    size_t edit = 0;
    for (uint32_t r = 0; r < decoder->route_count; r++) {
        const struct trace_route *route = &tables->routes.items[decoder->routes[r]];
        for (uint32_t i = 0; i < route->leg_count; i++) {
            struct trace_leg leg = trace_route_leg(tables->legs.items, route, i);
            uint8_t kind = decoder->catalogue->kinds[leg.block];
            if (chosen) {
                catch_up(summer);
                summer->arrival = departure_of(leg, kind, add_block(summer, leg.block, 1, 1));
            }
            if (edit < decoder->edits.count && decoder->edits.items[edit].when == i + 1)
                stacks_edit(&summer->stacks, &decoder->edits.items[edit++]);
            else
                stacks_follow(&summer->stacks, leg, kind);
        }
    }
    if (!chosen)
        summer->arrival =
            summer_itinerary(summer, decoder->routes[decoder->route_count - 1])->departure;
}

static void set_time(struct summer *summer, uint64_t time)
{
    const struct summing *summing = summer->summing;
    uint64_t start = summing->classifier.recording->info.start_time;
    uint64_t slice = summing->slice_size && time > start ? (time - start) / summing->slice_size : 0;
    if (MIN(slice, UINT32_MAX) != summer->slice)
        summer->stacks.kept = 0;
    summer->slice = (uint32_t)MIN(slice, UINT32_MAX);
}

static void take_routes(struct summer *summer, const struct decoder *decoder, bool chosen)
{
    struct stacks *stacks = &summer->stacks;
    if (!chosen || decoder->edits.count || stacks->frames.count > STACK_DEPTH_LIMIT) {
        walk_routes(summer, decoder, chosen);
        return;
    }
    catch_up(summer);
    summer->summing->methods->run(summer, decoder->routes, decoder->route_count);
    stacks->kept = summer->depth = (uint32_t)stacks->frames.count;
}

static void play_chunk(void *context, unsigned member, struct decoder *decoder,
                       const struct listed_chunk *chunk)
{
    struct summing *summing = context;
    struct summer *summer = summing->summers[member];
    summer->thread = chunk->head.thread;
    summer->arrival = ARRIVAL_NONE;
    stacks_forget_others(&summer->stacks);
    set_time(summer, decoder->time);
    for (enum decoded_kind kind; (kind = decoder_next(decoder)) != DECODED_END;) {
        bool chosen = trace_choice_accepts_time(&summing->choice, decoder->time);
        if (kind == DECODED_ROUTES) {
            take_routes(summer, decoder, chosen);
        } else if (kind == DECODED_EDIT) {
            stacks_edit(&summer->stacks, &decoder->edit);
        } else if (kind == DECODED_TIME) {
            set_time(summer, decoder->time);
        } else if (kind == DECODED_ENTRY && decoder->entry != ENTRY_KERNEL) {
            summer->arrival =
                trace_entry_may_begin_function(decoder->entry) ? ARRIVAL_ENTRY : ARRIVAL_NONE;
        } else if (kind == DECODED_STOP) {
            /* The call counts here, since whoever goes on from the stop cannot know of it. */
            if (chosen && decoder->stop && (!chunk->is_last || cursor_remaining(&decoder->log))) {
                catch_up(summer);
                add_block(summer, decoder->stop, 0, 1);
            }
            summer->arrival = ARRIVAL_NONE;
        }
    }
    pop_to(summer, summer->stacks.kept = 0);
}

static void add_tally(struct summer *summer, const struct trace_tally *tally)
{
    const struct trace_tables *tables = &summer->summing->classifier.recording->trace;
    const struct trace_route *route = &tables->routes.items[tally->route];
    if (tally->route && !route->leg_count)
        return;
    const struct itinerary *itinerary =
        tally->route ? summer_itinerary(summer, tally->route) : NULL;
    for (size_t i = itinerary && !tally->target ? itinerary->first_item : 0; i;) {
        summer->summing->methods->add(summer, &summer->items.items[i], tally->count, 0);
        i = summer->items.items[i].is_last ? 0 : i + 1;
    }
    summer->arrival = itinerary ? itinerary->departure : ARRIVAL_ENTRY;
    block_id next = trace_fork_block(tables, tally->target ? tally->target : route->next);
    if (next && summer->arrival != ARRIVAL_NONE)
        add_block(summer, next, 0, tally->count);
}

struct error *summing_run(struct summing *summing, struct progress *progress)
{
    const struct recording *recording = summing->classifier.recording;
    if (!(recording->info.flags & RECORDING_COUNTS_ONLY))
        return crew_run(recording, &summing->choice, progress, play_chunk, summing);
    TRY(trace_choice_check_for_counts(&summing->choice));
    struct summer *summer = summing->summers[0];
    bool chosen = false;
    vector_for_each(tally, &recording->trace.tallies) {
        if (tally->thread != summer->thread) {
            summer->thread = tally->thread;
            chosen = trace_choice_accepts_thread(&summing->choice, recording, tally->thread);
            summing->methods->begin(summer);
        }
        if (chosen)
            add_tally(summer, tally);
    }
    return NULL;
}
