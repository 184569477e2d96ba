#include "view/text/diff.h"

#include "base/json.h"
#include "base/text.h"
#include <math.h>
#include <string.h>

enum {
    VALUE_WIDTH = 14
};

static bool has_changed(const struct diff_row *row)
{
    return diff_change(&row->self) != 0 || diff_change(&row->total) != 0;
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

static void print_json(FILE *file, const struct diff *diff, size_t limit)
{
    struct json_writer json = {.output = file};
    json_begin_object(&json, NULL);
    json_put_string(&json, "unit", diff->unit);
    json_put_bool(&json, "exact", diff->exact);
    put_amount(&json, "total", diff, &diff->whole);
    json_begin_array(&json, "rows");
    for (size_t i = 0; i < MIN(limit, diff->rows.count) && has_changed(&diff->rows.items[i]); i++) {
        const struct diff_row *row = &diff->rows.items[i];
        json_begin_object(&json, NULL);
        json_put_string(&json, "name", row->name);
        json_put_string(&json, "module", row->module);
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

static struct number_text change_text(const struct diff *diff, const struct diff_amount *amount)
{
    uint64_t old = amount->value[OLD], new = amount->value[NEW];
    const char *sign = new > old ? "+" : "-";
    struct number_text text;
    snprintf(text.text, sizeof(text.text), "%s%s", old == new ? "" : sign,
             value_text(diff, MAX(old, new) - MIN(old, new)).text);
    return text;
}

static struct number_text growth_text(const struct diff_amount *amount)
{
    struct number_text text = {""};
    if (!amount->value[OLD] != !amount->value[NEW])
        strcpy(text.text, amount->value[NEW] ? "new" : "gone");
    else if (amount->value[OLD])
        snprintf(text.text, sizeof(text.text), "%+.2f%%", diff_growth_percent(amount));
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
    text_print_visible(output->file, row->name);
    fprintf(output->file, "%s\n", output_style(output, STYLE_PLAIN));
}

static void print_heading(const struct output *output, const struct subject *const subjects[2],
                          const struct diff *diff)
{
    for (int side = OLD; side <= NEW; side++) {
        fputs(side == OLD ? "old: " : "new: ", output->file);
        text_print_visible(output->file, subjects[side]->name);
        fprintf(output->file, ", %s ", text_count(diff->whole.count[side]).text);
        text_print_visible(output->file, recording_unit(subjects[side]->recording));
        if (diff->by_weight)
            fprintf(output->file, " (%s)", value_text(diff, diff->whole.value[side]).text);
        putc('\n', output->file);
    }
    fprintf(output->file, "%schange: %s (%s)%s%s\n\n", output_style(output, STYLE_HEADING),
            change_text(diff, &diff->whole).text, growth_text(&diff->whole).text,
            !diff->exact && diff_is_noise(&diff->whole) ? ", within sampling noise" : "",
            output_style(output, STYLE_PLAIN));
}

void diff_print(const struct output *output, const struct subject *const subjects[2],
                const struct diff *diff, size_t limit)
{
    output_begin(output);
    if (output->json) {
        print_json(output->file, diff, limit);
        return;
    }
    print_heading(output, subjects, diff);
    if (!diff->rows.count || !has_changed(diff->rows.items)) {
        fputs("No function changed.\n", output->file);
        return;
    }
    fprintf(output->file, "%s%*s %9s %s%*s %*s %*s function%s\n",
            output_style(output, STYLE_HEADING), VALUE_WIDTH, "self change", "",
            diff->exact ? "" : "      ", VALUE_WIDTH, "old", VALUE_WIDTH, "new",
            diff->has_totals ? VALUE_WIDTH + 1 : 0, diff->has_totals ? "total change " : "",
            output_style(output, STYLE_PLAIN));
    for (size_t i = 0; i < MIN(limit, diff->rows.count) && has_changed(&diff->rows.items[i]); i++)
        print_row(output, diff, &diff->rows.items[i]);
    if (!diff->exact)
        fputs("\n`noise` and `~` mark changes that sampling alone could well make.\n",
              output->file);
}
