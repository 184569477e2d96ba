#include "view/text/summary.h"

#include "analysis/ending.h"
#include "analysis/library_code.h"
#include "analysis/trace/trace_profile.h"
#include "base/file.h"
#include "base/text.h"
#include "recording/file/reader.h"
#include "recording/model/lookup.h"
#include "view/text/crash.h"
#include "view/text/heading.h"
#include "view/text/report.h"
#include "view/text/waits_summary.h"

enum {
    TOP_FUNCTIONS = 5
};

/* frame_id -> its samples or instructions */
static void sum_frames(struct recording *recording, struct map *by_frame)
{
    if (recording->info.mode == MODE_TRACE) {
        trace_sum_recorded(recording, by_frame);
        return;
    }
    map_for_each(entry, &recording->totals.self)
        map_at(by_frame, lookup_location(recording, (location_id)entry->key))->value +=
            entry->value;
}

static void print_top(const struct output *output, struct recording *recording, uint64_t count)
{
    AUTO(map_deinit) struct map by_frame = {0};
    AUTO(map_deinit) struct map by_function = {0};
    sum_frames(recording, &by_frame);
    uint64_t folded = 0;
    map_for_each(entry, &by_frame) {
        frame_id frame = frame_outside_standard(recording, (frame_id)entry->key);
        folded += frame == entry->key ? 0 : entry->value;
        map_at(&by_function, lookup_canonical(recording, recording->frames.items[frame].function))
            ->value += entry->value;
    }
    AUTO(breakdown_deinit) struct breakdown breakdown = {.key = BY_FUNCTION, .count = count};
    map_for_each(entry, &by_function)
        vector_push(&breakdown.rows,
                    (struct breakdown_row){.id = (uint32_t)entry->key, .self = entry->value});
    breakdown_sort(&breakdown);
    if (breakdown.rows.count)
        report_print_table(output, recording, &breakdown, &(event_columns){0}, TOP_FUNCTIONS);
    if (percent_of(folded, count) >= 1)
        fprintf(output->file,
                "%.0f%% is inlined standard-library code, counted under its caller as by "
                "--fold-std\n",
                percent_of(folded, count));
}

/* A shell would have said so, but footfall stands between. Only the file has the stack. */
static void print_crashes(const struct output *output, struct recording *recording,
                          const char *path)
{
    if (!ending_has_crash(recording))
        return;
    AUTO(recording_cleanup) struct recording *saved = NULL;
    bool may_have_stack = recording->crashes.count || recording->info.mode == MODE_TRACE;
    AUTO_CLOSE int descriptor = may_have_stack ? file_open_regular(path) : -1;
    if (descriptor >= 0)
        error_discard(reader_open(descriptor, path, &saved));
    crash_print(output, saved ?: recording, NULL);
}

static uint64_t samples_of_first_event(const struct recording *recording)
{
    if (recording->events.count < 2)
        return recording->totals.samples;
    uint64_t count = 0;
    map_for_each(entry, &recording->totals.self)
        count += entry->value;
    return count;
}

static void print_other_events(FILE *file, const struct recording *recording, uint64_t count)
{
    AUTO_FREE char *amount = heading_amount(recording->totals.samples - count, "samples");
    fprintf(file, "; %s of ", amount);
    for (size_t i = 1; i < recording->events.count; i++) {
        fputs(i > 1 ? ", " : "", file);
        text_print_visible(file, recording_string(recording, recording->events.items[i].name));
    }
}

void summary_print(const struct output *output, struct recording *recording, const char *path,
                   uint64_t file_size)
{
    bool is_trace = recording->info.mode == MODE_TRACE;
    uint64_t count = is_trace ? recording_counter(recording, COUNTER_INSTRUCTIONS)
                              : samples_of_first_event(recording);
    AUTO_FREE char *description = heading_describe(recording, &(struct filter){0}, count);
    print_crashes(output, recording, path);
    fprintf(output->file, "%sfootfall:%s ", output_style(output, STYLE_HEADING),
            output_style(output, STYLE_PLAIN));
    text_print_visible(output->file, description);
    if (recording->info.mode == MODE_CPU && recording->events.count > 1)
        print_other_events(output->file, recording, count);
    fputs("\nsaved in ", output->file);
    text_print_visible(output->file, path);
    fprintf(output->file, " (%s)", text_size(file_size).text);
    if (is_trace)
        fprintf(output->file, ", %s branches",
                text_count(recording_counter(recording, COUNTER_BRANCHES)).text);
    uint64_t halted = recording_counter(recording, COUNTER_HALTED);
    if (halted)
        fprintf(output->file, "; the target was halted for %s", text_duration(halted).text);
    putc('\n', output->file);
    heading_print_caveats(output, recording, false);
    if (!count)
        heading_print_why_empty(output, recording, false);
    if (!waits_summary_print(output, recording, path, file_size))
        print_top(output, recording, count);
}
