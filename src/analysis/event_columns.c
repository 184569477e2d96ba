#include "analysis/event_columns.h"

#include "base/memory.h"
#include "base/text.h"

static void list_events(const struct recording *recording, event_columns *columns)
{
    AUTO_FREE bool *has_samples = memory_allocate(recording->events.count + 1, sizeof(bool));
    vector_for_each(sample, &recording->samples)
        has_samples[sample->event] = true;
    for (size_t event = 0; event < recording->events.count; event++)
        if (has_samples[event])
            vector_push(columns, (struct event_column){(uint16_t)event});
}

struct error *event_columns_compute(struct recording *recording, const struct filter *filter,
                                    enum breakdown_key key, event_columns *columns)
{
    if (recording->events.count > 1)
        list_events(recording, columns);
    if (columns->count < 2)
        columns->count = 0;
    struct filter one = *filter;
    vector_for_each(column, columns) {
        one.event = recording->shown_event = column->event;
        column->unit = recording_unit(recording);
        recording->shown_event = filter->event;
        TRY(breakdown_compute(recording, &one, key, NULL, &column->breakdown));
        vector_for_each(row, &column->breakdown.rows)
            map_at(&column->rows, row->id)->pointer = row;
    }
    return NULL;
}

void event_columns_deinit(event_columns *columns)
{
    vector_for_each(column, columns) {
        breakdown_deinit(&column->breakdown);
        map_deinit(&column->rows);
    }
    vector_deinit(columns);
}

const struct breakdown_row *event_column_row(const struct event_column *column, uint32_t id)
{
    static const struct breakdown_row none;
    return map_pointer(&column->rows, id) ?: &none;
}

void event_columns_complete(const event_columns *columns, struct breakdown *breakdown)
{
    AUTO(map_deinit) struct map present = {0};
    vector_for_each(row, &breakdown->rows)
        map_at(&present, row->id)->value++;
    vector_for_each(column, columns)
        vector_for_each(row, &column->breakdown.rows)
            if (!map_at(&present, row->id)->value++)
                vector_push(&breakdown->rows, (struct breakdown_row){.id = row->id});
}

struct order {
    const event_columns *columns;
    bool by_total;
};

static double largest_share(const event_columns *columns, uint32_t id, bool of_total)
{
    double largest = 0;
    vector_for_each(column, columns) {
        const struct breakdown_row *row = event_column_row(column, id);
        largest =
            MAX(largest, percent_of(of_total ? row->total : row->self, column->breakdown.count));
    }
    return largest;
}

static int compare_rows(const void *first, const void *second, void *context)
{
    const struct order *order = context;
    uint32_t a = ((const struct breakdown_row *)first)->id;
    uint32_t b = ((const struct breakdown_row *)second)->id;
    for (int turn = 0; turn < 2; turn++) {
        double share_a = largest_share(order->columns, a, order->by_total != turn);
        double share_b = largest_share(order->columns, b, order->by_total != turn);
        if (share_a != share_b)
            return share_a > share_b ? -1 : 1;
    }
    return COMPARE(a, b);
}

void event_columns_sort(const event_columns *columns, bool by_total, struct breakdown *breakdown)
{
    if (breakdown->rows.count > 1)
        qsort_r(breakdown->rows.items, breakdown->rows.count, sizeof(struct breakdown_row),
                compare_rows, &(struct order){columns, by_total});
}
