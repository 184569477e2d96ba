#include "view/text/report.h"

#include "analysis/function_names.h"
#include "base/memory.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include "view/text/heading.h"
#include "view/text/report_row.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    WIDEST_MODULE = 28,
    FOLDED_ROWS = 3,
    WEIGHT_GAP_WORTH_SAYING = 5 /* percentage points */
};

static void put_amounts(struct json_writer *json, const struct breakdown *breakdown,
                        const struct breakdown_row *row)
{
    json_put_unsigned(json, "self", row->self);
    json_put_unsigned(json, "self_weight", row->self_weight);
    if (breakdown->has_totals || breakdown_is_by_task(breakdown->key)) {
        json_put_unsigned(json, "total", row->total);
        json_put_unsigned(json, "total_weight", row->total_weight);
    }
}

static const char *event_name(const struct recording *recording, const struct event_column *column)
{
    return recording_string(recording, recording->events.items[column->event].name);
}

/* With `row` its amounts of each event, and without it the whole of each. */
static void put_events(struct json_writer *json, const struct recording *recording,
                       const event_columns *columns, const struct breakdown_row *row)
{
    if (!columns->count)
        return;
    json_begin_array(json, "events");
    vector_for_each(column, columns) {
        json_begin_object(json, NULL);
        json_put_string(json, "event", event_name(recording, column));
        if (row) {
            put_amounts(json, &column->breakdown, event_column_row(column, row->id));
        } else {
            json_put_string(json, "unit", column->unit);
            json_put_unsigned(json, "total", column->breakdown.count);
            json_put_unsigned(json, "total_weight", column->breakdown.weight);
        }
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_row(struct json_writer *json, struct recording *recording,
                    const struct breakdown *breakdown, const event_columns *columns,
                    const struct breakdown_row *row)
{
    struct row_identity identity = report_identify(recording, breakdown->key, row->id);
    json_begin_object(json, NULL);
    json_put_string(json, "name", identity.name);
    if (identity.process)
        json_put_unsigned(json, "pid", identity.process->pid);
    else if (identity.program)
        json_put_string(json, "program", identity.program);
    else
        json_put_string(json, "module", lookup_module_path(recording, identity.module));
    if (identity.thread)
        json_put_unsigned(json, "tid", identity.thread->tid);
    if (identity.function) {
        json_put_string(json, "file", recording_string(recording, identity.file));
        json_put_unsigned(json, "line", identity.line);
    }
    if (row_has_address(&identity))
        json_put_address(json, "address", identity.location->address);
    put_amounts(json, breakdown, row);
    put_events(json, recording, columns, row);
    if (breakdown->has_calls)
        json_put_unsigned(json, "calls", row->calls);
    for (int state = 0; state < STATE_COUNT && recording->info.mode == MODE_WALL; state++)
        json_put_unsigned(json, thread_state_name(state), row->by_state[state]);
    json_end_object(json);
}

/* Which columns the table has, and how wide they are. A width of 0 leaves a column out. */
struct report_layout {
    int count_width, calls_width, module_width;
    bool totals, states;
    const event_columns *events; /* if there are any, each has the first three columns */
};

static int wider(int width, const char *text)
{
    return MAX(width, (int)strlen(text));
}

static struct report_layout lay_out(struct recording *recording, const struct breakdown *breakdown,
                                    const event_columns *events, size_t rows)
{
    bool by_task = breakdown_is_by_task(breakdown->key);
    struct report_layout layout = {.count_width = wider(0, recording_unit(recording)),
                                   .totals = breakdown->has_totals && !by_task,
                                   .states = by_task && recording->info.mode == MODE_WALL,
                                   .events = events};
    vector_for_each(column, events)
        layout.count_width = wider(wider(layout.count_width, column->unit),
                                   text_count(column->breakdown.count).text);
    for (const struct breakdown_row *row = breakdown->rows.items; rows; rows--, row++) {
        layout.count_width = wider(layout.count_width, text_count(row->self).text);
        if (breakdown->has_calls && breakdown->key == BY_FUNCTION)
            layout.calls_width =
                wider(wider(layout.calls_width, "calls"), text_count(row->calls).text);
        struct row_identity identity = report_identify(recording, breakdown->key, row->id);
        if (identity.function && identity.module)
            layout.module_width = wider(wider(layout.module_width, "module"),
                                        module_label(recording, identity.module));
    }
    layout.module_width = MIN(layout.module_width, WIDEST_MODULE);
    return layout;
}

static void print_event_titles(FILE *file, const struct recording *recording,
                               const struct report_layout *layout)
{
    int width = (int)strlen("   self  ") * (1 + layout->totals) + layout->count_width;
    vector_for_each(column, layout->events) {
        const char *name = event_name(recording, column);
        fprintf(file, "%*s", MAX(width - (int)strlen(name), 0), "");
        text_print_shortened(file, name, width);
        fputs(column == vector_last(layout->events) ? "\n" : "  ", file);
    }
}

static void print_titles(const struct output *output, const struct recording *recording,
                         enum breakdown_key key, const struct report_layout *layout)
{
    static const char *const last_titles[] = {[BY_FUNCTION] = "function",
                                              [BY_LINE] = "line",
                                              [BY_ADDRESS] = "address",
                                              [BY_MODULE] = "module",
                                              [BY_THREAD] = "    pid      tid  thread",
                                              [BY_PROCESS] = "    pid  process",
                                              [BY_PROGRAM] = "program"};
    FILE *file = output->file;
    fputs(output_style(output, STYLE_HEADING), file);
    print_event_titles(file, recording, layout);
    for (size_t i = 0; i < MAX(layout->events->count, 1); i++) {
        fprintf(file, "   self  %s", layout->totals ? "  total  " : "");
        const char *unit =
            layout->events->count ? layout->events->items[i].unit : recording_unit(recording);
        fprintf(file, "%*s", MAX(layout->count_width - (int)strlen(unit), 0), "");
        text_print_visible(file, unit);
        fputs("  ", file);
    }
    if (layout->calls_width)
        fprintf(file, "%*s  ", layout->calls_width, "calls");
    for (int state = 0; layout->states && state < STATE_COUNT; state++)
        fprintf(file, "%8s  ", thread_state_name(state));
    if (layout->module_width)
        fprintf(file, "%-*s  ", layout->module_width, "module");
    fprintf(file, "%s%s\n", last_titles[key], output_style(output, STYLE_PLAIN));
}

static void print_name(FILE *file, const struct recording *recording, enum breakdown_key key,
                       const struct row_identity *identity)
{
    if (identity->process)
        fprintf(file, "%7u  ", identity->process->pid);
    if (identity->thread)
        fprintf(file, "%7u  ", identity->thread->tid);
    if (row_has_address(identity))
        fprintf(file, "0x%-8" PRIx64 "  ", identity->location->address);
    if (key == BY_LINE && identity->file) {
        text_print_visible(file, recording_string(recording, identity->file));
        fprintf(file, ":%u  ", identity->line);
    }
    text_print_visible(file, identity->label);
    if (row_has_address(identity) && function_holds(identity->function, identity->location) &&
        !(identity->function->flags & FUNCTION_NO_SYMBOL))
        fprintf(file, "+0x%" PRIx64, identity->location->address - identity->function->address);
    putc('\n', file);
}

static void print_amounts(const struct output *output, const struct breakdown *breakdown,
                          const struct report_layout *layout, const struct breakdown_row *row)
{
    FILE *file = output->file;
    double share = percent_of(row->self, breakdown->count);
    fprintf(file, "%s%7s%s  ", output_style(output, style_of_percent(share)),
            text_percent(share, 2).text, output_style(output, STYLE_PLAIN));
    if (layout->totals)
        fprintf(file, "%7s  ", text_percent(percent_of(row->total, breakdown->count), 2).text);
    fprintf(file, "%*s  ", layout->count_width, text_count(row->self).text);
}

static void print_row(const struct output *output, struct recording *recording,
                      const struct breakdown *breakdown, const struct report_layout *layout,
                      const struct breakdown_row *row)
{
    FILE *file = output->file;
    vector_for_each(column, layout->events)
        print_amounts(output, &column->breakdown, layout, event_column_row(column, row->id));
    if (!layout->events->count)
        print_amounts(output, breakdown, layout, row);
    if (layout->calls_width)
        fprintf(file, "%*s  ", layout->calls_width, text_count(row->calls).text);
    for (int state = 0; layout->states && state < STATE_COUNT; state++)
        fprintf(file, "%8s  ", text_percent(percent_of(row->by_state[state], row->self), 1).text);
    struct row_identity identity = report_identify(recording, breakdown->key, row->id);
    if (layout->module_width) {
        fputs(output_style(output, STYLE_DIM), file);
        int width = text_print_shortened(file, module_label(recording, identity.module),
                                         layout->module_width);
        fprintf(file, "%s%*s  ", output_style(output, STYLE_PLAIN), layout->module_width - width,
                "");
    }
    print_name(file, recording, breakdown->key, &identity);
}

void report_print_table(const struct output *output, struct recording *recording,
                        const struct breakdown *breakdown, const event_columns *events,
                        size_t limit)
{
    size_t rows = MIN(limit, breakdown->rows.count);
    struct report_layout layout = lay_out(recording, breakdown, events, rows);
    print_titles(output, recording, breakdown->key, &layout);
    for (size_t i = 0; i < rows; i++)
        print_row(output, recording, breakdown, &layout, &breakdown->rows.items[i]);
}

/* Periods vary where the kernel is still finding a frequency, and where files are merged. */
static void mention_weights(const struct output *output, struct recording *recording,
                            const struct breakdown *breakdown, const char *event)
{
    const struct breakdown_row *furthest = NULL;
    double widest = WEIGHT_GAP_WORTH_SAYING;
    vector_for_each(row, &breakdown->rows) {
        double gap = fabs(percent_of(row->self_weight, breakdown->weight) -
                          percent_of(row->self, breakdown->count));
        if (gap > widest && breakdown->weight) {
            widest = gap;
            furthest = row;
        }
    }
    if (!furthest || recording->info.mode == MODE_TRACE)
        return;
    AUTO_FREE char *note = string_format(
        "the samples' periods differ: with --weights, %s has %.1f%%%s%s rather than %.1f%%",
        report_identify(recording, breakdown->key, furthest->id).label,
        percent_of(furthest->self_weight, breakdown->weight), *event ? " of " : "", event,
        percent_of(furthest->self, breakdown->count));
    heading_print_note(output, note);
}

/* The first few rows, in a sentence. */
static void mention_folded(const struct output *output, struct recording *recording,
                           const struct breakdown *folded)
{
    AUTO(buffer_deinit) struct buffer note = {0};
    buffer_append_string(&note, "with inlined standard-library code under its caller (--fold-std)");
    for (size_t i = 0; i < MIN(folded->rows.count, FOLDED_ROWS); i++) {
        const struct breakdown_row *row = &folded->rows.items[i];
        buffer_printf(&note, "%s %s %.0f%%", i ? "," : ":", function_label(recording, row->id),
                      percent_of(row->self, folded->count));
    }
    heading_print_note(output, buffer_string(&note));
    putc('\n', output->file);
}

static void print_text(const struct output *output, const struct subject *subject,
                       const struct report *report, size_t limit)
{
    struct recording *recording = subject->recording;
    const struct breakdown *breakdown = &report->breakdown;
    heading_print(output, subject, breakdown->count);
    if (report->folded.rows.count)
        mention_folded(output, recording, &report->folded);
    if (breakdown->rows.count)
        report_print_table(output, recording, breakdown, &report->events, limit);
    if (breakdown->rows.count > limit)
        fprintf(output->file, "(%s more)\n", text_count(breakdown->rows.count - limit).text);
    vector_for_each(column, &report->events)
        mention_weights(output, recording, &column->breakdown, event_name(recording, column));
    if (!report->events.count)
        mention_weights(output, recording, breakdown, "");
}

void report_deinit(struct report *report)
{
    breakdown_deinit(&report->breakdown);
    breakdown_deinit(&report->folded);
    event_columns_deinit(&report->events);
}

void report_print(const struct output *output, const struct subject *subject,
                  const struct report *report, size_t limit)
{
    static const char *const keys[] = {"function", "line",    "address", "module",
                                       "thread",   "process", "program"};
    const struct breakdown *breakdown = &report->breakdown;
    if (!output->json) {
        print_text(output, subject, report, limit);
        return;
    }
    output_begin(output);
    struct json_writer json = {.output = output->file};
    json_begin_object(&json, NULL);
    heading_put_json(&json, subject, breakdown->count);
    json_put_unsigned(&json, "total_weight", breakdown->weight);
    json_put_string(&json, "by", keys[breakdown->key]);
    put_events(&json, subject->recording, &report->events, NULL);
    json_begin_array(&json, "rows");
    for (size_t i = 0; i < MIN(limit, breakdown->rows.count); i++)
        put_row(&json, subject->recording, breakdown, &report->events, &breakdown->rows.items[i]);
    json_end_array(&json);
    json_end_object(&json);
}
