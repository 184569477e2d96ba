#include "view/text/summary.h"

#include "analysis/trace/trace_profile.h"
#include "base/memory.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include "view/text/heading.h"
#include "view/text/report.h"
#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

enum {
    TOP_FUNCTIONS = 5
};

static void sum_samples(struct recording *recording, struct map *by_function)
{
    map_for_each(entry, &recording->totals.self) {
        frame_id frame = lookup_location(recording, (location_id)entry->key);
        map_at(by_function, breakdown_id(recording, BY_FUNCTION, (location_id)entry->key, frame))
            ->value += entry->value;
    }
}

static void print_top(const struct output *output, struct recording *recording, uint64_t count)
{
    AUTO(map_deinit) struct map by_function = {0};
    if (recording->info.mode == MODE_TRACE)
        trace_sum_recorded(recording, &by_function);
    else
        sum_samples(recording, &by_function);
    AUTO(breakdown_deinit) struct breakdown breakdown = {.key = BY_FUNCTION, .count = count};
    map_for_each(entry, &by_function)
        vector_push(&breakdown.rows,
                    (struct breakdown_row){.id = (uint32_t)entry->key, .self = entry->value});
    breakdown_sort(&breakdown);
    if (breakdown.rows.count)
        report_print_table(output, recording, &breakdown, TOP_FUNCTIONS);
}

/* A shell would have said so, but footfall stands between. SIGPIPE and the like are no crash. */
static void print_first_crash(const struct output *output, const struct recording *recording)
{
    vector_for_each(process, &recording->processes) {
        int status = (int)process->wait_status;
        int signal =
            (process->flags & PROCESS_EXITED) && WIFSIGNALED(status) ? WTERMSIG(status) : 0;
        if (signal != SIGSEGV && signal != SIGBUS && signal != SIGILL && signal != SIGFPE &&
            signal != SIGABRT && signal != SIGTRAP && signal != SIGSYS)
            continue;
        AUTO_FREE char *note =
            string_format("process %" PRIu32 " (%s) crashed: %s", process->pid,
                          recording_string(recording, process->name), strsignal(signal));
        heading_print_note(output, note);
        return;
    }
}

void summary_print(const struct output *output, struct recording *recording, const char *path,
                   uint64_t file_size)
{
    bool is_trace = recording->info.mode == MODE_TRACE;
    uint64_t count =
        is_trace ? recording_counter(recording, COUNTER_INSTRUCTIONS) : recording->totals.samples;
    AUTO_FREE char *description = heading_describe(recording, &(struct filter){0}, count);
    fprintf(output->file, "%sfootfall:%s ", output_style(output, STYLE_HEADING),
            output_style(output, STYLE_PLAIN));
    text_print_visible(output->file, description);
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
    print_first_crash(output, recording);
    print_top(output, recording, count);
}
