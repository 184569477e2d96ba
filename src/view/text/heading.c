#include "view/text/heading.h"

#include "analysis/caveats.h"
#include "base/text.h"
#include <string.h>

enum {
    TARGET_WIDTH = 160
};

char *heading_describe(const struct recording *recording, uint16_t event, uint64_t count)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s %s", text_count(count).text, recording_unit(recording));
    bool sampled =
        recording->info.mode != MODE_TRACE && !(recording->info.flags & RECORDING_COUNTS_IN_UNIT);
    const char *name = recording_string(
        recording, event < recording->events.count ? recording->events.items[event].name : 0);
    if (sampled && *name && strcmp(name, recording_unit(recording)) != 0)
        buffer_printf(&text, " of %s", name);
    if (recording_duration(recording))
        buffer_printf(&text, " in %s", text_duration(recording_duration(recording)).text);
    if (recording_process_count(recording) > 1)
        buffer_printf(&text, ", %s processes", text_count(recording_process_count(recording)).text);
    if (recording_thread_count(recording) > MAX(recording_process_count(recording), 1))
        buffer_printf(&text, ", %s threads", text_count(recording_thread_count(recording)).text);
    double complete;
    if (caveats_complete_percent(recording, &complete))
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
    const char *target = recording_string(recording, recording->info.target);
    fputs(output_style(output, STYLE_HEADING), output->file);
    text_print_shortened(output->file, *target ? target : subject->name, TARGET_WIDTH);
    fprintf(output->file, "%s\n", output_style(output, STYLE_PLAIN));
    AUTO_FREE char *description = heading_describe(recording, subject->filter->event, count);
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
    json_put_string(json, "mode", recording_mode_name(recording->info.mode));
    json_put_string(json, "unit", recording_unit(recording));
    json_put_string(json, "event", recording_string(recording, event.name));
    json_put_string(json, "weight_unit", recording_string(recording, event.unit));
    json_put_unsigned(json, "total", count);
    heading_put_caveats(json, recording);
}
