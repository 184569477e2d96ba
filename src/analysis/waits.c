#include "analysis/waits.h"

#include "analysis/blame.h"
#include "analysis/profile.h"
#include "analysis/thread_pools.h"
#include "base/memory.h"
#include "base/text.h"

/* A thread's waits count in full if it runs, or wants to, for this share of its time. */
#define WORKING_SHARE 0.05
/* A wait that counts for less than this share of its time is idle. */
#define IDLE_BELOW 0.2

enum {
    BY_CAUSE_LIST,
    BY_STACK_LIST,
    LIST_COUNT
};

/* Waits while they are being summed. The maps give a place in a vector, plus one. */
struct wait_tally {
    wait_vector *waits;
    struct map rows;             /* by a hash of cause, call and stack */
    struct map threads, holders; /* by (wait, id) */
    struct map parties;          /* by a hash of the wait and the party */
    u32_vector wait_of_sample;   /* 0 for a row that was not chosen */
};

struct activity {
    uint64_t active, all; /* samples */
};

struct analysis {
    struct recording *recording;
    const struct filter *filter;
    enum kernel_frames kernel_frames;
    struct waits *waits;
    struct wait_tally tallies[LIST_COUNT];
    struct stack_marker marker;
    struct map like_stacks, stacks_by_frames; /* a stack, or a hash of frames -> the first such */
    struct map places;                        /* a stack -> its struct wait_place */
    struct map chains; /* a hash of the steps -> a place in waits->chains, plus one */
    VECTOR(struct activity) activities; /* of each thread */
    u32_vector pool_names;              /* likewise */
};

static void analysis_deinit(struct analysis *analysis)
{
    for (struct wait_tally *tally = analysis->tallies; tally < analysis->tallies + LIST_COUNT;
         tally++) {
        map_deinit(&tally->rows);
        map_deinit(&tally->threads);
        map_deinit(&tally->holders);
        map_deinit(&tally->parties);
        vector_deinit(&tally->wait_of_sample);
    }
    stack_marker_deinit(&analysis->marker);
    map_deinit(&analysis->like_stacks);
    map_deinit(&analysis->stacks_by_frames);
    map_for_each(entry, &analysis->places)
        free(entry->pointer);
    map_deinit(&analysis->places);
    map_deinit(&analysis->chains);
    vector_deinit(&analysis->activities);
    vector_deinit(&analysis->pool_names);
}

stack_id waits_user_stack(const struct recording *recording, stack_id stack)
{
    for (; stack; stack = recording->stacks.items[stack].caller) {
        const struct location *location =
            &recording->locations.items[recording->stacks.items[stack].location];
        if (recording->modules.items[location->module].kind != MODULE_KERNEL)
            break;
    }
    return stack;
}

/* The stack as it is shown. Stacks that differ only in addresses within a line become one. */
static stack_id shown_stack(struct analysis *analysis, struct sample sample)
{
    struct recording *recording = analysis->recording;
    stack_id user = waits_user_stack(recording, sample.stack);
    if (analysis->kernel_frames == KERNEL_FRAMES_NONE && user)
        sample.stack = user;
    else if (analysis->kernel_frames != KERNEL_FRAMES_ALL && user != sample.stack)
        sample.stack =
            recording_intern_stack(recording, user, recording->stacks.items[sample.stack].location);
    stack_id stack = stack_marker_apply(&analysis->marker, recording, &sample);
    struct map_entry *like = map_at(&analysis->like_stacks, stack);
    if (!like->value) {
        AUTO(vector_deinit) u32_vector frames = {0};
        uint64_t hash = 0;
        wait_frames_list(recording, stack, analysis->filter->no_inline, &frames);
        vector_for_each(frame, &frames)
            hash = hash_pair(hash, *frame);
        struct map_entry *first = map_at(&analysis->stacks_by_frames, hash);
        like->value = first->value = first->value ?: stack;
    }
    return (stack_id)like->value;
}

static void add_share(struct map *places, uint32_t wait, wait_share_vector *shares,
                      struct wait_share share)
{
    struct map_entry *place = map_at(places, map_key(wait, share.id));
    if (!place->value) {
        vector_push(shares, (struct wait_share){.id = share.id});
        place->value = shares->count;
    }
    shares->items[place->value - 1].count += share.count;
    shares->items[place->value - 1].weight += share.weight;
}

static uint32_t tally_add(struct wait_tally *tally, struct wait key, const struct sample *sample)
{
    struct map_entry *place =
        map_at(&tally->rows, hash_pair(map_key(key.cause, key.system_call), key.stack));
    if (!place->value) {
        vector_push(tally->waits, key);
        place->value = tally->waits->count;
    }
    uint32_t row = (uint32_t)place->value;
    struct wait *wait = &tally->waits->items[row - 1];
    wait->count += sample->count;
    wait->weight += sample->weight;
    add_share(&tally->threads, row, &wait->threads,
              (struct wait_share){sample->thread, sample->count, sample->weight});
    if (sample->holder)
        add_share(&tally->holders, row, &wait->holders,
                  (struct wait_share){sample->holder, sample->count, sample->weight});
    return row;
}

static void sum_waits(struct analysis *analysis, struct selection *selection)
{
    struct recording *recording = analysis->recording;
    struct waits *waits = analysis->waits;
    for (size_t row = 0; row < recording->samples.count; row++) {
        struct sample sample = recording->samples.items[row];
        struct activity *activity = &analysis->activities.items[sample.thread];
        activity->all += sample.count;
        activity->active += sample.state == STATE_BLOCKED ? 0 : sample.count;
        struct sample chosen = selection_choose(selection, &analysis->marker, &sample);
        waits->all_count += chosen.count;
        waits->all_weight += chosen.weight;
        if (!chosen.count || sample.state != STATE_BLOCKED)
            continue;
        waits->count += chosen.count;
        waits->weight += chosen.weight;
        struct wait keys[LIST_COUNT] = {
            {sample.cause}, {sample.cause, sample.system_call, shown_stack(analysis, sample)}};
        for (size_t list = 0; list < LIST_COUNT; list++)
            analysis->tallies[list].wait_of_sample.items[row] =
                tally_add(&analysis->tallies[list], keys[list], &chosen);
    }
}

/* No thread waits for these because it has nothing to do. */
static bool is_obstacle(const char *cause)
{
    static const char *const prefixes[] = {"mutex",      "read-write lock", "lock on ", "file ",
                                           "page fault", "address space",   "the GIL"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(cause, prefixes[i]))
            return true;
    return false;
}

/* From 0 for an idle thread to 1. */
static double importance_of(const struct analysis *analysis, const struct sample *wait)
{
    const struct activity *activity = &analysis->activities.items[wait->thread];
    if (is_obstacle(recording_string(analysis->recording, wait->cause)))
        return 1;
    return MIN((double)activity->active / (double)activity->all / WORKING_SHARE, 1);
}

/* NULL for a row that was not chosen. */
static struct wait *wait_of(const struct analysis *analysis, const struct wait_tally *tally,
                            const struct sample *row)
{
    uint32_t place = tally->wait_of_sample.items[row - analysis->recording->samples.items];
    return place ? &tally->waits->items[place - 1] : NULL;
}

static void add_party(struct wait_tally *tally, wait_party_vector *parties, struct wait_party party)
{
    uint64_t hash = hash_pair(hash_pair((uintptr_t)parties, map_key(party.name, party.stack)),
                              map_key(party.cause, party.state));
    struct map_entry *place = map_at(&tally->parties, hash);
    if (place->value) {
        parties->items[place->value - 1].weight += party.weight;
    } else {
        vector_push(parties, party);
        place->value = parties->count;
    }
}

static void add_blame(struct analysis *analysis, struct wait_tally *tally,
                      const struct blame_chain *chain, uint64_t weight, double working)
{
    const struct blame_link *first = chain->links;
    const struct sample unobserved = {
        .thread = first->wait->held_by, .state = STATE_RUNNING, .end = STACK_NOT_OBSERVED};
    const struct sample *holder = first->ran_unobserved ? &unobserved : first->next;
    const struct wakeup *wakeup = first->wakeup;
    struct wait *wait = wait_of(analysis, tally, first->wait), *last = NULL;
    for (size_t link = chain->length; !last;)
        last = wait_of(analysis, tally, chain->links[--link].wait);
    wait->working += working;
    last->blamed += weight;
    last->working_blamed += working;
    if (holder && first->wait->held_by)
        add_party(tally, &wait->holder_stacks,
                  (struct wait_party){first->wait->holder, holder->thread,
                                      shown_stack(analysis, *holder), holder->cause, holder->state,
                                      weight, analysis->pool_names.items[holder->thread]});
    if (!wakeup)
        return;
    struct sample waker = {.stack = wakeup->stack, .end = wakeup->end};
    add_party(tally, &wait->wakers,
              (struct wait_party){wakeup->name, wakeup->waker,
                                  waker.stack ? shown_stack(analysis, waker) : 0, .weight = weight,
                                  .pool_name = wakeup->waker
                                                   ? analysis->pool_names.items[wakeup->waker]
                                                   : wakeup->name});
}

static struct wait_step step_of(struct analysis *analysis, const struct blame_link *link)
{
    const string_id *names = analysis->pool_names.items;
    const struct sample *wait = link->wait;
    struct map_entry *place = map_at(&analysis->places, wait->stack);
    if (!place->pointer) {
        struct wait_place found =
            wait_frames_place(analysis->recording, wait->stack, analysis->filter->no_inline);
        place->pointer = memory_copy(&found, sizeof(found));
    }
    thread_id next = wait->held_by ?: link->wakeup ? link->wakeup->waker : 0;
    string_id ended_by = next ? names[next] : link->wakeup ? link->wakeup->name : 0;
    return (struct wait_step){names[wait->thread], wait->cause,
                              *(struct wait_place *)place->pointer, ended_by, wait->held_by != 0};
}

static void add_chain(struct analysis *analysis, const struct blame_chain *chain, uint64_t weight,
                      double working)
{
    struct wait_step steps[BLAME_MOST_LINKS];
    for (size_t i = 0; i < chain->length; i++)
        steps[i] = step_of(analysis, &chain->links[i]);
    struct map_entry *place =
        map_at(&analysis->chains, hash_bytes(steps, chain->length * sizeof(*steps)));
    if (!place->value) {
        struct wait_chain *added = vector_push(&analysis->waits->chains, (struct wait_chain){0});
        for (size_t i = 0; i < chain->length; i++)
            vector_push(&added->steps, steps[i]);
        place->value = analysis->waits->chains.count;
    }
    analysis->waits->chains.items[place->value - 1].weight += weight;
    analysis->waits->chains.items[place->value - 1].working += working;
}

/* Where --time cuts into a row, the time of the first of its samples that is chosen. */
static uint64_t first_chosen(const struct analysis *analysis, const struct sample *row)
{
    uint64_t from = analysis->recording->info.start_time + analysis->filter->from;
    uint64_t period = sample_weight_of(row, 1);
    if (!analysis->filter->has_time || from <= row->time || !period)
        return row->time;
    return row->time + roundup(from - row->time, period);
}

static void follow_chains(struct analysis *analysis, struct selection *selection)
{
    AUTO(blame_index_deinit) struct blame_index index;
    blame_index_init(&index, analysis->recording);
    vector_for_each(row, &analysis->recording->samples) {
        if (!wait_of(analysis, analysis->tallies, row))
            continue;
        double importance = importance_of(analysis, row);
        uint64_t time = first_chosen(analysis, row);
        uint64_t end = time + selection_choose(selection, &analysis->marker, row).weight;
        for (struct blame_chain chain; time < end; time = chain.until) {
            blame_follow(&index, row, time, &chain);
            uint64_t weight = MIN(chain.until, end) - time;
            double working = importance * (double)weight;
            for (size_t list = 0; list < LIST_COUNT; list++)
                add_blame(analysis, &analysis->tallies[list], &chain, weight, working);
            if (chain.length > 1)
                add_chain(analysis, &chain, weight, working);
        }
    }
}

bool wait_is_idle(const struct wait *wait)
{
    return MAX(wait->working, wait->working_blamed) < IDLE_BELOW * (double)wait->weight;
}

bool wait_chain_is_idle(const struct wait_chain *chain)
{
    return chain->working < IDLE_BELOW * (double)chain->weight;
}

static int compare_shares(const void *first, const void *second)
{
    const struct wait_share *a = first, *b = second;
    return COMPARE(b->count, a->count) ?: COMPARE(a->id, b->id);
}

static int compare_parties(const void *first, const void *second)
{
    const struct wait_party *a = first, *b = second;
    return COMPARE(b->weight, a->weight)
               ?: COMPARE(map_key(a->name, a->stack), map_key(b->name, b->stack));
}

static int compare_waits(const void *first, const void *second)
{
    const struct wait *a = first, *b = second;
    return COMPARE(wait_is_idle(a), wait_is_idle(b))
               ?: COMPARE(!a->cause, !b->cause)
               ?: COMPARE(b->working_blamed, a->working_blamed)
               ?: COMPARE(b->working, a->working)
               ?: COMPARE(b->blamed, a->blamed)
               ?: COMPARE(b->count, a->count)
               ?: COMPARE(map_key(a->cause, a->stack), map_key(b->cause, b->stack));
}

static int compare_chains(const void *first, const void *second)
{
    const struct wait_chain *a = first, *b = second;
    return COMPARE(wait_chain_is_idle(a), wait_chain_is_idle(b))
               ?: COMPARE(b->weight, a->weight) ?: COMPARE(b->steps.count, a->steps.count);
}

static void sort_waits(wait_vector *waits)
{
    vector_sort(waits, compare_waits);
    vector_for_each(wait, waits) {
        vector_sort(&wait->threads, compare_shares);
        vector_sort(&wait->holders, compare_shares);
        vector_sort(&wait->holder_stacks, compare_parties);
        vector_sort(&wait->wakers, compare_parties);
    }
}

void waits_compute(struct recording *recording, const struct filter *filter,
                   enum kernel_frames kernel_frames, struct waits *waits)
{
    AUTO(selection_deinit) struct selection selection;
    AUTO(analysis_deinit)
    struct analysis analysis = {
        recording, filter, kernel_frames, waits, {{&waits->by_cause}, {&waits->by_stack}}};
    selection_init(&selection, recording, filter);
    *waits = (struct waits){0};
    vector_resize(&analysis.activities, recording->threads.count);
    for (size_t list = 0; list < LIST_COUNT; list++)
        vector_resize(&analysis.tallies[list].wait_of_sample, recording->samples.count);
    thread_pools_name(recording, &analysis.pool_names);
    sum_waits(&analysis, &selection);
    follow_chains(&analysis, &selection);
    sort_waits(&waits->by_cause);
    sort_waits(&waits->by_stack);
    vector_sort(&waits->chains, compare_chains);
}

static void wait_vector_deinit(wait_vector *waits)
{
    vector_for_each(wait, waits) {
        vector_deinit(&wait->threads);
        vector_deinit(&wait->holders);
        vector_deinit(&wait->holder_stacks);
        vector_deinit(&wait->wakers);
    }
    vector_deinit(waits);
}

void waits_deinit(struct waits *waits)
{
    wait_vector_deinit(&waits->by_cause);
    wait_vector_deinit(&waits->by_stack);
    vector_for_each(chain, &waits->chains)
        vector_deinit(&chain->steps);
    vector_deinit(&waits->chains);
}
