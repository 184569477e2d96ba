#include "view/text/crash.h"

#include "analysis/ending.h"
#include "analysis/function_names.h"
#include "base/file.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include <inttypes.h>

enum {
    BRIEF_STACK = 12,
    FULL_STACK = 128
};

static void print_frame(FILE *file, struct recording *recording, frame_id id)
{
    struct frame frame = recording->frames.items[id];
    fputs("    ", file);
    text_print_visible(file, function_label(recording, frame.function));
    if (frame.file && frame.line) {
        fputs(" at ", file);
        text_print_visible(file, file_base_name(recording_string(recording, frame.file)));
        fprintf(file, ":%" PRIu32, frame.line);
    }
    fputs(frame.inlined_into ? " (inlined)\n" : "\n", file);
}

void crash_print_stack(FILE *file, struct recording *recording, const u32_vector *frames,
                       bool is_cut, size_t limit)
{
    for (size_t i = 0; i < frames->count; i++) {
        if (i == limit / 2 && frames->count > limit + 1) {
            fprintf(file, "    ... %s more\n", text_count(frames->count - limit).text);
            i += frames->count - limit;
        }
        print_frame(file, recording, frames->items[i]);
    }
    if (is_cut)
        fputs("    " MARKER_TRUNCATED "\n", file);
}

/* From the program's own code outwards, since the library's way to abort() says little. */
static void print_brief_stack(FILE *file, struct recording *recording,
                              const struct described_crash *crash)
{
    const u32_vector *frames = &crash->frames;
    size_t own = 0;
    while (own < frames->count && frames->items[own] != crash->culprit)
        own++;
    size_t first = own > BRIEF_STACK / 3 ? own - 1 : 0;
    if (first) {
        print_frame(file, recording, frames->items[0]);
        fprintf(file, "    ... %s more\n", text_count(first - 1).text);
    }
    size_t end = MIN(frames->count, first + BRIEF_STACK);
    for (size_t i = first; i < end; i++)
        print_frame(file, recording, frames->items[i]);
    if (end < frames->count)
        fprintf(file, "    ... %s more: see `footfall info`\n",
                text_count(frames->count - end).text);
    else if (crash->is_cut)
        fputs("    " MARKER_TRUNCATED "\n", file);
}

static void print_crashes(const struct output *output, struct recording *recording,
                          const char *prefix, bool in_full)
{
    AUTO(ending_deinit) struct ending ending;
    ending_find(recording, &ending);
    FILE *file = output->file;
    vector_for_each(crash, &ending.crashes) {
        fputs(output_style(output, STYLE_HOT), file);
        text_print_visible(file, prefix ?: "");
        fputs(prefix ? ": " : "", file);
        text_print_visible(file, crash->summary);
        fprintf(file, "%s\n", output_style(output, STYLE_PLAIN));
        if (in_full)
            crash_print_stack(file, recording, &crash->frames, crash->is_cut, FULL_STACK);
        else if (crash == ending.crashes.items)
            print_brief_stack(file, recording, crash);
    }
    size_t rest = ending.crash_count - ending.crashes.count;
    if (rest)
        fprintf(file, "and %s more crash%s\n", text_count(rest).text, rest == 1 ? "" : "es");
}

void crash_print(const struct output *output, struct recording *recording, const char *prefix)
{
    print_crashes(output, recording, prefix, false);
}

void crash_print_in_full(const struct output *output, struct recording *recording)
{
    print_crashes(output, recording, NULL, true);
}

static void put_frame(struct json_writer *json, struct recording *recording, frame_id id)
{
    struct frame frame = recording->frames.items[id];
    json_begin_object(json, NULL);
    json_put_string(json, "name", function_name(recording, frame.function));
    json_put_string(json, "module",
                    lookup_module_path(recording, lookup_function(recording, id)->module));
    json_put_string(json, "file", recording_string(recording, frame.file));
    json_put_unsigned(json, "line", frame.line);
    json_put_bool(json, "inlined", frame.inlined_into);
    json_end_object(json);
}

static void put_crash(struct json_writer *json, struct recording *recording,
                      const struct described_crash *crash)
{
    const struct process *process = &recording->processes.items[crash->process];
    json_begin_object(json, NULL);
    json_put_string(json, "summary", crash->summary);
    json_put_string(json, "process", recording_string(recording, process->name));
    json_put_unsigned(json, "pid", process->pid);
    if (crash->thread)
        json_put_unsigned(json, "tid", recording->threads.items[crash->thread].tid);
    else
        json_put_null(json, "tid");
    json_put_string(json, "signal", crash->signal ? crash->name : NULL);
    json_put_string(json, "fault", crash->signal ? NULL : crash->name);
    json_put_string(json, "cause", *crash->cause ? crash->cause : NULL);
    if (crash->has_address)
        json_put_address(json, "address", crash->address);
    else
        json_put_null(json, "address");
    json_begin_array(json, "stack");
    vector_for_each(frame, &crash->frames)
        put_frame(json, recording, *frame);
    json_end_array(json);
    json_put_bool(json, "truncated", crash->is_cut);
    json_end_object(json);
}

void crash_put_json(struct json_writer *json, struct recording *recording)
{
    AUTO(ending_deinit) struct ending ending;
    ending_find(recording, &ending);
    json_put_unsigned(json, "crash_count", ending.crash_count);
    json_begin_array(json, "crashes");
    vector_for_each(crash, &ending.crashes)
        put_crash(json, recording, crash);
    json_end_array(json);
}
