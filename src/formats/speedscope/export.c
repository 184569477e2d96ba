/* speedscope's own format: each thread's samples, in order of time, weighed by count. */
#include "analysis/function_names.h"
#include "analysis/timeline.h"
#include "base/memory.h"
#include "formats/exporter.h"
#include "formats/json_file.h"
#include "recording/model/lookup.h"
#include <string.h>

struct frame_table {
    u32_vector functions;
    struct map rows; /* function_id -> an index in `functions`, plus one */
};

static void frame_table_deinit(struct frame_table *table)
{
    vector_deinit(&table->functions);
    map_deinit(&table->rows);
}

static uint64_t frame_row(struct frame_table *table, struct recording *recording, frame_id frame)
{
    function_id function = lookup_canonical(recording, recording->frames.items[frame].function);
    struct map_entry *entry = map_at(&table->rows, function);
    if (!entry->value) {
        vector_push(&table->functions, function);
        entry->value = table->functions.count;
    }
    return entry->value - 1;
}

static const char *speedscope_unit(const struct recording *recording)
{
    const char *unit = recording_unit(recording);
    return strcmp(unit, "nanoseconds") == 0 || strcmp(unit, "bytes") == 0 ? unit : "none";
}

static void put_identity(struct json_writer *json, const struct timeline_thread *thread)
{
    AUTO_FREE char *title = thread->thread->tid
                                ? string_format("%s (%u)", thread->name, thread->thread->tid)
                                : string_copy(thread->name);
    json_put_string(json, "name", title);
    json_begin_object(json, "footfall");
    json_put_unsigned(json, "pid", thread->process->pid);
    json_put_string(json, "process", thread->process_name);
    json_put_unsigned(json, "tid", thread->thread->tid);
    json_put_string(json, "thread", thread->name);
    json_end_object(json);
}

static void put_thread(struct json_writer *json, const struct timeline *timeline,
                       const struct timeline_thread *thread, struct frame_table *table)
{
    json_begin_object(json, NULL);
    json_put_string(json, "type", "sampled");
    put_identity(json, thread);
    json_put_string(json, "unit", speedscope_unit(timeline->recording));
    json_put_unsigned(json, "startValue", 0);
    json_put_unsigned(json, "endValue", thread->count);

    AUTO(vector_deinit) u32_vector frames = {0};
    AUTO(vector_deinit) u64_vector weights = {0};
    json_begin_array(json, "samples");
    for (const struct timeline_run *run = thread->first; run < thread->end; run++) {
        if (weights.count && run[-1].stack == run->stack) {
            *vector_last(&weights) += run->count;
            continue;
        }
        vector_push(&weights, run->count);
        timeline_frames(timeline, run->stack, &frames);
        json_begin_array(json, NULL);
        vector_for_each(frame, &frames)
            json_put_unsigned(json, NULL, frame_row(table, timeline->recording, *frame));
        json_end_array(json);
    }
    json_end_array(json);
    json_begin_array(json, "weights");
    vector_for_each(weight, &weights)
        json_put_unsigned(json, NULL, *weight);
    json_end_array(json);
    json_end_object(json);
}

static void put_frames(struct json_writer *json, struct recording *recording,
                       const struct frame_table *table)
{
    json_begin_object(json, "shared");
    json_begin_array(json, "frames");
    vector_for_each(id, &table->functions) {
        json_begin_object(json, NULL);
        json_put_string(json, "name", function_name(recording, *id));
        const struct function *function = &recording->functions.items[*id];
        if (function->file)
            json_put_string(json, "file", recording_string(recording, function->file));
        if (function->line)
            json_put_unsigned(json, "line", function->line);
        if (function->module)
            json_put_string(
                json, "module",
                recording_string(recording, recording->modules.items[function->module].path));
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static struct error *write_speedscope(const struct export_request *request)
{
    AUTO(timeline_deinit) struct timeline timeline = {0};
    TRY(timeline_collect(request->subject, &timeline));
    struct json_writer json = {.output = request->output};
    json_begin_object(&json, NULL);
    json_put_string(&json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_put_string(&json, "exporter", "footfall@" FOOTFALL_VERSION);
    json_put_string(&json, "name", request->subject->name);
    json_file_put_origin(&json, timeline.recording, false);

    AUTO(frame_table_deinit) struct frame_table table = {0};
    const struct timeline_thread *heaviest = timeline.threads.items;
    json_begin_array(&json, "profiles");
    vector_for_each(thread, &timeline.threads) {
        put_thread(&json, &timeline, thread, &table);
        heaviest = thread->count > heaviest->count ? thread : heaviest;
    }
    json_end_array(&json);
    if (heaviest)
        json_put_signed(&json, "activeProfileIndex", heaviest - timeline.threads.items);
    put_frames(&json, timeline.recording, &table);
    json_end_object(&json);
    return NULL;
}

static const struct exporter speedscope_exporter = {
    .name = "speedscope",
    .description = "for speedscope",
    .suffixes = {".speedscope.json", ".speedscope"},
    .write = write_speedscope,
};
REGISTRY_ADD(exporter, speedscope_exporter);
