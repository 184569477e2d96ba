#include "view/text/diff.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/text/crash.h"
#include "view/text/heading.h"
#include <math.h>
#include <string.h>

enum {
    VALUE_WIDTH = 14
};

void diff_print_crashes(const struct output *output, const struct subject *const subjects[2])
{
    crash_print(output, subjects[NEW]->recording, "new");
    crash_print(output, subjects[OLD]->recording, "old");
}

void diff_put_crashes(struct json_writer *json, const struct subject *const subjects[2])
{
    for (int side = NEW; side >= OLD; side--) {
        json_begin_object(json, side == OLD ? "old_run" : "new_run");
        crash_put_json(json, subjects[side]->recording);
        json_end_object(json);
    }
}

/* The order of the rows puts these first. */
static size_t count_shown_rows(const struct diff *diff)
{
    size_t count = 0;
    vector_for_each(row, &diff->rows)
        count += row->is_chosen || diff_change(&row->self) != 0 || diff_change(&row->total) != 0;
    return count;
}

static void put_amount(struct json_writer *json, const char *key, const struct diff *diff,
                       const struct diff_amount *amount)
{
    json_begin_object(json, key);
    json_put_unsigned(json, "old", amount->value[OLD]);
    json_put_unsigned(json, "new", amount->value[NEW]);
    json_put_signed(json, "change", (int64_t)(amount->value[NEW] - amount->value[OLD]));
    json_put_double(json, "change_percent", diff_growth_percent(amount));
    json_put_unsigned(json, "old_count", amount->count[OLD]);
    json_put_unsigned(json, "new_count", amount->count[NEW]);
    json_put_bool(json, "within_noise", !diff->exact && diff_is_noise(amount));
    json_end_object(json);
}

static void put_gate(struct json_writer *json, const struct gate *gate)
{
    json_begin_object(json, "gate");
    json_put_bool(json, "passed", !gate->failures.count);
    json_begin_array(json, "failures");
    vector_for_each(failure, &gate->failures)
        json_put_string(json, NULL, *failure);
    json_end_array(json);
    json_end_object(json);
}

static void print_json(FILE *file, const struct subject *const subjects[2], const struct diff *diff,
                       const struct gate *gate, size_t rows)
{
    struct json_writer json = {.output = file};
    json_begin_object(&json, NULL);
    diff_put_crashes(&json, subjects);
    if (gate)
        put_gate(&json, gate);
    json_put_string(&json, "unit", diff->unit);
    json_put_bool(&json, "exact", diff->exact);
    json_put_string(&json, "compared_by", diff->by_rate ? "rate" : "total");
    json_put_double(&json, "old_scale", diff->old_scale);
    put_amount(&json, "total", diff, &diff->whole);
    json_begin_array(&json, "rows");
    for (size_t i = 0; i < rows; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        int side = row->functions[NEW] ? NEW : OLD;
        const struct recording *recording = subjects[side]->recording;
        const struct function *function = &recording->functions.items[row->functions[side]];
        json_begin_object(&json, NULL);
        json_put_string(&json, "name", row->name);
        json_put_string(&json, "module", row->module);
        json_put_string(&json, "file", recording_string(recording, function->file));
        json_put_unsigned(&json, "line", function->line);
        put_amount(&json, "self", diff, &row->self);
        if (diff->has_totals)
            put_amount(&json, "total", diff, &row->total);
        if (diff->has_calls) {
            json_put_unsigned(&json, "old_calls", row->calls[OLD]);
            json_put_unsigned(&json, "new_calls", row->calls[NEW]);
        }
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
}

static struct number_text value_text(const struct diff *diff, uint64_t value)
{
    return strcmp(diff->unit, "nanoseconds") == 0 && value ? text_duration(value)
                                                           : text_count(value);
}

static const char *sign_of(const struct diff_amount *amount)
{
    return diff_change(amount) > 0 ? "+" : diff_change(amount) < 0 ? "-" : "";
}

static struct number_text change_text(const struct diff *diff, const struct diff_amount *amount)
{
    uint64_t old = amount->value[OLD], new = amount->value[NEW];
    struct number_text text;
    snprintf(text.text, sizeof(text.text), "%s%s", sign_of(amount),
             value_text(diff, MAX(old, new) - MIN(old, new)).text);
    return text;
}

static struct number_text growth_text(const struct diff_amount *amount)
{
    struct number_text text = {""};
    if (!amount->value[OLD] != !amount->value[NEW])
        strcpy(text.text, amount->value[NEW] ? "new" : "gone");
    else if (amount->value[OLD])
        snprintf(text.text, sizeof(text.text), "%s%s", sign_of(amount),
                 text_percent(fabs(diff_growth_percent(amount)), 2).text);
    return text;
}

static void print_row(const struct output *output, const struct diff *diff,
                      const struct diff_row *row)
{
    bool noise = !diff->exact && diff_is_noise(&row->self);
    enum style style = diff_change(&row->self) > 0 ? STYLE_WORSE : STYLE_BETTER;
    if (noise || diff_change(&row->self) == 0)
        style = STYLE_DIM;
    fprintf(output->file, "%s%*s %9s %s", output_style(output, style), VALUE_WIDTH,
            change_text(diff, &row->self).text, growth_text(&row->self).text,
            diff->exact ? ""
            : noise     ? "noise "
                        : "      ");
    fprintf(output->file, "%s%*s %*s ", noise ? "" : output_style(output, STYLE_PLAIN), VALUE_WIDTH,
            value_text(diff, row->self.value[OLD]).text, VALUE_WIDTH,
            value_text(diff, row->self.value[NEW]).text);
    if (diff->has_totals)
        fprintf(output->file, "%*s%c", VALUE_WIDTH, change_text(diff, &row->total).text,
                !diff->exact && diff_is_noise(&row->total) ? '~' : ' ');
    putc(' ', output->file);
    text_print_visible(output->file, row->label);
    if (row->needs_module) {
        fputs(" in ", output->file);
        text_print_visible(output->file, row->module);
    }
    fprintf(output->file, "%s\n", output_style(output, STYLE_PLAIN));
}

static void print_side(FILE *file, const struct subject *subject, const struct diff *diff, int side)
{
    fputs(side == OLD ? "old: " : "new: ", file);
    text_print_visible(file, subject->name);
    AUTO_FREE char *amount =
        heading_amount(diff->whole.count[side], recording_unit(subject->recording));
    fputs(", ", file);
    text_print_visible(file, amount);
    double scale = side == OLD ? diff->old_scale : 1;
    if (diff->by_weight)
        fprintf(file, " (%s)",
                value_text(diff, (uint64_t)llround((double)diff->whole.value[side] / scale)).text);
    if (!diff->exact && diff->durations[side])
        fprintf(file, " in %s", text_duration(diff->durations[side]).text);
    putc('\n', file);
}

static void print_heading(const struct output *output, const struct subject *const subjects[2],
                          const struct diff *diff)
{
    diff_print_crashes(output, subjects);
    for (int side = OLD; side <= NEW; side++)
        print_side(output->file, subjects[side], diff, side);
    if (diff->by_rate)
        fprintf(output->file, "compared by rate: old is scaled to %s\n",
                text_duration(diff->durations[NEW]).text);
    else
        fputs("compared by total\n", output->file);
    fprintf(output->file, "%schange: %s (%s)%s%s\n\n", output_style(output, STYLE_HEADING),
            change_text(diff, &diff->whole).text, growth_text(&diff->whole).text,
            !diff->exact && diff_is_noise(&diff->whole) ? ", within sampling noise" : "",
            output_style(output, STYLE_PLAIN));
}

void diff_print(const struct output *output, const struct subject *const subjects[2],
                const struct diff *diff, const struct gate *gate, size_t limit)
{
    size_t rows = count_shown_rows(diff);
    output_begin(output);
    if (output->json) {
        print_json(output->file, subjects, diff, gate, MIN(limit, rows));
        return;
    }
    print_heading(output, subjects, diff);
    if (!rows) {
        fputs("No function changed.\n", output->file);
        return;
    }
    fprintf(output->file, "%s%*s %9s %s%*s %*s %*s function%s\n",
            output_style(output, STYLE_HEADING), VALUE_WIDTH, "self change", "",
            diff->exact ? "" : "      ", VALUE_WIDTH, "old", VALUE_WIDTH, "new",
            diff->has_totals ? VALUE_WIDTH + 1 : 0, diff->has_totals ? "total change " : "",
            output_style(output, STYLE_PLAIN));
    for (size_t i = 0; i < MIN(limit, rows); i++)
        print_row(output, diff, &diff->rows.items[i]);
    if (rows > limit)
        fprintf(output->file, "(%s more)\n", text_count(rows - limit).text);
    if (!diff->exact)
        fputs("\n`noise` and `~` mark changes that sampling alone could well make.\n",
              output->file);
}
