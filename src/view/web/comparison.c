#include "view/web/comparison.h"

#include "analysis/diff/diff.h"

/* From counts of one recording to the unit that is compared. */
static double scale_of(const struct diff_amount *whole, int side)
{
    return whole->count[side] ? (double)whole->value[side] / (double)whole->count[side] : 1;
}

static void put_amount(struct json_writer *json, const struct diff_amount *amount, bool exact)
{
    json_put_unsigned(json, "before", amount->value[OLD]);
    json_put_unsigned(json, "after", amount->value[NEW]);
    json_put_bool(json, "noise", !exact && diff_is_noise(amount));
}

struct error *comparison_put(struct json_writer *json, struct buffer *bytes,
                             const struct export_request *request, const struct columns *columns)
{
    const struct subject *baseline = request->baseline;
    struct catalog *catalog = columns->cataloguer->catalog;
    AUTO(diff_deinit) struct diff diff = {0};
    TRY(diff_compute(baseline, request->subject, &diff));

    AUTO(moments_deinit) struct moments moments = {0};
    TRY(moments_collect(baseline, &moments));
    AUTO(cataloguer_deinit) struct cataloguer cataloguer = {catalog, baseline->recording};
    AUTO(columns_deinit) struct columns old_columns;
    columns_init(&old_columns, &cataloguer, &moments, baseline->filter->no_inline);
    columns_append(&old_columns, bytes);

    json_begin_object(json, "diff");
    put_visible(json, "name", baseline->name);
    put_visible(json, "unit", diff.unit);
    json_put_bool(json, "hasStacks", moments.has_stacks && columns->moments->has_stacks);
    put_amount(json, &diff.whole, diff.exact);
    json_begin_array(json, "scales");
    json_put_double(json, NULL, scale_of(&diff.whole, NEW));
    json_put_double(json, NULL, scale_of(&diff.whole, OLD));
    json_end_array(json);
    json_begin_array(json, "changes");
    vector_for_each(row, &diff.rows) {
        if (row->self.value[OLD] == row->self.value[NEW])
            continue;
        json_begin_object(json, NULL);
        json_put_unsigned(json, "function", catalog_find(catalog, row->name, row->module));
        put_amount(json, &row->self, diff.exact);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
    return NULL;
}
