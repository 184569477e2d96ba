/*
 * The one-file web report: the page, with the report inside it as base64 of a zlib stream. No name
 * or source text is ever part of the markup. page/types.d.ts describes the report's keys.
 */
#include "analysis/caveats.h"
#include "analysis/trace/call_counts.h"
#include "base/memory.h"
#include "formats/base64.h"
#include "formats/exporter.h"
#include "view/about.h"
#include "view/wait_notes.h"
#include "view/web/code.h"
#include "view/web/comparison.h"
#include "view/web/crashes.h"
#include "view/web/latency.h"
#include "view/web/page.h"
#include <string.h>
#include <zlib.h>

static void put_summary(struct json_writer *json, const struct subject *subject,
                        const struct moments *moments)
{
    const struct recording *recording = subject->recording;
    const char *target = recording_string(recording, recording->info.target);
    json_put_visible(json, "title", *target ? target : subject->name);
    json_put_string(json, "mode", recording_mode_name(recording->info.mode));
    json_put_visible(json, "unit", recording_unit(recording));
    json_put_unsigned(json, "count", moments->count);
    json_put_unsigned(json, "duration", moments->duration);
    json_put_unsigned(json, "slice", moments->slice);
    json_put_double(json, "nanosecondsEach", moments->nanoseconds_each);
    json_put_bool(json, "hasTimes", moments->has_times);
    json_put_bool(json, "hasStacks", moments->has_stacks);
    json_put_bool(json, "hasCalls", moments->has_calls);
    json_put_bool(json, "filtered", filter_is_active(subject->filter));
    AUTO_FREE char *about = about_text(subject);
    json_put_string(json, "about", about);
}

static void put_caveats(struct json_writer *json, const struct subject *subject, bool named)
{
    AUTO(caveats_deinit) caveat_vector caveats = {0};
    caveats_collect(subject->recording, &caveats);
    vector_for_each(caveat, &caveats) {
        AUTO_FREE char *text =
            string_format("%s%s%s", named ? subject->name : "", named ? ": " : "", *caveat);
        json_put_visible(json, NULL, text);
    }
}

static void put_threads(struct json_writer *json, const struct columns *columns)
{
    const struct recording *recording = columns->cataloguer->recording;
    uint64_t start = recording->info.start_time;
    json_begin_array(json, "threads");
    vector_for_each(id, &columns->threads.ids) {
        const struct thread *thread = &recording->threads.items[*id];
        json_begin_object(json, NULL);
        json_put_visible(json, "name", recording_string(recording, thread->name));
        json_put_unsigned(json, "tid", thread->tid);
        json_put_unsigned(json, "pid", recording->processes.items[thread->process].pid);
        json_put_unsigned(json, "start", MAX(thread->start_time, start) - start);
        json_put_unsigned(json, "end",
                          thread->end_time ? MAX(thread->end_time, start) - start
                                           : columns->moments->duration);
        json_end_object(json);
    }
    json_end_array(json);
}

static struct error *put_calls(struct json_writer *json, const struct subject *subject,
                               struct cataloguer *cataloguer)
{
    AUTO(map_deinit) struct map calls = {0};
    TRY(call_counts_collect(subject, &calls));
    json_begin_array(json, "calls");
    map_for_each(call, &calls) {
        json_begin_array(json, NULL);
        json_put_unsigned(json, NULL, cataloguer_function(cataloguer, (uint32_t)(call->key >> 32)));
        json_put_unsigned(json, NULL, cataloguer_function(cataloguer, (uint32_t)call->key));
        json_put_unsigned(json, NULL, call->value);
        json_end_array(json);
    }
    json_end_array(json);
    return NULL;
}

static void annotator_cleanup(struct annotator **annotator)
{
    if (*annotator)
        annotator_destroy(*annotator);
}

/* The JSON goes to `json`, and the columns that follow it to `bytes`. */
static struct error *build_report(const struct export_request *request, struct json_writer *json,
                                  struct buffer *bytes)
{
    const struct subject *subject = request->subject;
    AUTO(moments_deinit) struct moments moments = {0};
    TRY(moments_collect(subject, &moments));
    AUTO(annotator_cleanup) struct annotator *annotator = NULL;
    TRY(annotator_create(subject, &annotator));
    AUTO(catalog_deinit) struct catalog catalog;
    catalog_init(&catalog);
    AUTO(cataloguer_deinit)
    struct cataloguer cataloguer = {&catalog, subject->recording, annotator};
    AUTO(columns_deinit) struct columns columns;
    columns_init(&columns, &cataloguer, &moments, subject->filter->no_inline);

    json_begin_object(json, NULL);
    put_summary(json, subject, &moments);
    json_begin_array(json, "caveats");
    put_caveats(json, subject, false);
    if (request->baseline)
        put_caveats(json, request->baseline, true);
    json_end_array(json);
    put_threads(json, &columns);
    TRY(crashes_put(json, &cataloguer));
    if (subject->recording->info.mode == MODE_WALL)
        wait_notes_put_json(json, "blame", subject);
    if (!moments.has_stacks)
        TRY(put_calls(json, subject, &cataloguer));
    TRY(latency_put(json, subject, &columns));
    code_put_listings(json, &columns);
    if (request->baseline)
        TRY(comparison_put(json, bytes, request, &columns));
    else
        columns_append(&columns, COMPARED_NOTHING, bytes);
    TRY(code_put_files(json, subject, &cataloguer, !request->no_source));
    catalog_put(json, &catalog);
    json_end_object(json);
    return NULL;
}

static struct error *write_html(const struct export_request *request)
{
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    FILE *report = open_memstream(&text, &size);
    if (!report)
        memory_exhausted();
    AUTO(buffer_deinit) struct buffer columns = {0};
    struct error *error = build_report(request, &(struct json_writer){report}, &columns);
    putc('\0', report);
    if (!error)
        fwrite(columns.bytes, 1, columns.size, report);
    if (fclose(report))
        memory_exhausted();
    TRY(error);

    uLongf packed_size = compressBound(size);
    AUTO_FREE uint8_t *packed = memory_allocate(packed_size, 1);
    if (compress2(packed, &packed_size, (const uint8_t *)text, size, 4) != Z_OK)
        memory_exhausted();
    AUTO(buffer_deinit) struct buffer encoded = {0};
    base64_append(&encoded, packed, packed_size);
    fputs((const char *)page_head, request->output);
    fwrite(encoded.bytes, 1, encoded.size, request->output);
    fputs((const char *)page_tail, request->output);
    return NULL;
}

static const struct exporter html_exporter = {
    .name = "html",
    .description = "an interactive report in one file, for any browser",
    .suffixes = {".html", ".htm"},
    .compares = true,
    .write = write_html,
};

REGISTRY_ADD(exporter, html_exporter);
