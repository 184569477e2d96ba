#include "view/text/info.h"

#include "analysis/ending.h"
#include "analysis/profile.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include "view/text/crash.h"
#include "view/text/heading.h"
#include <string.h>
#include <sys/wait.h>

struct event_summary {
    uint64_t samples, weight;
};

/* Sums over the samples that the filter chooses, of every event. */
struct info {
    struct recording *recording;
    VECTOR(struct event_summary) events;
    struct recording_totals totals;
};

static void info_init(struct info *info, const struct subject *subject)
{
    struct recording *recording = subject->recording;
    *info = (struct info){.recording = recording};
    vector_resize(&info->events, recording->events.count);
    struct filter filter = *subject->filter;
    AUTO(selection_deinit) struct selection selection;
    selection_init(&selection, recording, &filter);
    AUTO(stack_marker_deinit) struct stack_marker marker = {0};
    vector_for_each(sample, &recording->samples) {
        filter.event = sample->event;
        struct sample chosen = selection_choose(&selection, &marker, sample);
        recording_totals_add(&info->totals, &chosen);
        info->events.items[sample->event].samples += chosen.count;
        info->events.items[sample->event].weight += chosen.weight;
    }
}

static const char *cpu_name(const struct recording *recording)
{
    const struct arch *arch =
        recording->info.isa < ISA_COUNT ? arch_of_isa(recording->info.isa) : NULL;
    return arch ? arch->name : "";
}

static struct number_text start_date(const struct recording *recording)
{
    struct number_text date = {0};
    time_t seconds = (time_t)(recording->info.start_date / NS_PER_SECOND);
    struct tm fields;
    if (seconds && gmtime_r(&seconds, &fields))
        strftime(date.text, sizeof(date.text), "%Y-%m-%dT%H:%M:%SZ", &fields);
    return date;
}

static const char *trace_extent(const struct recording *recording)
{
    if (recording->info.flags & RECORDING_COUNTS_ONLY)
        return "counts";
    return recording->info.flags & RECORDING_TAIL_ONLY ? "last" : "all";
}

static void put_lists(struct json_writer *json, const struct info *info)
{
    const struct recording *recording = info->recording;
    json_begin_array(json, "events");
    for (size_t i = 0; i < recording->events.count; i++) {
        const struct event *event = &recording->events.items[i];
        json_begin_object(json, NULL);
        json_put_string(json, "name", recording_string(recording, event->name));
        json_put_unsigned(json, "frequency", event->frequency);
        json_put_unsigned(json, "period", event->period);
        json_put_unsigned(json, "samples", info->events.items[i].samples);
        json_put_unsigned(json, "weight", info->events.items[i].weight);
        json_put_string(json, "weight_unit", recording_string(recording, event->unit));
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "modules");
    for (module_id id = 1; id < recording->modules.count; id++) {
        json_begin_object(json, NULL);
        json_put_string(json, "path", lookup_module_path(recording, id));
        json_put_string(json, "build_id",
                        recording_string(recording, recording->modules.items[id].build_id));
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_tallies(struct json_writer *json, const struct info *info)
{
    const struct recording *recording = info->recording;
    json_begin_object(json, "stack_ends");
    for (unsigned end = 0; end <= STACK_END_COUNT; end++)
        if (info->totals.by_end[end])
            json_put_unsigned(json, stack_end_key(end), info->totals.by_end[end]);
    json_end_object(json);
    json_begin_object(json, "states");
    for (int state = 0; state < STATE_COUNT; state++)
        json_put_unsigned(json, thread_state_name(state), info->totals.by_state[state]);
    json_end_object(json);
    json_begin_object(json, "counters");
    vector_for_each(counter, &recording->counters)
        json_put_unsigned(json, recording_string(recording, counter->name), counter->value);
    json_end_object(json);
}

static void print_json(FILE *file, const struct info *info)
{
    const struct recording *recording = info->recording;
    const struct recording_info *facts = &recording->info;
    struct json_writer json = {.output = file};
    json_begin_object(&json, NULL);
    crash_put_json(&json, info->recording);
    json_put_string(&json, "mode", recording_mode_name(facts->mode));
    json_put_string(&json, "engine", recording_string(recording, facts->engine));
    json_put_bool(&json, "finished", recording->finished);
    json_put_double(&json, "duration_s", clock_seconds(recording_duration(recording)));
    json_put_unsigned(&json, "processes", recording_process_count(recording));
    json_put_unsigned(&json, "threads", recording_thread_count(recording));
    json_put_unsigned(&json, "samples", info->totals.samples);
    json_put_unsigned(&json, "truncated_stacks", recording_totals_cut(&info->totals));
    json_put_unsigned(&json, "estimated_stacks", info->totals.estimated);
    const char *const always[] = {COUNTER_LOST, COUNTER_THROTTLED, COUNTER_INSTRUCTIONS,
                                  COUNTER_BRANCHES};
    for (size_t i = 0; i < COUNT_OF(always); i++)
        json_put_unsigned(&json, always[i], recording_counter(recording, always[i]));
    json_put_string(&json, "unit", recording_unit(recording));
    json_put_string(&json, "kept", trace_extent(recording));
    json_put_string(&json, "target", recording_string(recording, facts->target));
    json_put_string(&json, "host", recording_string(recording, facts->host));
    json_put_string(&json, "kernel", recording_string(recording, facts->kernel_release));
    json_put_string(&json, "cpu", cpu_name(recording));
    json_put_string(&json, "started", start_date(recording).text);
    put_tallies(&json, info);
    put_lists(&json, info);
    heading_put_caveats(&json, recording);
    json_end_object(&json);
}

/* A line whose value is empty is left out. */
PRINTF_LIKE(3) static void print_line(FILE *file, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *value = string_format_list(format, arguments);
    va_end(arguments);
    AUTO_FREE char *line = string_format("%-14s %s", label, value);
    if (*value) {
        text_print_visible(file, line);
        putc('\n', file);
    }
}

static void print_events(FILE *file, const struct info *info)
{
    const struct recording *recording = info->recording;
    for (size_t i = 0; i < recording->events.count; i++) {
        const struct event *event = &recording->events.items[i];
        const struct event_summary *totals = &info->events.items[i];
        const char *unit = recording_string(recording, event->unit);
        AUTO(buffer_deinit) struct buffer text = {0};
        buffer_append_string(&text, recording_string(recording, event->name));
        if (event->frequency)
            buffer_printf(&text, " at %s Hz", text_count(event->frequency).text);
        else if (event->period)
            buffer_printf(&text, " every %s", text_count(event->period).text);
        buffer_append_string(&text, ": ");
        if (!(recording->info.flags & RECORDING_COUNTS_IN_UNIT) && *unit &&
            strcmp(unit, "samples") != 0)
            buffer_printf(&text, "%s sample%s, ", text_count(totals->samples).text,
                          text_plural(totals->samples));
        if (strcmp(unit, "nanoseconds") == 0)
            buffer_append_string(&text, text_duration(totals->weight).text);
        else if (*unit)
            buffer_printf(&text, "%s %s", text_count(totals->weight).text, unit);
        else
            buffer_printf(&text, "%s sample%s", text_count(totals->samples).text,
                          text_plural(totals->samples));
        print_line(file, "event", "%s", buffer_string(&text));
    }
}

static void print_samples(FILE *file, const struct info *info)
{
    const struct recording_totals *totals = &info->totals;
    print_events(file, info);
    if (!(info->recording->info.flags & RECORDING_COUNTS_IN_UNIT))
        print_line(file, "samples", "%s", text_count(totals->samples).text);
    print_line(file, "lost", "%s",
               text_count(recording_counter(info->recording, COUNTER_LOST)).text);
    for (int state = 0; state < STATE_COUNT && info->recording->info.mode == MODE_WALL; state++)
        print_line(file, thread_state_name(state), "%s (%s)",
                   text_count(totals->by_state[state]).text,
                   text_percent(percent_of(totals->by_state[state], totals->samples), 1).text);
    const char *label = "stacks";
    for (unsigned end = 0; end <= STACK_END_COUNT; end++) {
        if (!totals->by_end[end])
            continue;
        print_line(file, label, "%s (%s) %s%s", text_count(totals->by_end[end]).text,
                   text_percent(percent_of(totals->by_end[end], totals->samples), 2).text,
                   stack_end_is_cut(end) ? "cut: " : "", stack_end_description(end));
        label = "";
    }
}

static void print_counters(FILE *file, const struct recording *recording)
{
    vector_for_each(counter, &recording->counters) {
        AUTO_FREE char *label = string_copy(recording_string(recording, counter->name));
        if (strcmp(label, COUNTER_LOST) == 0 && recording->info.mode != MODE_TRACE)
            continue;
        bool is_time = text_ends_with(label, "_ns");
        label[strlen(label) - (is_time ? strlen("_ns") : 0)] = '\0';
        for (char *gap = label; (gap = strchr(gap, '_'));)
            *gap = ' ';
        print_line(file, label, "%s",
                   is_time ? text_duration(counter->value).text : text_count(counter->value).text);
    }
}

static void print_exit(FILE *file, const struct recording *recording)
{
    const struct process *process = ending_first_process(recording);
    if (!process || !(process->flags & PROCESS_EXITED))
        return;
    uint32_t signal = ending_signal_of(process);
    if (signal)
        print_line(file, "ended", "by %s (%u)", ending_signal_name(signal), signal);
    else
        print_line(file, "ended", "with exit status %d", WEXITSTATUS((int)process->wait_status));
}

static void print_text(const struct output *output, const struct info *info, const char *name)
{
    const struct recording *recording = info->recording;
    const struct recording_info *facts = &recording->info;
    FILE *file = output->file;
    crash_print_in_full(output, info->recording);
    print_line(file, "file", "%s%s", name, recording->finished ? "" : " (cut off)");
    print_line(file, "target", "%s", recording_string(recording, facts->target));
    print_line(file, "mode", "%s", recording_mode_name(facts->mode));
    print_line(file, facts->flags & RECORDING_IMPORTED ? "format" : "engine", "%s",
               recording_string(recording, facts->engine));
    print_line(file, "host", "%s", recording_string(recording, facts->host));
    print_line(file, "kernel", "%s", recording_string(recording, facts->kernel_release));
    print_line(file, "cpu", "%s", cpu_name(recording));
    print_line(file, "started", "%s", start_date(recording).text);
    if (recording_duration(recording))
        print_line(file, "duration", "%s", text_duration(recording_duration(recording)).text);
    print_exit(file, recording);
    print_line(file, "processes", "%s", text_count(recording_process_count(recording)).text);
    print_line(file, "threads", "%s", text_count(recording_thread_count(recording)).text);
    print_line(file, "modules", "%s", text_count(recording->modules.count - 1).text);
    if (facts->mode == MODE_TRACE)
        print_line(file, "kept", "%s", trace_extent(recording));
    else
        print_samples(file, info);
    print_counters(file, recording);
    heading_print_caveats(output, recording, true);
}

void info_print(const struct output *output, const struct subject *subject)
{
    struct info info;
    info_init(&info, subject);
    if (output->json)
        print_json(output->file, &info);
    else
        print_text(output, &info, subject->name);
    vector_deinit(&info.events);
}
