#include "view/text/heading.h"

#include "analysis/caveats.h"
#include "analysis/extent.h"
#include "base/memory.h"
#include "base/text.h"
#include "view/text/crash.h"
#include <string.h>

enum {
    TARGET_WIDTH = 160
};

/* ", 8 threads", or under a filter ", 2 of 8 threads". */
static void append_tasks(struct buffer *text, size_t chosen, size_t all, const char *what)
{
    buffer_append_string(text, ", ");
    if (chosen < all)
        buffer_printf(text, "%s of ", text_count(chosen).text);
    buffer_printf(text, "%s %s", text_count(all).text, what);
}

char *heading_amount(uint64_t count, const char *unit)
{
    int length = (int)strlen(unit) - (count == 1 && text_ends_with(unit, "s"));
    return string_format("%s %.*s", text_count(count).text, length, unit);
}

char *heading_describe(struct recording *recording, const struct filter *filter, uint64_t count)
{
    struct extent extent = extent_of(recording, filter);
    uint16_t event = filter->event;
    struct buffer text = {0};
    const char *unit = recording_unit(recording);
    AUTO_FREE char *amount = heading_amount(count, unit);
    buffer_append_string(&text, amount);
    bool sampled = recording->info.mode != MODE_TRACE && !recording_counts_in_unit(recording);
    const char *name = recording_string(
        recording, event < recording->events.count ? recording->events.items[event].name : 0);
    if (sampled && *name && strcmp(name, unit) != 0)
        buffer_printf(&text, " of %s", name);
    if (extent.duration)
        buffer_printf(&text, " in %s", text_duration(extent.duration).text);
    size_t processes = recording_process_count(recording);
    if (processes > 1)
        append_tasks(&text, extent.processes, processes, "processes");
    if (recording_thread_count(recording) > MAX(processes, 1))
        append_tasks(&text, extent.threads, recording_thread_count(recording), "threads");
    double complete;
    if (caveats_complete_percent(&extent.totals, &complete))
        buffer_printf(&text, ", %.4g%% complete stacks", complete);
    return buffer_take_string(&text);
}

void heading_print_note(const struct output *output, const char *text)
{
    fprintf(output->file, "%snote:%s ", output_style(output, STYLE_WARNING),
            output_style(output, STYLE_PLAIN));
    text_print_visible(output->file, text);
    putc('\n', output->file);
}

void heading_print_caveats(const struct output *output, const struct recording *recording, bool all)
{
    AUTO(caveats_deinit) caveat_vector caveats = {0};
    caveats_collect(recording, &caveats);
    if (!all)
        caveats_shorten(&caveats);
    vector_for_each(caveat, &caveats)
        heading_print_note(output, *caveat);
}

void heading_print_why_empty(const struct output *output, const struct recording *recording,
                             bool is_filtered)
{
    if (is_filtered)
        heading_print_note(output, "nothing passes the filters");
    else if (recording->info.mode == MODE_CPU && !recording->totals.samples &&
             !(recording->info.flags & RECORDING_IMPORTED))
        heading_print_note(output, "nothing was sampled; for a brief run try --trace, and for one "
                                   "that mostly waits, --wall");
}

void heading_print(const struct output *output, const struct subject *subject, uint64_t count)
{
    const struct recording *recording = subject->recording;
    output_begin(output);
    crash_print(output, subject->recording, NULL);
    const char *target = recording_string(recording, recording->info.target);
    fputs(output_style(output, STYLE_HEADING), output->file);
    text_print_shortened(output->file, *target ? target : subject->name, TARGET_WIDTH);
    fprintf(output->file, "%s\n", output_style(output, STYLE_PLAIN));
    AUTO_FREE char *description = heading_describe(subject->recording, subject->filter, count);
    text_print_visible(output->file, description);
    fputs(filter_is_active(subject->filter) ? " (filtered)\n" : "\n", output->file);
    heading_print_caveats(output, recording, false);
    if (!count)
        heading_print_why_empty(output, recording, filter_is_active(subject->filter));
    putc('\n', output->file);
}

void heading_put_caveats(struct json_writer *json, const struct recording *recording)
{
    AUTO(caveats_deinit) caveat_vector caveats = {0};
    caveats_collect(recording, &caveats);
    json_begin_array(json, "caveats");
    vector_for_each(caveat, &caveats)
        json_put_string(json, NULL, *caveat);
    json_end_array(json);
}

void heading_put_json(struct json_writer *json, const struct subject *subject, uint64_t count)
{
    const struct recording *recording = subject->recording;
    struct event event = {0};
    if (subject->filter->event < recording->events.count)
        event = recording->events.items[subject->filter->event];
    crash_put_json(json, subject->recording);
    json_put_string(json, "mode", recording_mode_name(recording->info.mode));
    json_put_string(json, "unit", recording_unit(recording));
    json_put_string(json, "event", recording_string(recording, event.name));
    json_put_string(json, "weight_unit", recording_string(recording, event.unit));
    json_put_unsigned(json, "total", count);
    heading_put_caveats(json, recording);
}
