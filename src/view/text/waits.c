#include "view/text/waits.h"

#include "analysis/function_names.h"
#include "analysis/wait_frames.h"
#include "base/file.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include "view/text/heading.h"
#include "view/wait_notes.h"

enum {
    MOST_NAMED = 3,
    LAST_COLUMN = 29, /* where the cause begins */
};

struct printer {
    const struct output *output;
    const struct subject *subject;
    struct recording *recording;
    const struct waits *waits;
    size_t limit;
    bool all_frames;
};

static size_t shown_count(const struct printer *printer, size_t count)
{
    return printer->limit ? MIN(printer->limit, count) : count;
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

static void print_buffer(const struct printer *printer, struct buffer *text)
{
    text_print_visible(printer->output->file, buffer_string(text));
    text->size = 0;
}

static void print_title(const struct printer *printer, const char *third, const char *last)
{
    set_style(printer, STYLE_HEADING);
    fprintf(printer->output->file, "%7s  %9s  %7s  %s", "share", "blocked", third, last);
    set_style(printer, STYLE_PLAIN);
    putc('\n', printer->output->file);
}

static void print_amounts(const struct printer *printer, double share, uint64_t weight,
                          size_t count, bool is_idle)
{
    set_style(printer, is_idle ? STYLE_DIM : style_of_percent(share));
    fprintf(printer->output->file, "%6.2f%%", share);
    set_style(printer, STYLE_PLAIN);
    fprintf(printer->output->file, "  %9s  %7s  ", text_duration(weight).text,
            text_count(count).text);
}

static void print_row(const struct printer *printer, const struct wait *wait, bool follows_busy)
{
    FILE *file = printer->output->file;
    AUTO(wait_notes_deinit) wait_note_vector notes = {0};
    if (follows_busy && wait_is_idle(wait))
        fprintf(file, "%sOf threads that hardly ever run:%s\n",
                output_style(printer->output, STYLE_DIM),
                output_style(printer->output, STYLE_PLAIN));
    print_amounts(printer, percent_of(wait->count, printer->waits->count), wait->weight,
                  wait->threads.count, wait_is_idle(wait));
    text_print_visible(file, wait_notes_cause(printer->recording, wait->cause));
    print_holders(printer, wait);
    putc('\n', file);
    wait_notes_collect(printer->subject, wait, &notes);
    vector_for_each(note, &notes) {
        fprintf(file, "%*s%4.0f%% ", LAST_COLUMN, "", percent_of(note->weight, wait->weight));
        text_print_visible(file, note->text);
        putc('\n', file);
    }
}

static void print_stack(const struct printer *printer, const struct wait *wait)
{
    static const char indent[] = "         ";
    FILE *file = printer->output->file;
    struct recording *recording = printer->recording;
    AUTO(vector_deinit) u32_vector frames = {0};
    AUTO(buffer_deinit) struct buffer threads = {0};
    wait_frames_list(recording, wait->stack, printer->subject->filter->no_inline, &frames);
    if (!printer->all_frames)
        wait_frames_fold(recording, &frames);
    fputs(indent, file);
    wait_notes_append_threads(recording, wait, &threads);
    print_buffer(printer, &threads);
    fputs(wait->system_call ? " in " : "", file);
    print_string(printer, wait->system_call);
    fputs(":\n", file);
    for (size_t i = frames.count; i--;) {
        struct frame frame = recording->frames.items[frames.items[i]];
        module_id module = recording->functions.items[frame.function].module;
        fprintf(file, "%s  ", indent);
        text_print_visible(file, function_label(recording, frame.function));
        set_style(printer, STYLE_DIM);
        fputs(frame.inlined_into ? " (inlined)" : "", file);
        if (frame.file) {
            fputs("  ", file);
            text_print_visible(file, file_base_name(recording_string(recording, frame.file)));
            fprintf(file, ":%u", frame.line);
        } else if (recording->modules.items[module].kind == MODULE_KERNEL) {
            fputs("  [kernel]", file);
        }
        set_style(printer, STYLE_PLAIN);
        putc('\n', file);
    }
    putc('\n', file);
}

static void print_waits(const struct printer *printer, const wait_vector *waits)
{
    bool has_stacks = waits == &printer->waits->by_stack;
    size_t shown = shown_count(printer, waits->count);
    print_title(printer, "threads", has_stacks ? "cause and stack" : "cause");
    for (size_t i = 0; i < shown; i++) {
        print_row(printer, &waits->items[i], i && !wait_is_idle(&waits->items[i - 1]));
        if (has_stacks)
            print_stack(printer, &waits->items[i]);
    }
    uint64_t count = 0;
    for (size_t i = shown; i < waits->count; i++)
        count += waits->items[i].count;
    if (shown < waits->count)
        fprintf(printer->output->file, "%6.2f%%  in %s more %s%s: see --limit\n",
                percent_of(count, printer->waits->count), text_count(waits->count - shown).text,
                has_stacks ? "stack" : "cause", text_plural(waits->count - shown));
}

static void print_chains(const struct printer *printer)
{
    const struct waits *waits = printer->waits;
    FILE *file = printer->output->file;
    AUTO(buffer_deinit) struct buffer text = {0};
    size_t shown = shown_count(printer, waits->chains.count);
    print_title(printer, "waits", "chain");
    for (size_t i = 0; i < shown; i++) {
        const struct wait_chain *chain = &waits->chains.items[i];
        print_amounts(printer, percent_of(chain->weight, waits->weight), chain->weight,
                      chain->steps.count, wait_chain_is_idle(chain));
        for (size_t step = 0; step < chain->steps.count; step++) {
            if (step)
                fprintf(file, ",\n%*s", LAST_COLUMN + 2, "");
            wait_notes_append_step(printer->recording, chain, step, &text);
            print_buffer(printer, &text);
        }
        putc('\n', file);
    }
    if (shown < waits->chains.count)
        fprintf(file, "%9sand %s more: see --limit\n", "",
                text_count(waits->chains.count - shown).text);
    putc('\n', file);
}

void waits_print(const struct output *output, const struct subject *subject,
                 const struct waits *waits, size_t limit, bool all_frames)
{
    struct printer printer = {output, subject, subject->recording, waits, limit, all_frames};
    heading_print(output, subject, waits->all_count);
    if (!waits->count) {
        fputs("No thread was blocked.\n", output->file);
        return;
    }
    fprintf(output->file, "Threads were blocked for %s, %.1f%% of their %s.\n\n",
            text_duration(waits->weight).text, percent_of(waits->count, waits->all_count),
            text_duration(waits->all_weight).text);
    print_waits(&printer, &waits->by_cause);
    putc('\n', output->file);
    if (waits->chains.count)
        print_chains(&printer);
    print_waits(&printer, &waits->by_stack);
}
