#include "analysis/trace/accumulator.h"

enum {
    FOLDED_DEPTH_LIMIT = 16,
    MERGE_DISTANCE = 16,  /* how far back an item with the same value is looked for */
    ITEM_LIMIT = 4 << 20, /* then they are all forgotten, and worked out again as needed */
};

void accumulator_init(struct accumulator *accumulator, struct accumulation *accumulation)
{
    const struct recording *recording = accumulation->classifier.recording;
    *accumulator = (struct accumulator){.accumulation = accumulation};
    accumulator->route_costs =
        large_table_allocate(recording->trace.routes.count, sizeof(struct route_cost));
    vector_resize(&accumulator->items, 1);
}

void accumulator_deinit(struct accumulator *accumulator)
{
    free(accumulator->route_costs);
    vector_deinit(&accumulator->items);
    stacks_deinit(&accumulator->stacks);
    map_deinit(&accumulator->lone_blocks);
    map_deinit(&accumulator->callers);
    vector_deinit(&accumulator->values);
    vector_deinit(&accumulator->route_lengths);
}

/* Items from `first` on are all under the same stack, and may be added to. */
static struct item *item_for(struct accumulator *accumulator, size_t first, uint32_t value)
{
    size_t count = accumulator->items.count;
    for (size_t i = count; i > first && count - i < MERGE_DISTANCE; i--)
        if (accumulator->items.items[i - 1].value == value)
            return &accumulator->items.items[i - 1];
    return vector_push(&accumulator->items, (struct item){.value = value});
}

static void prepare_stretch(struct accumulator *accumulator, size_t first, struct stretch stretch,
                            bool enters)
{
    u32_vector *values = &accumulator->values;
    values->count = accumulator->folded;
    accumulator->accumulation->methods->values_of(accumulator, stretch.location, values);
    for (size_t i = 0; i < values->count; i++) {
        bool repeats = false;
        for (size_t j = 0; j < i; j++)
            repeats |= values->items[j] == values->items[i];
        struct item *item = item_for(accumulator, first, values->items[i]);
        item->total += repeats ? 0 : stretch.count;
        item->self += i + 1 == values->count ? stretch.count : 0;
        item->calls += enters && i == accumulator->folded;
    }
}

static void prepare_block(struct accumulator *accumulator, size_t first,
                          const struct block_class *class, bool enters)
{
    const struct stretch *stretches = accumulator->accumulation->classifier.stretches.items;
    if (!class->stretch_count)
        prepare_stretch(accumulator, first, (struct stretch){class->start}, enters);
    for (uint32_t i = 0; i < class->stretch_count; i++)
        prepare_stretch(accumulator, first, stretches[class->first_stretch + i], enters && !i);
}

static uint32_t departure_of(struct trace_leg leg, uint8_t kind, const struct block_class *class)
{
    if (leg.taken && kind == INSTRUCTION_CALL)
        return ARRIVAL_CALL;
    return leg.taken && kind == INSTRUCTION_JUMP ? class->ends_in : ARRIVAL_NONE;
}

static void prepare_transfer(struct accumulator *accumulator, block_id block, uint8_t kind)
{
    struct accumulation *accumulation = accumulator->accumulation;
    uint32_t transfer = ITEM_RETURNS, caller = 0;
    if (kind == INSTRUCTION_CALL) {
        transfer = frame_of_call(block);
        caller = accumulation->methods->caller_of(
            accumulator, classifier_frame(&accumulation->classifier, transfer));
    }
    vector_last(&accumulator->items)->transfer = transfer;
    vector_last(&accumulator->items)->caller = caller;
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
static void fold_transfer(struct accumulator *accumulator, block_id block, uint8_t kind,
                          u32_vector *marks)
{
    if (kind == INSTRUCTION_RETURN) {
        accumulator->folded = marks->items[--marks->count];
        return;
    }
    vector_push(marks, (uint32_t)accumulator->folded);
    accumulator->values.count = accumulator->folded;
    accumulator->accumulation->methods->values_of(
        accumulator, classifier_frame(&accumulator->accumulation->classifier, frame_of_call(block)),
        &accumulator->values);
    accumulator->folded = accumulator->values.count;
}

void accumulator_prepare_route(struct accumulator *accumulator, route_id id)
{
    struct classifier *classifier = &accumulator->accumulation->classifier;
    const struct trace_tables *tables = &classifier->recording->trace;
    const struct trace_route *route = &tables->routes.items[id];
    if (accumulator->items.count > ITEM_LIMIT) {
        if (accumulator->accumulation->methods->forget)
            accumulator->accumulation->methods->forget(accumulator);
        memset(accumulator->route_costs, 0, tables->routes.count * sizeof(struct route_cost));
        map_clear(&accumulator->lone_blocks);
        accumulator->items.count = 1;
    }
    struct route_cost cost = {.first_item = (uint32_t)accumulator->items.count};
    size_t first = accumulator->items.count;
    bool paired[TRACE_ROUTE_LEG_LIMIT];
    memset(paired, 0, route->leg_count);
    if (accumulator->accumulation->methods->folds_calls)
        find_pairs(tables, route, paired);
    AUTO(vector_deinit) u32_vector marks = {0};
    pthread_mutex_lock(&classifier->lock);
    for (uint32_t i = 0; i < route->leg_count; i++) {
        struct trace_leg leg = trace_route_leg(tables->legs.items, route, i);
        uint8_t kind = tables->blocks.items[leg.block].last_kind;
        const struct block_class *class = classifier_block(classifier, leg.block);
        cost.begins = i ? cost.begins : class->begins;
        prepare_block(accumulator, first, class, arrival_enters(cost.departure, class->begins));
        cost.departure = departure_of(leg, kind, class);
        if (paired[i]) {
            fold_transfer(accumulator, leg.block, kind, &marks);
        } else if (leg.taken && (kind == INSTRUCTION_CALL || kind == INSTRUCTION_RETURN)) {
            prepare_transfer(accumulator, leg.block, kind);
            first = accumulator->items.count;
        }
    }
    pthread_mutex_unlock(&classifier->lock);
    vector_last(&accumulator->items)->is_last = true;
    accumulator->route_costs[id] = cost;
}

/* Counts a block `times` times by itself, and `arrivals` arrivals at it. */
static const struct block_class *add_block(struct accumulator *accumulator, block_id block,
                                           uint64_t times, uint64_t arrivals)
{
    struct classifier *classifier = &accumulator->accumulation->classifier;
    struct map_entry *entry = map_at(&accumulator->lone_blocks, block);
    if (!entry->value) {
        entry->value = accumulator->items.count;
        pthread_mutex_lock(&classifier->lock);
        prepare_block(accumulator, accumulator->items.count, classifier_block(classifier, block),
                      false);
        pthread_mutex_unlock(&classifier->lock);
        vector_last(&accumulator->items)->is_last = true;
    }
    const struct block_class *class = &classifier->blocks[block];
    uint64_t calls = arrival_enters(accumulator->arrival, class->begins) ? arrivals : 0;
    for (struct item *item = &accumulator->items.items[entry->value]; times || calls; item++) {
        accumulator->accumulation->methods->add(accumulator, item, times, calls);
        calls = 0;
        times = item->is_last ? 0 : times;
    }
    return class;
}

static uint32_t caller_of_frame(struct accumulator *accumulator, uint32_t frame)
{
    struct accumulation *accumulation = accumulator->accumulation;
    struct map_entry *entry = map_at(&accumulator->callers, frame);
    if (!entry->value) {
        pthread_mutex_lock(&accumulation->classifier.lock);
        entry->value = accumulation->methods->caller_of(
            accumulator, classifier_frame(&accumulation->classifier, frame));
        pthread_mutex_unlock(&accumulation->classifier.lock);
    }
    return (uint32_t)entry->value;
}

static void pop_to(struct accumulator *accumulator, uint32_t depth)
{
    for (; accumulator->depth > depth; accumulator->depth--)
        accumulator->accumulation->methods->pop(accumulator);
}

/* Brings the sum's own stack into line with the frames. */
static void catch_up(struct accumulator *accumulator)
{
    const struct accumulator_methods *methods = accumulator->accumulation->methods;
    struct stacks *stacks = &accumulator->stacks;
    pop_to(accumulator, stacks->kept);
    if (!accumulator->depth)
        methods->begin(accumulator);
    for (; accumulator->depth < stacks->frames.count; accumulator->depth++)
        methods->push(accumulator,
                      caller_of_frame(accumulator, stacks->frames.items[accumulator->depth]));
    stacks->kept = accumulator->depth;
}

static bool is_in_call(const struct accumulator *accumulator, uint64_t count)
{
    return trace_choice_accepts_instructions(&accumulator->accumulation->choice,
                                             accumulator->thread, accumulator->instruction, count);
}

/* For a route with edits, or one that --call cuts through. */
static void walk_route(struct accumulator *accumulator, const struct decoder *decoder, route_id id,
                       bool chosen)
{
    const struct recording *recording = decoder->catalogue->recording;
    const struct trace_route *route = &recording->trace.routes.items[id];
    bool has_calls = accumulator->accumulation->choice.filter->calls;
    for (uint32_t i = 0, edit = 0; i < route->leg_count; i++) {
        struct trace_leg leg = trace_route_leg(recording->trace.legs.items, route, i);
        uint8_t kind = decoder->catalogue->kinds[leg.block];
        uint32_t count = has_calls ? trace_block_code(recording, leg.block).count : 0;
        bool counts = chosen && is_in_call(accumulator, count);
        if (counts)
            catch_up(accumulator);
        accumulator->arrival =
            departure_of(leg, kind, add_block(accumulator, leg.block, counts, counts));
        accumulator->instruction += count;
        if (edit < decoder->edits.count && decoder->edits.items[edit].when == i + 1)
            stacks_edit(&accumulator->stacks, &decoder->edits.items[edit++]);
        else
            stacks_follow(&accumulator->stacks, leg, kind);
    }
}

/* Routes that are not chosen still move the stack. */
static void skip_routes(struct accumulator *accumulator, const struct decoder *decoder,
                        const route_id *routes, size_t count)
{
    const struct trace_tables *tables = &decoder->catalogue->recording->trace;
    for (size_t r = 0; r < count; r++) {
        const struct trace_route *route = &tables->routes.items[routes[r]];
        if (!decoder->known[routes[r]].facts.pops && !decoder->known[routes[r]].facts.pushes)
            continue;
        for (uint32_t i = 0; i < route->leg_count; i++) {
            struct trace_leg leg = trace_route_leg(tables->legs.items, route, i);
            stacks_follow(&accumulator->stacks, leg, decoder->catalogue->kinds[leg.block]);
        }
    }
    accumulator->arrival = accumulator_route_cost(accumulator, routes[count - 1])->departure;
}

static void set_time(struct accumulator *accumulator, uint64_t time)
{
    const struct accumulation *accumulation = accumulator->accumulation;
    uint64_t start = accumulation->classifier.recording->info.start_time;
    uint64_t slice =
        accumulation->slice_size && time > start ? (time - start) / accumulation->slice_size : 0;
    if (MIN(slice, UINT32_MAX) != accumulator->slice)
        accumulator->stacks.kept = 0;
    accumulator->slice = (uint32_t)MIN(slice, UINT32_MAX);
}

static uint32_t route_length(struct accumulator *accumulator, route_id id)
{
    const struct recording *recording = accumulator->accumulation->classifier.recording;
    const struct trace_route *route = &recording->trace.routes.items[id];
    if (!accumulator->route_lengths.count)
        vector_resize(&accumulator->route_lengths, recording->trace.routes.count);
    uint32_t *length = &accumulator->route_lengths.items[id];
    for (uint32_t i = *length ? route->leg_count : 0; i < route->leg_count; i++)
        *length +=
            trace_block_code(recording, recording->trace.legs.items[route->first_leg + i].block)
                .count;
    return *length;
}

/* Passes as many of the routes as --call takes or leaves alike, and clears `chosen` if it leaves
 * them. 0 if it cuts through the first. */
static size_t pass_alike(struct accumulator *accumulator, const route_id *routes, size_t count,
                         bool *chosen)
{
    const struct call_selection *calls = accumulator->accumulation->choice.filter->calls;
    if (!calls)
        return count;
    const struct path_range *next =
        call_selection_next(calls, accumulator->thread, accumulator->instruction);
    bool is_inside = next && next->first <= accumulator->instruction;
    uint64_t end = is_inside ? next->end : next ? next->first : UINT64_MAX;
    size_t alike = 0;
    while (alike < count &&
           accumulator->instruction + route_length(accumulator, routes[alike]) <= end)
        accumulator->instruction += route_length(accumulator, routes[alike++]);
    *chosen &= is_inside;
    return alike;
}

static void take_routes(struct accumulator *accumulator, const struct decoder *decoder, bool is_due)
{
    struct stacks *stacks = &accumulator->stacks;
    for (size_t done = 0, count; done < decoder->route_count; done += MAX(count, 1)) {
        const route_id *routes = decoder->routes + done;
        bool chosen = is_due;
        count = decoder->edits.count || stacks->frames.count > STACK_DEPTH_LIMIT
                    ? 0
                    : pass_alike(accumulator, routes, decoder->route_count - done, &chosen);
        if (!count) {
            walk_route(accumulator, decoder, *routes, is_due);
        } else if (!chosen) {
            skip_routes(accumulator, decoder, routes, count);
        } else {
            catch_up(accumulator);
            accumulator->accumulation->methods->run(accumulator, routes, count);
            stacks->kept = accumulator->depth = (uint32_t)stacks->frames.count;
        }
    }
}

static void play_chunk(void *context, unsigned worker, struct decoder *decoder,
                       const struct listed_chunk *chunk)
{
    struct accumulation *accumulation = context;
    struct accumulator *accumulator = accumulation->accumulators[worker];
    accumulator->thread = chunk->head.thread;
    accumulator->instruction = chunk->head.first_instruction;
    accumulator->arrival = ARRIVAL_NONE;
    stacks_forget_others(&accumulator->stacks);
    set_time(accumulator, decoder->time);
    for (enum decoded_kind kind; (kind = decoder_next(decoder)) != DECODED_END;) {
        bool chosen = trace_choice_accepts_time(&accumulation->choice, decoder->time);
        if (kind == DECODED_ROUTES) {
            take_routes(accumulator, decoder, chosen);
        } else if (kind == DECODED_EDIT) {
            stacks_edit(&accumulator->stacks, &decoder->edit);
        } else if (kind == DECODED_TIME) {
            set_time(accumulator, decoder->time);
        } else if (kind == DECODED_ENTRY && decoder->entry != ENTRY_KERNEL) {
            accumulator->arrival =
                trace_entry_may_begin_function(decoder->entry) ? ARRIVAL_ENTRY : ARRIVAL_NONE;
        } else if (kind == DECODED_STOP) {
            /* The call counts here, since whoever goes on from the stop cannot know of it. */
            if (chosen && decoder->stop && is_in_call(accumulator, 1) &&
                (!chunk->is_last || cursor_remaining(&decoder->log))) {
                catch_up(accumulator);
                add_block(accumulator, decoder->stop, 0, 1);
            }
            accumulator->arrival = ARRIVAL_NONE;
        }
    }
    pop_to(accumulator, accumulator->stacks.kept = 0);
}

static uint32_t arrival_of_total(struct accumulator *accumulator, uint32_t from)
{
    if (from < TOTAL_FROM_BLOCK)
        return from == TOTAL_FROM_ENTRY ? ARRIVAL_ENTRY : ARRIVAL_NONE;
    struct trace_leg leg = {from - TOTAL_FROM_BLOCK, true};
    const struct recording *recording = accumulator->accumulation->classifier.recording;
    return departure_of(leg, recording->trace.blocks.items[leg.block].last_kind,
                        add_block(accumulator, leg.block, 0, 0));
}

/* Counts many runs of a route that all began under the present frames, which stay as they are. */
static void add_route(struct accumulator *accumulator, route_id route, uint64_t times)
{
    const struct accumulator_methods *methods = accumulator->accumulation->methods;
    const struct route_cost *cost = accumulator_route_cost(accumulator, route);
    uint64_t calls = arrival_enters(accumulator->arrival, cost->begins) ? times : 0;
    for (struct item *item = &accumulator->items.items[cost->first_item];; item++, calls = 0) {
        methods->add(accumulator, item, times, calls);
        if (item->is_last)
            return;
        if (item->transfer > ITEM_RETURNS) {
            methods->push(accumulator, item->caller);
            accumulator->depth++;
        } else if (item->transfer && accumulator->depth) {
            pop_to(accumulator, accumulator->depth - 1);
            accumulator->stacks.kept = MIN(accumulator->stacks.kept, accumulator->depth);
        }
    }
}

static void add_total(struct accumulator *accumulator, const struct totals_record *total)
{
    accumulator->arrival = arrival_of_total(accumulator, total->from);
    catch_up(accumulator);
    bool ran = total->code == TOTAL_BLOCK || total->code == TOTAL_TAKEN_BLOCK;
    if (total->code == TOTAL_ROUTE)
        add_route(accumulator, (route_id)total->value, total->count);
    else
        add_block(accumulator, (block_id)total->value, ran ? total->count : 0, total->count);
}

static void add_totals(void *context, unsigned worker, struct totals_reader *reader,
                       const struct listed_chunk *last)
{
    struct accumulator *accumulator = ((struct accumulation *)context)->accumulators[worker];
    struct stacks *stacks = &accumulator->stacks;
    accumulator->thread = last->head.thread;
    for (struct totals_record record; totals_reader_next(reader, &record);) {
        if (record.code == TOTALS_TIME) {
            set_time(accumulator, record.value);
        } else if (record.code == TOTALS_ROOT) {
            stacks_pop(stacks, UINT32_MAX);
            stacks->cut = record.value;
        } else if (record.code == TOTALS_PUSH) {
            stacks_push(stacks, (uint32_t)record.value);
        } else if (record.code == TOTALS_POP) {
            stacks_pop(stacks, (uint32_t)record.value);
        } else if (record.code != TOTAL_LAST_STOP || !last->is_last) {
            add_total(accumulator, &record);
        }
    }
    pop_to(accumulator, stacks->kept = 0);
}

static void add_tally(struct accumulator *accumulator, const struct trace_tally *tally)
{
    const struct trace_tables *tables = &accumulator->accumulation->classifier.recording->trace;
    const struct trace_route *route = &tables->routes.items[tally->route];
    if (tally->route && !route->leg_count)
        return;
    const struct route_cost *cost =
        tally->route ? accumulator_route_cost(accumulator, tally->route) : NULL;
    for (size_t i = cost && !tally->target ? cost->first_item : 0; i;) {
        accumulator->accumulation->methods->add(accumulator, &accumulator->items.items[i],
                                                tally->count, 0);
        i = accumulator->items.items[i].is_last ? 0 : i + 1;
    }
    accumulator->arrival = cost ? cost->departure : ARRIVAL_ENTRY;
    block_id next = trace_fork_block(tables, tally->target ? tally->target : route->next);
    if (next && accumulator->arrival != ARRIVAL_NONE)
        add_block(accumulator, next, 0, tally->count);
}

struct error *accumulation_run(struct accumulation *accumulation, struct progress *progress)
{
    const struct recording *recording = accumulation->classifier.recording;
    struct replay_jobs jobs = {play_chunk, add_totals, accumulation, accumulation->slice_size};
    if (!(recording->info.flags & RECORDING_COUNTS_ONLY))
        return parallel_replay_run(recording, &accumulation->choice, progress, &jobs);
    TRY(trace_choice_check_for_counts(&accumulation->choice));
    struct accumulator *accumulator = accumulation->accumulators[0];
    bool chosen = false;
    vector_for_each(tally, &recording->trace.tallies) {
        if (tally->thread != accumulator->thread) {
            accumulator->thread = tally->thread;
            chosen = trace_choice_accepts_thread(&accumulation->choice, recording, tally->thread);
            accumulation->methods->begin(accumulator);
        }
        if (chosen)
            add_tally(accumulator, tally);
    }
    return NULL;
}
