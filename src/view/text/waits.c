#include "view/text/waits.h"

#include "analysis/profile.h"
#include "base/file.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include "view/text/heading.h"

#define UNKNOWN_CAUSE "[cause not observed]"

enum {
    MOST_NAMED = 3
};

struct printer {
    const struct output *output;
    const struct subject *subject;
    struct recording *recording;
    const struct waits *waits;
    size_t limit;
};

static size_t shown_count(const struct printer *printer, const wait_vector *waits)
{
    return printer->limit ? MIN(printer->limit, waits->count) : waits->count;
}

/* Outermost first. */
static void list_frames(const struct printer *printer, stack_id stack, u32_vector *frames)
{
    AUTO(vector_deinit) u32_vector locations = {0};
    profile_stack_locations(printer->recording, stack, &locations);
    vector_for_each(location, &locations)
        profile_append_frames(printer->recording, *location, printer->subject->filter->no_inline,
                              frames);
}

static void set_style(const struct printer *printer, enum style style)
{
    fputs(output_style(printer->output, style), printer->output->file);
}

static void print_string(const struct printer *printer, string_id string)
{
    text_print_visible(printer->output->file, recording_string(printer->recording, string));
}

static void print_holders(const struct printer *printer, const struct wait *wait)
{
    FILE *file = printer->output->file;
    for (size_t i = 0; i < MIN(wait->holders.count, MOST_NAMED); i++) {
        fputs(i ? ", " : ", held by ", file);
        print_string(printer, wait->holders.items[i].id);
        if (wait->holders.items[i].count != wait->count)
            fprintf(file, " %.0f%%", percent_of(wait->holders.items[i].count, wait->count));
    }
    if (wait->holders.count > MOST_NAMED)
        fprintf(file, " and %zu more", wait->holders.count - MOST_NAMED);
}

/* Threads of one name are counted together. */
static void print_threads(const struct printer *printer, const struct wait *wait)
{
    FILE *file = printer->output->file;
    const struct thread *threads = printer->recording->threads.items;
    AUTO(map_deinit) struct map counts = {0};
    vector_for_each(share, &wait->threads)
        map_at(&counts, threads[share->id].name)->value++;
    size_t named = 0, left = wait->threads.count;
    vector_for_each(share, &wait->threads) {
        uint64_t count = map_value(&counts, threads[share->id].name);
        if (!count || named == MOST_NAMED)
            continue;
        fputs(named++ ? ", " : "", file);
        print_string(printer, threads[share->id].name);
        if (count > 1)
            fprintf(file, " (%s threads)", text_count(count).text);
        else
            fprintf(file, " (%u)", threads[share->id].tid);
        map_remove(&counts, threads[share->id].name);
        left -= count;
    }
    if (left)
        fprintf(file, " and %s more", text_count(left).text);
}

static void print_title(const struct printer *printer, const char *last_column)
{
    set_style(printer, STYLE_HEADING);
    fprintf(printer->output->file, "%7s  %9s  %7s  %s", "share", "blocked", "threads", last_column);
    set_style(printer, STYLE_PLAIN);
    putc('\n', printer->output->file);
}

static void print_row(const struct printer *printer, const struct wait *wait)
{
    FILE *file = printer->output->file;
    double share = percent_of(wait->count, printer->waits->count);
    set_style(printer, style_of_percent(share));
    fprintf(file, "%6.2f%%", share);
    set_style(printer, STYLE_PLAIN);
    fprintf(file, "  %9s  %7s  ", text_duration(wait->weight).text,
            text_count(wait->threads.count).text);
    if (wait->cause)
        print_string(printer, wait->cause);
    else
        fputs(UNKNOWN_CAUSE, file);
    print_holders(printer, wait);
    putc('\n', file);
}

static void print_stack(const struct printer *printer, const struct wait *wait)
{
    static const char indent[] = "         ";
    FILE *file = printer->output->file;
    const struct recording *recording = printer->recording;
    AUTO(vector_deinit) u32_vector frames = {0};
    list_frames(printer, wait->stack, &frames);
    fputs(indent, file);
    print_threads(printer, wait);
    fputs(wait->system_call ? " in " : "", file);
    print_string(printer, wait->system_call);
    fputs(":\n", file);
    for (size_t i = frames.count; i--;) {
        const struct frame *frame = &recording->frames.items[frames.items[i]];
        const struct function *function = lookup_function(recording, frames.items[i]);
        fprintf(file, "%s  ", indent);
        print_string(printer, function->name);
        set_style(printer, STYLE_DIM);
        fputs(frame->inlined_into ? " (inlined)" : "", file);
        if (frame->file) {
            fputs("  ", file);
            text_print_visible(file, file_base_name(recording_string(recording, frame->file)));
            fprintf(file, ":%u", frame->line);
        } else if (recording->modules.items[function->module].kind == MODULE_KERNEL) {
            fputs("  [kernel]", file);
        }
        set_style(printer, STYLE_PLAIN);
        putc('\n', file);
    }
    putc('\n', file);
}

static void print_remainder(const struct printer *printer, const wait_vector *waits,
                            const char *what)
{
    size_t shown = shown_count(printer, waits);
    uint64_t count = 0;
    for (size_t i = shown; i < waits->count; i++)
        count += waits->items[i].count;
    if (shown < waits->count)
        fprintf(printer->output->file, "%6.2f%%  in %s more %s%s: see --limit\n",
                percent_of(count, printer->waits->count), text_count(waits->count - shown).text,
                what, text_plural(waits->count - shown));
}

static void print_text(const struct printer *printer)
{
    const struct waits *waits = printer->waits;
    FILE *file = printer->output->file;
    heading_print(printer->output, printer->subject, waits->all_count);
    if (!waits->count) {
        fputs("No thread was blocked.\n", file);
        return;
    }
    fprintf(file, "Threads were blocked for %s, %.1f%% of their %s.\n\n",
            text_duration(waits->weight).text, percent_of(waits->count, waits->all_count),
            text_duration(waits->all_weight).text);
    print_title(printer, "cause");
    for (size_t i = 0; i < shown_count(printer, &waits->by_cause); i++)
        print_row(printer, &waits->by_cause.items[i]);
    print_remainder(printer, &waits->by_cause, "cause");
    putc('\n', file);
    print_title(printer, "cause and stack");
    for (size_t i = 0; i < shown_count(printer, &waits->by_stack); i++) {
        print_row(printer, &waits->by_stack.items[i]);
        print_stack(printer, &waits->by_stack.items[i]);
    }
    print_remainder(printer, &waits->by_stack, "stack");
}

static void put_string(const struct printer *printer, struct json_writer *json, const char *key,
                       string_id string)
{
    json_put_string(json, key, string ? recording_string(printer->recording, string) : NULL);
}

static void put_amounts(struct json_writer *json, uint64_t count, uint64_t weight)
{
    json_put_unsigned(json, "samples", count);
    json_put_unsigned(json, "time_ns", weight);
}

static void put_stack(const struct printer *printer, struct json_writer *json, stack_id stack)
{
    AUTO(vector_deinit) u32_vector frames = {0};
    list_frames(printer, stack, &frames);
    json_begin_array(json, "stack");
    vector_for_each(id, &frames) {
        const struct frame *frame = &printer->recording->frames.items[*id];
        const struct function *function = lookup_function(printer->recording, *id);
        json_begin_object(json, NULL);
        put_string(printer, json, "name", function->name);
        json_put_string(json, "module", lookup_module_path(printer->recording, function->module));
        put_string(printer, json, "file", frame->file);
        json_put_unsigned(json, "line", frame->line);
        json_put_bool(json, "inlined", frame->inlined_into);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_parties(const struct printer *printer, struct json_writer *json,
                        const struct wait *wait)
{
    const struct recording *recording = printer->recording;
    json_begin_array(json, "threads");
    vector_for_each(share, &wait->threads) {
        const struct thread *thread = &recording->threads.items[share->id];
        json_begin_object(json, NULL);
        put_string(printer, json, "name", thread->name);
        json_put_unsigned(json, "pid", recording->processes.items[thread->process].pid);
        json_put_unsigned(json, "tid", thread->tid);
        put_amounts(json, share->count, share->weight);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "holders");
    vector_for_each(share, &wait->holders) {
        json_begin_object(json, NULL);
        put_string(printer, json, "name", share->id);
        put_amounts(json, share->count, share->weight);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_waits(const struct printer *printer, struct json_writer *json, const char *key,
                      const wait_vector *waits)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < shown_count(printer, waits); i++) {
        const struct wait *wait = &waits->items[i];
        json_begin_object(json, NULL);
        put_string(printer, json, "cause", wait->cause);
        put_amounts(json, wait->count, wait->weight);
        put_parties(printer, json, wait);
        if (waits == &printer->waits->by_stack) {
            put_string(printer, json, "system_call", wait->system_call);
            put_stack(printer, json, wait->stack);
        }
        json_end_object(json);
    }
    json_end_array(json);
}

void waits_print(const struct output *output, const struct subject *subject,
                 const struct waits *waits, size_t limit)
{
    struct printer printer = {output, subject, subject->recording, waits, limit};
    if (!output->json) {
        print_text(&printer);
        return;
    }
    struct json_writer json = {.output = output->file};
    output_begin(output);
    json_begin_object(&json, NULL);
    heading_put_json(&json, subject, waits->all_count);
    json_put_unsigned(&json, "blocked", waits->count);
    json_put_unsigned(&json, "blocked_ns", waits->weight);
    put_waits(&printer, &json, "causes", &waits->by_cause);
    put_waits(&printer, &json, "waits", &waits->by_stack);
    json_end_object(&json);
}
