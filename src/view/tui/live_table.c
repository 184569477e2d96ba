#include "view/tui/live_table.h"

#include "analysis/function_names.h"
#include "base/memory.h"
#include "recording/model/lookup.h"
#include <string.h>

/* Past this many rows, those with nothing recent and under a millionth of the whole are dropped. */
enum {
    ROWS_BEFORE_PRUNING = 50000,
    NEGLIGIBLE_PART = 1000000
};

static void row_deinit(struct live_row *row)
{
    free(row->name);
    free(row->detail);
}

void live_table_deinit(struct live_table *table)
{
    for (int key = 0; key < LIVE_KEY_COUNT; key++) {
        vector_for_each(row, &table->by_key[key].rows)
            row_deinit(row);
        vector_deinit(&table->by_key[key].rows);
        map_deinit(&table->by_key[key].places);
    }
    *table = (struct live_table){0};
}

/* `sign` is 1 or -1. */
static void add_sums(struct live_sums *sums, const struct live_sums *more, int sign)
{
    sums->self += (uint64_t)sign * more->self;
    sums->total += (uint64_t)sign * more->total;
    for (int state = 0; state < STATE_COUNT; state++)
        sums->by_state[state] += (uint64_t)sign * more->by_state[state];
}

static void add_to_row(struct live_row *row, size_t slot, const struct live_sums *more)
{
    add_sums(&row->updates[slot], more, 1);
    add_sums(&row->recent, more, 1);
    add_sums(&row->ever, more, 1);
}

static void empty_slot(struct live_row *row, size_t slot)
{
    add_sums(&row->recent, &row->updates[slot], -1);
    row->updates[slot] = (struct live_sums){0};
}

static struct map_entry *place_of(struct live_rows *rows, const char *name, const char *detail)
{
    return map_at(&rows->places,
                  hash_pair(hash_bytes(name, strlen(name)), hash_bytes(detail, strlen(detail))));
}

static struct live_row *find_row(struct live_rows *rows, const char *name, const char *detail)
{
    struct map_entry *place = place_of(rows, name, detail);
    if (!place->value) {
        vector_push(&rows->rows, (struct live_row){string_copy(name), string_copy(detail)});
        place->value = rows->rows.count;
    }
    return &rows->rows.items[place->value - 1];
}

static struct live_row *row_of(struct live_table *table, struct recording *recording,
                               enum live_key key, uint32_t id)
{
    struct live_rows *rows = &table->by_key[key];
    if (key == LIVE_FUNCTIONS)
        return find_row(rows, function_label(recording, id),
                        lookup_module_name(recording, recording->functions.items[id].module));
    if (key == LIVE_MODULES)
        return find_row(rows, id ? lookup_module_name(recording, id) : "[unknown]", "");
    AUTO_FREE char *tid = string_format("%u", recording->threads.items[id].tid);
    return find_row(rows, recording_string(recording, recording->threads.items[id].name), tid);
}

static void prune(struct live_rows *rows, uint64_t least)
{
    size_t kept = 0;
    map_clear(&rows->places);
    vector_for_each(row, &rows->rows) {
        if (!row->recent.total && row->ever.total <= least) {
            row_deinit(row);
            continue;
        }
        rows->rows.items[kept++] = *row;
        place_of(rows, row->name, row->detail)->value = kept;
    }
    rows->rows.count = kept;
}

struct error *live_table_update(struct live_table *table, struct recording *recording,
                                uint64_t duration)
{
    static const enum breakdown_key keys[LIVE_KEY_COUNT] = {BY_FUNCTION, BY_MODULE, BY_THREAD};
    AUTO(profile_deinit) struct profile profile = {0};
    TRY(profile_collect(recording, &(struct filter){0}, DETAIL_ADDRESSES, NULL, &profile));
    recording->samples.count = 0;

    size_t slot = table->updates++ % LIVE_HISTORY;
    table->recent_duration += duration - table->durations[slot];
    table->whole_duration += table->durations[slot] = duration;
    empty_slot(&table->all, slot);
    for (int key = 0; key < LIVE_KEY_COUNT; key++) {
        vector_for_each(row, &table->by_key[key].rows)
            empty_slot(row, slot);
        AUTO(breakdown_deinit) struct breakdown breakdown = {0};
        breakdown_of_profile(&profile, keys[key], &breakdown);
        vector_for_each(row, &breakdown.rows) {
            struct live_sums sums = {row->self, MAX(row->total, row->self)};
            memcpy(sums.by_state, row->by_state, sizeof(sums.by_state));
            add_to_row(row_of(table, recording, key, row->id), slot, &sums);
            if (key == LIVE_THREADS)
                add_to_row(&table->all, slot, &sums);
        }
        if (table->by_key[key].rows.count > ROWS_BEFORE_PRUNING)
            prune(&table->by_key[key], table->all.ever.self / NEGLIGIBLE_PART);
    }
    return NULL;
}
