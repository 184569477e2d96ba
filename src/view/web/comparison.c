#include "view/web/comparison.h"

#include "analysis/diff/diff.h"
#include "analysis/function_match.h"
#include "view/web/crashes.h"

/* From what is compared of one recording's samples to the unit of the diff. */
static double scale_of(const struct diff *diff, int side, const struct moments *moments)
{
    double sum = 0;
    vector_for_each(row, &moments->rows)
        sum += (double)(diff->by_weight ? row->weight : row->count);
    return sum > 0 ? (double)diff->whole.value[side] / sum : 1;
}

struct error *comparison_put(struct json_writer *json, struct buffer *bytes,
                             const struct export_request *request, struct columns *columns)
{
    const struct subject *baseline = request->baseline;
    struct catalog *catalog = columns->cataloguer->catalog;
    AUTO(diff_deinit) struct diff diff = {0};
    TRY(diff_compute(baseline, request->subject, &diff));
    enum compared compared = diff.by_weight ? COMPARED_WEIGHTS : COMPARED_COUNTS;
    columns_append(columns, compared, bytes);

    AUTO(moments_deinit) struct moments moments = {0};
    TRY(moments_collect(baseline, &moments));
    AUTO(cataloguer_deinit)
    struct cataloguer cataloguer = {catalog, baseline->recording, .newer = columns->cataloguer};
    AUTO(columns_deinit) struct columns old_columns;
    columns_init(&old_columns, &cataloguer, &moments, baseline->filter->no_inline);
    function_match(baseline->recording, request->subject->recording, &cataloguer.matches);
    columns_append(&old_columns, compared, bytes);

    json_begin_object(json, "diff");
    json_put_visible(json, "name", baseline->name);
    json_put_visible(json, "unit", diff.unit);
    json_put_bool(json, "hasStacks", moments.has_stacks && columns->moments->has_stacks);
    json_put_bool(json, "exact", diff.exact);
    crashes_put_summaries(json, baseline->recording);
    json_begin_array(json, "scales");
    json_put_double(json, NULL, scale_of(&diff, NEW, columns->moments));
    json_put_double(json, NULL, scale_of(&diff, OLD, &moments));
    json_end_array(json);
    json_end_object(json);
    return NULL;
}
