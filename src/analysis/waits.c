#include "analysis/waits.h"

#include "analysis/profile.h"

/* Waits while they are being summed. */
struct tally {
    wait_vector *waits;
    struct hash_index index;
    struct map threads, holders; /* (wait, id) -> place in that wait's vector, plus one */
};

static void tally_deinit(struct tally *tally)
{
    hash_index_deinit(&tally->index);
    map_deinit(&tally->threads);
    map_deinit(&tally->holders);
}

static uint32_t find_wait(struct tally *tally, const struct wait *key)
{
    uint64_t hash = hash_pair(map_key(key->cause, key->system_call), key->stack);
    struct hash_probe probe = hash_index_probe(&tally->index, hash);
    while (hash_probe_next(&probe)) {
        const struct wait *wait = &tally->waits->items[probe.row];
        if (wait->cause == key->cause && wait->system_call == key->system_call &&
            wait->stack == key->stack)
            return probe.row;
    }
    uint32_t row = (uint32_t)tally->waits->count;
    hash_index_add(&tally->index, hash, row);
    vector_push(tally->waits, *key);
    return row;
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

static void tally_add(struct tally *tally, struct wait key, const struct sample *sample)
{
    uint32_t row = find_wait(tally, &key);
    struct wait *wait = &tally->waits->items[row];
    wait->count += sample->count;
    wait->weight += sample->weight;
    add_share(&tally->threads, row, &wait->threads,
              (struct wait_share){sample->thread, sample->count, sample->weight});
    if (sample->holder)
        add_share(&tally->holders, row, &wait->holders,
                  (struct wait_share){sample->holder, sample->count, sample->weight});
}

static int compare_shares(const void *first, const void *second)
{
    const struct wait_share *a = first, *b = second;
    return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->id, b->id);
}

static int compare_waits(const void *first, const void *second)
{
    const struct wait *a = first, *b = second;
    if (a->count != b->count)
        return COMPARE(b->count, a->count);
    return COMPARE(map_key(a->cause, a->stack), map_key(b->cause, b->stack));
}

static void sort_waits(wait_vector *waits)
{
    vector_sort(waits, compare_waits);
    vector_for_each(wait, waits) {
        vector_sort(&wait->threads, compare_shares);
        vector_sort(&wait->holders, compare_shares);
    }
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

static stack_id with_innermost_kernel_frame(struct recording *recording, stack_id stack)
{
    stack_id user = waits_user_stack(recording, stack);
    if (user == stack)
        return stack;
    return recording_intern_stack(recording, user, recording->stacks.items[stack].location);
}

void waits_compute(struct recording *recording, const struct filter *filter,
                   bool whole_kernel_stacks, struct waits *waits)
{
    AUTO(selection_deinit) struct selection selection;
    AUTO(stack_marker_deinit) struct stack_marker marker = {0};
    AUTO(tally_deinit) struct tally by_cause = {&waits->by_cause}, by_stack = {&waits->by_stack};
    selection_init(&selection, recording, filter);
    *waits = (struct waits){0};

    vector_for_each(row, &recording->samples) {
        struct sample sample = *row;
        sample.count = selection_choose(&selection, &marker, row).count;
        if (!sample.count)
            continue;
        sample.weight = (uint64_t)((unsigned __int128)row->weight * sample.count / row->count);
        waits->all_count += sample.count;
        waits->all_weight += sample.weight;
        if (sample.state != STATE_BLOCKED)
            continue;
        waits->count += sample.count;
        waits->weight += sample.weight;
        if (!whole_kernel_stacks)
            sample.stack = with_innermost_kernel_frame(recording, sample.stack);
        stack_id stack = stack_marker_apply(&marker, recording, &sample);
        tally_add(&by_cause, (struct wait){.cause = sample.cause}, &sample);
        tally_add(&by_stack, (struct wait){sample.cause, sample.system_call, stack}, &sample);
    }
    sort_waits(&waits->by_cause);
    sort_waits(&waits->by_stack);
}

static void wait_vector_deinit(wait_vector *waits)
{
    vector_for_each(wait, waits) {
        vector_deinit(&wait->threads);
        vector_deinit(&wait->holders);
    }
    vector_deinit(waits);
}

void waits_deinit(struct waits *waits)
{
    wait_vector_deinit(&waits->by_cause);
    wait_vector_deinit(&waits->by_stack);
}
