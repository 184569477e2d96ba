#include "formats/amounts.h"

#include <math.h>
#include <string.h>

/* What is left of a decimal fraction after it has been through a double. */
#define RELATIVE_ERROR 1e-13L

static const struct {
    long double scale;
    const char *unit;
} fractions[] = {{1, "samples"}, {1e3L, "thousandths"}, {1e6L, "millionths"}, {1e9L, "billionths"}};

void amounts_deinit(struct amounts *amounts)
{
    vector_deinit(&amounts->kinds);
    vector_deinit(&amounts->items);
}

struct error *amounts_kind(struct amounts *amounts, const char *name, const char *unit,
                           uint16_t *kind)
{
    struct amount_kind wanted = {recording_intern_string(amounts->recording, name),
                                 recording_intern_string(amounts->recording, unit)};
    for (*kind = 0; *kind < amounts->kinds.count; ++*kind)
        if (amounts->kinds.items[*kind].name == wanted.name)
            return NULL;
    if (*kind == IMPORT_EVENT_LIMIT)
        return error_create("it has more than %d kinds of event", IMPORT_EVENT_LIMIT);
    vector_push(&amounts->kinds, wanted);
    return NULL;
}

void amounts_add(struct amounts *amounts, struct amount amount)
{
    if (amount.value < 0)
        amounts->kinds.items[amount.kind].has_negatives = true;
    else if (amount.value != 0)
        vector_push(&amounts->items, amount);
}

static bool is_whole(long double value)
{
    return fabsl(value - rintl(value)) <= value * RELATIVE_ERROR;
}

/* The coarsest of `fractions` in which every count is whole, else the finest that can add up. */
static size_t choose_fraction(const struct amounts *amounts, string_id counts)
{
    size_t index = 0;
    long double total = 0;
    vector_for_each(amount, &amounts->items) {
        if (amounts->kinds.items[amount->kind].unit != counts)
            continue;
        total += amount->value;
        while (index + 1 < COUNT_OF(fractions) && !is_whole(amount->value * fractions[index].scale))
            index++;
    }
    while (index && total * fractions[index].scale >= 0x1p62L)
        index--;
    return index;
}

static struct error *add_samples(const struct amounts *amounts, const u32_vector *events,
                                 string_id counts, long double scale)
{
    struct recording *recording = amounts->recording;
    string_id nanoseconds = recording_intern_string(recording, "nanoseconds");
    bool was_rounded = false;
    vector_for_each(amount, &amounts->items) {
        const struct amount_kind *kind = &amounts->kinds.items[amount->kind];
        if (kind->has_negatives)
            continue;
        long double value = amount->value * (kind->unit == counts ? scale : 1);
        was_rounded |= kind->unit != nanoseconds && !is_whole(value);
        uint64_t count = value < 0x1p63L ? (uint64_t)llrintl(value) : UINT64_MAX;
        TRY(import_sample(recording, amount->stack,
                          (struct sample){.time = amount->time,
                                          .count = count,
                                          .weight = count,
                                          .thread = amount->thread,
                                          .event = (uint16_t)events->items[amount->kind]}));
    }
    if (was_rounded)
        recording_add_note(recording, "some values were rounded");
    return NULL;
}

struct error *amounts_finish(struct amounts *amounts)
{
    struct recording *recording = amounts->recording;
    string_id counts = recording_intern_string(recording, fractions[0].unit);
    size_t fraction = choose_fraction(amounts, counts);
    if (fraction)
        recording_add_note(recording, "the file's counts have fractions, so they are shown in %s",
                           fractions[fraction].unit);
    AUTO(vector_deinit) u32_vector events = {0};
    vector_for_each(kind, &amounts->kinds) {
        const char *name = recording_string(recording, kind->name);
        vector_push(&events, (uint32_t)recording->events.count);
        if (kind->has_negatives)
            import_leave_out_negative(recording, name);
        else
            import_add_unit(recording, name,
                            kind->unit == counts ? fractions[fraction].unit
                                                 : recording_string(recording, kind->unit));
    }
    if (amounts->kinds.count && !recording->events.count)
        return import_refuse_difference();
    return add_samples(amounts, &events, counts, fractions[fraction].scale);
}
