/*
 * The sums of a trace as flat rows. A row's total is the instructions that ran while it was among
 * the callers, which its first push and last pop measure, and those of its own that ran while it
 * was not. So memory does not depend on how many stacks there are.
 *
 * Which of a route's items count toward totals depends only on the set of rows among the callers,
 * and that is mostly the same as when the route last ran. So runs are merely counted, and are
 * shared out among the items when the set's hash differs.
 */
#include "analysis/trace/trace_breakdown.h"

#include "analysis/profile.h"
#include "analysis/trace/accumulator.h"

enum {
    LOOK_AHEAD = 6 /* routes */
};

struct sums {
    uint64_t self, total, calls;
    uint64_t nesting; /* how often it is among the callers now */
};

/* The items of a route up to a transfer or its end. */
struct breakdown_segment {
    uint64_t set_hash;      /* under which the items' `is_nested` hold */
    uint32_t runs, entries; /* not yet shared out; `entries` are calls of its first item */
    uint32_t first_item;
    uint32_t instructions : 31, is_last : 1;
    uint32_t transfer, caller;
};

struct flat_accumulator {
    struct accumulator accumulator; /* first, so that the methods can find the rest */
    VECTOR(struct sums) rows;       /* row 0 ends a chain */
    u32_vector ids;                 /* of the rows, for the breakdown */
    struct map row_of_id, chain_of_location;
    u32_vector chains;  /* the rows of each caller */
    u32_vector callers; /* where each frame's chain starts */
    u32_vector frames;
    VECTOR(struct breakdown_segment) segments;
    uint64_t set_hash;
    uint64_t clock, clock_at_begin; /* instructions so far */
    thread_id thread;
    struct map by_thread;
};

/* Where the rows of a location start in `chains`. */
static uint32_t caller_of(struct accumulator *accumulator, location_id location)
{
    struct flat_accumulator *flat = (struct flat_accumulator *)accumulator;
    const struct classifier *classifier = &accumulator->accumulation->classifier;
    struct map_entry *chain = map_at(&flat->chain_of_location, location);
    if (chain->value)
        return (uint32_t)chain->value;
    chain->value = flat->chains.count;
    flat->frames.count = 0;
    profile_append_frames(classifier->recording, location, classifier->no_inline, &flat->frames);
    vector_for_each(frame, &flat->frames) {
        uint32_t id = breakdown_id(classifier->recording, classifier->key, location, *frame);
        struct map_entry *row = map_at(&flat->row_of_id, id);
        if (!row->value) {
            row->value = flat->rows.count;
            vector_push(&flat->rows, (struct sums){0});
            vector_push(&flat->ids, id);
        }
        vector_push(&flat->chains, (uint32_t)row->value);
    }
    vector_push(&flat->chains, 0);
    return (uint32_t)chain->value;
}

static void values_of(struct accumulator *accumulator, location_id location, u32_vector *values)
{
    const u32_vector *chains = &((struct flat_accumulator *)accumulator)->chains;
    for (uint32_t i = caller_of(accumulator, location); chains->items[i]; i++)
        vector_push(values, chains->items[i]);
}

static void add(struct accumulator *accumulator, struct item *item, uint64_t times,
                uint64_t more_calls)
{
    struct flat_accumulator *flat = (struct flat_accumulator *)accumulator;
    struct sums *row = &flat->rows.items[item->value];
    row->self += item->self * times;
    row->total += row->nesting ? 0 : item->total * times;
    row->calls += item->calls * times + more_calls;
    flat->clock += item->self * times;
}

static inline void enter_chain(struct flat_accumulator *flat, uint32_t caller, uint64_t clock)
{
    vector_push(&flat->callers, caller);
    const uint32_t *chain = &flat->chains.items[caller];
    do {
        struct sums *row = &flat->rows.items[*chain];
        uint64_t if_first = -(uint64_t)(row->nesting++ == 0);
        row->total -= clock & if_first;
        flat->set_hash ^= hash_number(*chain) & if_first;
    } while (*++chain);
}

static inline void leave_chain(struct flat_accumulator *flat, uint64_t clock)
{
    const uint32_t *chain = &flat->chains.items[flat->callers.items[--flat->callers.count]];
    do {
        struct sums *row = &flat->rows.items[*chain];
        uint64_t if_last = -(uint64_t)(--row->nesting == 0);
        row->total += clock & if_last;
        flat->set_hash ^= hash_number(*chain) & if_last;
    } while (*++chain);
}

static void push(struct accumulator *accumulator, uint32_t caller)
{
    struct flat_accumulator *flat = (struct flat_accumulator *)accumulator;
    enter_chain(flat, caller, flat->clock);
}

static void pop(struct accumulator *accumulator)
{
    struct flat_accumulator *flat = (struct flat_accumulator *)accumulator;
    leave_chain(flat, flat->clock);
}

static void begin(struct accumulator *accumulator)
{
    struct flat_accumulator *flat = (struct flat_accumulator *)accumulator;
    if (flat->clock != flat->clock_at_begin)
        map_at(&flat->by_thread, flat->thread)->value += flat->clock - flat->clock_at_begin;
    flat->clock_at_begin = flat->clock;
    flat->thread = accumulator->thread;
}

/* Shares out a segment's runs, and readies it for the callers of this moment. */
static inline void settle(struct flat_accumulator *flat, struct breakdown_segment *segment)
{
    struct item *item = &flat->accumulator.items.items[segment->first_item];
    uint64_t runs = segment->runs;
    flat->rows.items[item->value].calls += segment->entries;
    for (;; item++) {
        struct sums *row = &flat->rows.items[item->value];
        row->self += item->self * runs;
        row->total += item->total * runs * !item->is_nested;
        row->calls += item->calls * runs;
        item->is_nested = row->nesting;
        if (item->transfer || item->is_last)
            break;
    }
    segment->runs = segment->entries = 0;
    segment->set_hash = flat->set_hash;
}

static void forget(struct accumulator *accumulator)
{
    struct flat_accumulator *flat = (struct flat_accumulator *)accumulator;
    for (size_t i = 1; i < flat->segments.count; i++)
        settle(flat, &flat->segments.items[i]);
    flat->segments.count = 1;
}

/* With no callers no item is nested, which is how new ones are. */
static void prepare_segments(struct flat_accumulator *flat, route_id route)
{
    uint32_t index = accumulator_route_cost(&flat->accumulator, route)->first_item;
    flat->accumulator.route_costs[route].first_segment = (uint32_t)flat->segments.count;
    for (struct breakdown_segment segment = {.first_item = index}; !segment.is_last; index++) {
        const struct item *item = &flat->accumulator.items.items[index];
        segment.instructions += item->self;
        if (!item->transfer && !item->is_last)
            continue;
        segment.transfer = item->transfer;
        segment.caller = item->caller;
        segment.is_last = item->is_last;
        vector_push(&flat->segments, segment);
        segment = (struct breakdown_segment){.first_item = index + 1, .is_last = item->is_last};
    }
}

static void run(struct accumulator *accumulator, const route_id *routes, size_t count)
{
    struct flat_accumulator *flat = (struct flat_accumulator *)accumulator;
    const struct route_cost *route_costs = accumulator->route_costs;
    u32_vector *frames = &accumulator->stacks.frames;
    uint32_t arrival = accumulator->arrival;
    uint64_t clock = flat->clock;
    for (size_t i = 0; i < count; i++) {
        if (i + (size_t)2 * LOOK_AHEAD < count) {
            __builtin_prefetch(&route_costs[routes[i + (size_t)2 * LOOK_AHEAD]]);
            __builtin_prefetch(
                &flat->segments.items[route_costs[routes[i + LOOK_AHEAD]].first_segment]);
        }
        const struct route_cost *cost = &route_costs[routes[i]];
        if (UNLIKELY(!cost->first_segment))
            prepare_segments(flat, routes[i]);
        struct breakdown_segment *segment = &flat->segments.items[cost->first_segment];
        segment->entries += arrival_enters(arrival, cost->begins);
        arrival = cost->departure;
        for (;; segment++) {
            if (segment->set_hash != flat->set_hash || UNLIKELY(segment->runs == INT32_MAX))
                settle(flat, segment);
            segment->runs++;
            clock += segment->instructions;
            if (segment->transfer > ITEM_RETURNS) {
                vector_push(frames, segment->transfer);
                enter_chain(flat, segment->caller, clock);
            } else if (segment->transfer && frames->count) {
                frames->count--;
                leave_chain(flat, clock);
            }
            if (segment->is_last)
                break;
        }
    }
    accumulator->arrival = arrival;
    flat->clock = clock;
}

static const struct accumulator_methods methods = {true, values_of, caller_of, run,   add,
                                                   push, pop,       begin,     forget};

static void flat_init(struct flat_accumulator *flat, struct accumulation *accumulation)
{
    *flat = (struct flat_accumulator){0};
    accumulator_init(&flat->accumulator, accumulation);
    vector_resize(&flat->rows, 1);
    vector_resize(&flat->ids, 1);
    vector_resize(&flat->chains, 1);
    vector_resize(&flat->segments, 1);
}

static void flat_deinit(struct flat_accumulator *flat)
{
    accumulator_deinit(&flat->accumulator);
    vector_deinit(&flat->rows);
    vector_deinit(&flat->ids);
    map_deinit(&flat->row_of_id);
    map_deinit(&flat->chain_of_location);
    vector_deinit(&flat->chains);
    vector_deinit(&flat->segments);
    vector_deinit(&flat->callers);
    vector_deinit(&flat->frames);
    map_deinit(&flat->by_thread);
}

static void add_to_breakdown(struct breakdown *breakdown, struct map *rows, uint32_t id,
                             struct sums sums)
{
    if (!sums.total && !sums.calls)
        return;
    struct map_entry *entry = map_at(rows, id);
    if (!entry->value) {
        vector_push(&breakdown->rows, (struct breakdown_row){.id = id});
        entry->value = breakdown->rows.count;
    }
    struct breakdown_row *row = &breakdown->rows.items[entry->value - 1];
    row->by_state[STATE_RUNNING] = row->self_weight = row->self += sums.self;
    row->total_weight = row->total += sums.total;
    row->calls += sums.calls;
    breakdown->weight = breakdown->count += sums.self;
}

static bool is_by_task(enum breakdown_key key)
{
    return key == BY_THREAD || key == BY_PROCESS;
}

static void merge(struct flat_accumulator *flat, struct map *rows, struct breakdown *breakdown)
{
    const struct recording *recording = flat->accumulator.accumulation->classifier.recording;
    forget(&flat->accumulator);
    begin(&flat->accumulator);
    for (size_t i = 1; i < flat->rows.count && !is_by_task(breakdown->key); i++)
        add_to_breakdown(breakdown, rows, flat->ids.items[i], flat->rows.items[i]);
    if (is_by_task(breakdown->key))
        map_for_each(entry, &flat->by_thread)
            add_to_breakdown(breakdown, rows,
                             breakdown->key == BY_THREAD
                                 ? (thread_id)entry->key
                                 : recording->threads.items[entry->key].process,
                             (struct sums){entry->value, entry->value});
}

/* Whether a stack is chosen can depend on all of it, so this needs them. */
static struct error *break_down_stacks(struct recording *recording, const struct filter *filter,
                                       enum breakdown_key key, struct progress *progress,
                                       struct breakdown *breakdown)
{
    AUTO(profile_deinit) struct profile profile = {0};
    bool needs_addresses = key == BY_LINE || key == BY_ADDRESS;
    TRY(profile_collect(recording, filter, needs_addresses ? DETAIL_ADDRESSES : DETAIL_FUNCTIONS,
                        progress, &profile));
    breakdown_of_profile(&profile, key, breakdown);
    return NULL;
}

struct error *trace_breakdown(struct recording *recording, const struct filter *filter,
                              enum breakdown_key key, struct progress *progress,
                              struct breakdown *breakdown)
{
    struct accumulation accumulation = {.choice = trace_choice_of(recording, filter, 0),
                                        .methods = &methods};
    if (trace_choice_looks_at_stacks(&accumulation.choice))
        return break_down_stacks(recording, filter, key, progress, breakdown);
    bool has_stacks = !(recording->info.flags & RECORDING_COUNTS_ONLY);
    *breakdown = (struct breakdown){
        .key = key, .has_totals = has_stacks && !is_by_task(key), .has_calls = key == BY_FUNCTION};
    classifier_init(&accumulation.classifier, recording, is_by_task(key) ? BY_MODULE : key,
                    filter->no_inline);
    struct flat_accumulator flats[REPLAY_WORKER_LIMIT];
    for (size_t i = 0; i < REPLAY_WORKER_LIMIT; i++) {
        flat_init(&flats[i], &accumulation);
        accumulation.accumulators[i] = &flats[i].accumulator;
    }
    struct error *error = accumulation_run(&accumulation, progress);
    AUTO(map_deinit) struct map rows = {0};
    for (size_t i = 0; i < REPLAY_WORKER_LIMIT; i++) {
        if (!error)
            merge(&flats[i], &rows, breakdown);
        flat_deinit(&flats[i]);
    }
    classifier_deinit(&accumulation.classifier);
    breakdown_sort(breakdown);
    return error;
}
