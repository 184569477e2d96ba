#include "capture/wall/ledger.h"

#include "base/hash.h"
#include "unwind/stack_end.h"

enum {
    MOST_SIGHTINGS = 1024,
    /* By chance alone, a state can last this many periods between two sightings, though only one
     * time in 3,000. A longer gap means that it cannot be seen. */
    CHANCE_GAP = 8,
    /* The timer that sights running threads lags their running time by up to about this many. */
    TIMER_LAG = 2,
};

void ledger_deinit(struct ledger *ledger)
{
    for (size_t state = 0; state < STATE_COUNT; state++)
        vector_deinit(&ledger->accounts[state].sightings);
}

static uint64_t random_below(struct ledger *ledger, uint64_t limit)
{
    return hash_number(++ledger->seed) % limit;
}

static bool look_alike(const struct sample *a, const struct sample *b)
{
    return a->stack == b->stack && a->state == b->state && a->end == b->end &&
           a->flags == b->flags && a->cpu == b->cpu && a->system_call == b->system_call &&
           a->cause == b->cause && a->holder == b->holder && a->raw == b->raw;
}

static bool is_exact(const struct ledger *ledger, enum thread_state state)
{
    return state == STATE_RUNNING && ledger->kernel_hidden;
}

void ledger_add_sighting(struct ledger *ledger, const struct sample *sighting)
{
    struct account *account = &ledger->accounts[sighting->state];
    sample_vector *sightings = &account->sightings;
    if (!sighting->weight)
        return;
    account->latest = *sighting;
    uint64_t stretched = 2 * MAX(sighting->weight, ledger->period);
    if (is_exact(ledger, sighting->state))
        account->cover += sighting->weight;
    else
        account->cover =
            stretched + (sightings->count ? account->cover : CHANCE_GAP * ledger->period);

    if (sightings->count && look_alike(vector_last(sightings), sighting)) {
        vector_last(sightings)->weight += sighting->weight;
    } else if (sightings->count < MOST_SIGHTINGS) {
        vector_push(sightings, *sighting);
    } else { /* two become one, chosen by weight, which keeps each stack's expected share */
        struct sample *other = &sightings->items[random_below(ledger, sightings->count)];
        uint64_t weight = other->weight + sighting->weight;
        if (random_below(ledger, weight) < sighting->weight)
            *other = *sighting;
        other->weight = weight;
    }
}

uint64_t ledger_retract(struct ledger *ledger, const struct sample *sighting, uint64_t weight)
{
    sample_vector *sightings = &ledger->accounts[sighting->state].sightings;
    if (!sightings->count || !look_alike(vector_last(sightings), sighting))
        return 0;
    weight = MIN(weight, vector_last(sightings)->weight);
    if (!(vector_last(sightings)->weight -= weight))
        sightings->count--;
    return weight;
}

void ledger_forget_sightings(struct ledger *ledger)
{
    for (size_t state = 0; state < STATE_COUNT; state++) {
        ledger->accounts[state].sightings.count = 0;
        ledger->accounts[state].latest.weight = 0;
    }
}

static int compare_stacks(const void *a, const void *b)
{
    return COMPARE(((const struct sample *)a)->stack, ((const struct sample *)b)->stack);
}

/* Shares `count` samples among the sightings by weight, at even steps from a random offset. With
 * the sightings in order of stack, each stack gets its share to within one sample. */
static void share_out(struct ledger *ledger, const struct account *account, uint64_t count,
                      uint8_t flags, sample_vector *samples)
{
    const struct sample *sightings =
        account->sightings.count ? account->sightings.items : &account->latest;
    size_t sighting_count = MAX(account->sightings.count, 1);
    uint64_t total = 0, passed = 0, given = 0;
    for (size_t i = 0; i < sighting_count; i++)
        total += sightings[i].weight;
    if (!count || !total)
        return;
    uint64_t offset = random_below(ledger, total);
    for (size_t i = 0; i < sighting_count; i++) {
        passed += sightings[i].weight;
        uint64_t reached = (uint64_t)(((unsigned __int128)passed * count + offset) / total);
        if (reached > given) {
            struct sample *sample = vector_push(samples, sightings[i]);
            sample->count = reached - given;
            if (sample->end != STACK_NOT_OBSERVED)
                sample->flags |= flags;
        }
        given = reached;
    }
}

/* How many of the samples that no sighting covers must be written now. */
static uint64_t overdue(const struct ledger *ledger, enum thread_state state, uint64_t uncovered)
{
    if (is_exact(ledger, state))
        return uncovered > TIMER_LAG ? uncovered - TIMER_LAG : 0;
    return uncovered >= CHANCE_GAP || ledger->accounts[state].sightings.count ? uncovered : 0;
}

static void pay(struct ledger *ledger, enum thread_state state, uint64_t due, bool last,
                sample_vector *samples)
{
    struct account *account = &ledger->accounts[state];
    bool exact = is_exact(ledger, state);
    uint64_t covered = 0;
    if (account->latest.weight && (account->sightings.count || exact || last))
        covered = MIN(due, account->cover / ledger->period + (exact && last));
    uint64_t uncovered = last ? due - covered : overdue(ledger, state, due - covered);

    if (covered)
        vector_sort(&account->sightings, compare_stacks);
    share_out(ledger, account, covered, 0, samples);
    if (account->latest.weight && !exact)
        share_out(ledger, account, uncovered, SAMPLE_ESTIMATED, samples);
    else if (uncovered)
        vector_push(samples, (struct sample){.count = uncovered,
                                             .state = state,
                                             .end = STACK_NOT_OBSERVED,
                                             .flags = exact ? SAMPLE_IN_KERNEL : 0});
    account->written += covered + uncovered;
    if (covered) {
        account->sightings.count = 0;
        account->cover -= MIN(account->cover, covered * ledger->period);
        account->cover = MIN(account->cover, TIMER_LAG * ledger->period);
    }
}

/* For the last samples: a state, with the chance of the time that it has left over. */
static enum thread_state draw_state(struct ledger *ledger, const uint64_t spent[STATE_COUNT],
                                    const uint64_t due[STATE_COUNT])
{
    enum thread_state drawn = STATE_RUNNING;
    uint64_t total = 0;
    for (size_t state = 0; state < STATE_COUNT; state++) {
        uint64_t paid = (ledger->accounts[state].written + due[state]) * ledger->period;
        if (spent[state] > spent[drawn] && !total)
            drawn = state;
        if (spent[state] <= paid)
            continue;
        total += spent[state] - paid;
        if (random_below(ledger, total) < spent[state] - paid)
            drawn = state;
    }
    return drawn;
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(((const struct sample *)a)->time, ((const struct sample *)b)->time);
}

/* Puts the samples from `first` on end to end, in the order of their sightings. */
static void lay_out(const struct ledger *ledger, uint64_t time, sample_vector *samples,
                    size_t first)
{
    if (samples->count > first + 1)
        qsort(samples->items + first, samples->count - first, sizeof(struct sample), compare_times);
    size_t kept = first;
    for (size_t i = first; i < samples->count; i++) {
        struct sample sample = samples->items[i];
        sample.time = time;
        sample.weight = sample.count * ledger->period;
        time += sample.weight;
        if (kept > first && look_alike(&samples->items[kept - 1], &sample)) {
            samples->items[kept - 1].count += sample.count;
            samples->items[kept - 1].weight += sample.weight;
        } else {
            samples->items[kept++] = sample;
        }
    }
    samples->count = kept;
}

void ledger_settle(struct ledger *ledger, const uint64_t spent[STATE_COUNT], uint64_t now,
                   bool last, sample_vector *samples)
{
    uint64_t written = 0, due[STATE_COUNT];
    for (size_t state = 0; state < STATE_COUNT; state++)
        written += ledger->accounts[state].written;
    uint64_t lived = (MAX(now, ledger->start) - ledger->start + ledger->phase) / ledger->period;
    uint64_t budget = MAX(lived, written) - written;

    for (size_t state = 0; state < STATE_COUNT; state++) {
        uint64_t earned = spent[state] / ledger->period, paid = ledger->accounts[state].written;
        due[state] = MIN(MAX(earned, paid) - paid, budget);
        budget -= due[state];
    }
    for (; last && budget; budget--)
        due[draw_state(ledger, spent, due)]++;

    size_t first = samples->count;
    for (size_t state = 0; state < STATE_COUNT; state++)
        if (due[state])
            pay(ledger, state, due[state], last, samples);
    lay_out(ledger, ledger->start + written * ledger->period, samples, first);
}
