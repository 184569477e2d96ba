/*
 * The sums of a trace as flat rows. A row's total is the instructions that ran while it was among
 * the callers, which its first push and last pop measure, and those of its own that ran while it
 * was not. So memory does not depend on how many stacks there are.
 */
#include "analysis/trace/summer.h"
#include "analysis/trace/trace_profile.h"

struct sums {
    uint64_t self, total, calls;
    uint64_t nesting; /* how often it is among the callers now */
};

struct flat_summer {
    struct summer summer;     /* first, so that the methods can find the rest */
    VECTOR(struct sums) rows; /* row 0 ends a chain */
    u32_vector ids;           /* of the rows, for the breakdown */
    struct map row_of_id, chain_of_location;
    u32_vector chains;  /* the rows of each caller */
    u32_vector callers; /* where each frame's chain starts */
    u32_vector frames;
    uint64_t clock, clock_at_begin; /* instructions so far */
    thread_id thread;
    struct map by_thread;
};

/* Where the rows of a location start in `chains`. */
static uint32_t caller_of(struct summer *summer, location_id location)
{
    struct flat_summer *flat = (struct flat_summer *)summer;
    const struct classifier *classifier = &summer->summing->classifier;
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

static void values_of(struct summer *summer, location_id location, u32_vector *values)
{
    const u32_vector *chains = &((struct flat_summer *)summer)->chains;
    for (uint32_t i = caller_of(summer, location); chains->items[i]; i++)
        vector_push(values, chains->items[i]);
}

static void add(struct summer *summer, struct item *item, uint64_t times, uint64_t more_calls)
{
    struct flat_summer *flat = (struct flat_summer *)summer;
    struct sums *row = &flat->rows.items[item->value];
    row->self += item->self * times;
    row->total += row->nesting ? 0 : item->total * times;
    row->calls += item->calls * times + more_calls;
    flat->clock += item->self * times;
}

static inline void enter_chain(struct flat_summer *flat, uint32_t caller, uint64_t clock)
{
    vector_push(&flat->callers, caller);
    const uint32_t *chain = &flat->chains.items[caller];
    do {
        struct sums *row = &flat->rows.items[*chain];
        row->total -= clock & -(uint64_t)(row->nesting++ == 0);
    } while (*++chain);
}

static inline void leave_chain(struct flat_summer *flat, uint64_t clock)
{
    const uint32_t *chain = &flat->chains.items[flat->callers.items[--flat->callers.count]];
    do {
        struct sums *row = &flat->rows.items[*chain];
        row->total += clock & -(uint64_t)(--row->nesting == 0);
    } while (*++chain);
}

static void push(struct summer *summer, uint32_t caller)
{
    struct flat_summer *flat = (struct flat_summer *)summer;
    enter_chain(flat, caller, flat->clock);
}

static void pop(struct summer *summer)
{
    struct flat_summer *flat = (struct flat_summer *)summer;
    leave_chain(flat, flat->clock);
}

static void begin(struct summer *summer)
{
    struct flat_summer *flat = (struct flat_summer *)summer;
    if (flat->clock != flat->clock_at_begin)
        map_at(&flat->by_thread, flat->thread)->value += flat->clock - flat->clock_at_begin;
    flat->clock_at_begin = flat->clock;
    flat->thread = summer->thread;
}

static void run(struct summer *summer, const route_id *routes, size_t count)
{
    struct flat_summer *flat = (struct flat_summer *)summer;
    u32_vector *frames = &summer->stacks.frames;
    uint32_t arrival = summer->arrival;
    uint64_t clock = flat->clock;
    for (size_t i = 0; i < count; i++) {
        const struct itinerary *itinerary = summer_itinerary(summer, routes[i]);
        const struct item *item = &summer->items.items[itinerary->first_item];
        uint64_t calls = arrival_enters(arrival, itinerary->begins);
        arrival = itinerary->departure;
        for (;; item++, calls = 0) {
            struct sums *row = &flat->rows.items[item->value];
            row->self += item->self;
            row->total += item->total & -(uint32_t)(row->nesting == 0);
            row->calls += item->calls + calls;
            clock += item->self;
            if (item->transfer > ITEM_RETURNS) {
                vector_push(frames, item->transfer);
                enter_chain(flat, item->caller, clock);
            } else if (item->transfer && frames->count) {
                frames->count--;
                leave_chain(flat, clock);
            }
            if (item->is_last)
                break;
        }
    }
    summer->arrival = arrival;
    flat->clock = clock;
}

static const struct summer_methods methods = {true, values_of, caller_of, run, add, push, pop, begin};

static void flat_init(struct flat_summer *flat, struct summing *summing)
{
    *flat = (struct flat_summer){0};
    summer_init(&flat->summer, summing);
    vector_resize(&flat->rows, 1);
    vector_resize(&flat->ids, 1);
    vector_resize(&flat->chains, 1);
}

static void flat_deinit(struct flat_summer *flat)
{
    summer_deinit(&flat->summer);
    vector_deinit(&flat->rows);
    vector_deinit(&flat->ids);
    map_deinit(&flat->row_of_id);
    map_deinit(&flat->chain_of_location);
    vector_deinit(&flat->chains);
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

static void merge(struct flat_summer *flat, struct map *rows, struct breakdown *breakdown)
{
    const struct recording *recording = flat->summer.summing->classifier.recording;
    begin(&flat->summer);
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
    struct summing summing = {.choice = trace_choice_of(recording, filter, 0), .methods = &methods};
    if (trace_choice_looks_at_stacks(&summing.choice))
        return break_down_stacks(recording, filter, key, progress, breakdown);
    bool has_stacks = !(recording->info.flags & RECORDING_COUNTS_ONLY);
    *breakdown = (struct breakdown){
        .key = key, .has_totals = has_stacks && !is_by_task(key), .has_calls = key == BY_FUNCTION};
    classifier_init(&summing.classifier, recording, is_by_task(key) ? BY_MODULE : key,
                    filter->no_inline);
    struct flat_summer flats[CREW_LIMIT];
    for (size_t i = 0; i < CREW_LIMIT; i++) {
        flat_init(&flats[i], &summing);
        summing.summers[i] = &flats[i].summer;
    }
    struct error *error = summing_run(&summing, progress);
    AUTO(map_deinit) struct map rows = {0};
    for (size_t i = 0; i < CREW_LIMIT; i++) {
        if (!error)
            merge(&flats[i], &rows, breakdown);
        flat_deinit(&flats[i]);
    }
    classifier_deinit(&summing.classifier);
    breakdown_sort(breakdown);
    return error;
}
