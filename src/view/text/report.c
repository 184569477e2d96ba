#include "view/text/report.h"

#include "analysis/function_names.h"
#include "base/memory.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include "view/text/heading.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    WIDEST_MODULE = 28,
    WEIGHT_GAP_WORTH_SAYING = 5 /* percentage points */
};

/* What a row is about. Whatever its key does not determine is none. */
struct row_identity {
    const char *name, *label; /* for JSON and for text */
    module_id module;
    const struct function *function;
    string_id file;
    uint32_t line;
    const struct location *location;
    const struct thread *thread;
    const struct process *process;
};

static struct row_identity identify_function(struct recording *recording, function_id id)
{
    const struct function *function = &recording->functions.items[id];
    return (struct row_identity){function_name(recording, id),
                                 function_label(recording, id),
                                 function->module,
                                 function,
                                 function->file,
                                 function->line};
}

static struct row_identity identify_frame(struct recording *recording, frame_id id)
{
    const struct frame *frame = &recording->frames.items[id];
    struct row_identity identity = identify_function(recording, frame->function);
    identity.file = frame->file;
    identity.line = frame->line;
    return identity;
}

/* An offset counts from the start of one copy, so a part such as f.cold keeps its own name. */
static struct row_identity identify_address(struct recording *recording, location_id id)
{
    struct row_identity identity =
        identify_frame(recording, lookup_outermost(recording, lookup_location(recording, id)));
    identity.location = &recording->locations.items[id];
    identity.name = recording_string(recording, identity.function->name);
    identity.label = function_copy_label(
        recording, (function_id)(identity.function - recording->functions.items));
    return identity;
}

static struct row_identity identify(struct recording *recording, enum breakdown_key key,
                                    uint32_t id)
{
    struct row_identity identity = {0};
    switch (key) {
    case BY_FUNCTION:
        return identify_function(recording, id);
    case BY_LINE:
        return identify_frame(recording, id);
    case BY_ADDRESS:
        return identify_address(recording, id);
    case BY_MODULE:
        identity.module = id;
        identity.name = id ? lookup_module_name(recording, id) : "[no module]";
        identity.label = id ? module_label(recording, id) : NULL;
        break;
    case BY_THREAD:
        identity.thread = &recording->threads.items[id];
        identity.process = &recording->processes.items[identity.thread->process];
        identity.name = recording_string(recording, identity.thread->name);
        break;
    case BY_PROCESS:
        identity.process = &recording->processes.items[id];
        identity.name = recording_string(recording, identity.process->name);
        break;
    }
    identity.label = identity.label ?: identity.name;
    return identity;
}

static bool has_address(const struct row_identity *identity)
{
    return identity->location && identity->location->kind != LOCATION_NAMED;
}

static void put_row(struct json_writer *json, struct recording *recording,
                    const struct breakdown *breakdown, const struct breakdown_row *row)
{
    struct row_identity identity = identify(recording, breakdown->key, row->id);
    json_begin_object(json, NULL);
    json_put_string(json, "name", identity.name);
    if (identity.process)
        json_put_unsigned(json, "pid", identity.process->pid);
    else
        json_put_string(json, "module", lookup_module_path(recording, identity.module));
    if (identity.thread)
        json_put_unsigned(json, "tid", identity.thread->tid);
    if (identity.function) {
        json_put_string(json, "file", recording_string(recording, identity.file));
        json_put_unsigned(json, "line", identity.line);
    }
    if (has_address(&identity))
        json_put_address(json, "address", identity.location->address);
    json_put_unsigned(json, "self", row->self);
    json_put_unsigned(json, "self_weight", row->self_weight);
    if (breakdown->has_totals || identity.process) {
        json_put_unsigned(json, "total", row->total);
        json_put_unsigned(json, "total_weight", row->total_weight);
    }
    if (breakdown->has_calls)
        json_put_unsigned(json, "calls", row->calls);
    for (int state = 0; state < STATE_COUNT && recording->info.mode == MODE_WALL; state++)
        json_put_unsigned(json, thread_state_name(state), row->by_state[state]);
    json_end_object(json);
}

/* Which columns the table has, and how wide they are. A width of 0 leaves a column out. */
struct layout {
    int count_width, calls_width, module_width;
    bool totals, states;
};

static int wider(int width, const char *text)
{
    return MAX(width, (int)strlen(text));
}

static struct layout lay_out(struct recording *recording, const struct breakdown *breakdown,
                             size_t rows)
{
    bool by_task = breakdown->key == BY_THREAD || breakdown->key == BY_PROCESS;
    struct layout layout = {.count_width = wider(0, recording_unit(recording)),
                            .totals = breakdown->has_totals && !by_task,
                            .states = by_task && recording->info.mode == MODE_WALL};
    for (const struct breakdown_row *row = breakdown->rows.items; rows; rows--, row++) {
        layout.count_width = wider(layout.count_width, text_count(row->self).text);
        if (breakdown->has_calls && breakdown->key == BY_FUNCTION)
            layout.calls_width =
                wider(wider(layout.calls_width, "calls"), text_count(row->calls).text);
        struct row_identity identity = identify(recording, breakdown->key, row->id);
        if (identity.function && identity.module)
            layout.module_width = wider(wider(layout.module_width, "module"),
                                        module_label(recording, identity.module));
    }
    layout.module_width = MIN(layout.module_width, WIDEST_MODULE);
    return layout;
}

static void print_titles(const struct output *output, const struct recording *recording,
                         enum breakdown_key key, const struct layout *layout)
{
    static const char *const last_titles[] = {[BY_FUNCTION] = "function",
                                              [BY_LINE] = "line",
                                              [BY_ADDRESS] = "address",
                                              [BY_MODULE] = "module",
                                              [BY_THREAD] = "    pid      tid  thread",
                                              [BY_PROCESS] = "    pid  process"};
    FILE *file = output->file;
    fprintf(file, "%s   self  %s%*s  ", output_style(output, STYLE_HEADING),
            layout->totals ? "  total  " : "", layout->count_width, recording_unit(recording));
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
    if (has_address(identity))
        fprintf(file, "0x%-8" PRIx64 "  ", identity->location->address);
    if (key == BY_LINE && identity->file) {
        text_print_visible(file, recording_string(recording, identity->file));
        fprintf(file, ":%u  ", identity->line);
    }
    text_print_visible(file, identity->label);
    if (has_address(identity) && function_holds(identity->function, identity->location) &&
        !(identity->function->flags & FUNCTION_NO_SYMBOL))
        fprintf(file, "+0x%" PRIx64, identity->location->address - identity->function->address);
    putc('\n', file);
}

static void print_row(const struct output *output, struct recording *recording,
                      const struct breakdown *breakdown, const struct layout *layout,
                      const struct breakdown_row *row)
{
    FILE *file = output->file;
    double share = percent_of(row->self, breakdown->count);
    fprintf(file, "%s%7s%s  ", output_style(output, style_of_percent(share)),
            text_percent(share, 2).text, output_style(output, STYLE_PLAIN));
    if (layout->totals)
        fprintf(file, "%7s  ", text_percent(percent_of(row->total, breakdown->count), 2).text);
    fprintf(file, "%*s  ", layout->count_width, text_count(row->self).text);
    if (layout->calls_width)
        fprintf(file, "%*s  ", layout->calls_width, text_count(row->calls).text);
    for (int state = 0; layout->states && state < STATE_COUNT; state++)
        fprintf(file, "%8s  ", text_percent(percent_of(row->by_state[state], row->self), 1).text);
    struct row_identity identity = identify(recording, breakdown->key, row->id);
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
                        const struct breakdown *breakdown, size_t limit)
{
    size_t rows = MIN(limit, breakdown->rows.count);
    struct layout layout = lay_out(recording, breakdown, rows);
    print_titles(output, recording, breakdown->key, &layout);
    for (size_t i = 0; i < rows; i++)
        print_row(output, recording, breakdown, &layout, &breakdown->rows.items[i]);
}

/* Periods vary where the kernel is still finding a frequency, and where files are merged. */
static void mention_weights(const struct output *output, struct recording *recording,
                            const struct breakdown *breakdown)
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
        "the samples' periods differ: with --weights, %s has %.1f%% rather than %.1f%%",
        identify(recording, breakdown->key, furthest->id).label,
        percent_of(furthest->self_weight, breakdown->weight),
        percent_of(furthest->self, breakdown->count));
    heading_print_note(output, note);
}

void report_print(const struct output *output, const struct subject *subject,
                  const struct breakdown *breakdown, size_t limit)
{
    static const char *const keys[] = {"function", "line",   "address",
                                       "module",   "thread", "process"};
    if (!output->json) {
        heading_print(output, subject, breakdown->count);
        if (breakdown->rows.count)
            report_print_table(output, subject->recording, breakdown, limit);
        if (breakdown->rows.count > limit)
            fprintf(output->file, "(%s more)\n", text_count(breakdown->rows.count - limit).text);
        mention_weights(output, subject->recording, breakdown);
        return;
    }
    output_begin(output);
    struct json_writer json = {.output = output->file};
    json_begin_object(&json, NULL);
    heading_put_json(&json, subject, breakdown->count);
    json_put_unsigned(&json, "total_weight", breakdown->weight);
    json_put_string(&json, "by", keys[breakdown->key]);
    json_begin_array(&json, "rows");
    for (size_t i = 0; i < MIN(limit, breakdown->rows.count); i++)
        put_row(&json, subject->recording, breakdown, &breakdown->rows.items[i]);
    json_end_array(&json);
    json_end_object(&json);
}
