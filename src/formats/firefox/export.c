/*
 * The Firefox Profiler's processed format, in its version 49, which every later profiler upgrades.
 * Each thread has tables of its own, and a table is an object with an array for each column.
 */
#include "analysis/function_names.h"
#include "analysis/timeline.h"
#include "base/clock.h"
#include "base/memory.h"
#include "formats/exporter.h"
#include "formats/json_file.h"
#include "recording/model/lookup.h"
#include <string.h>

enum {
    GECKO_VERSION = 24,
    PROCESSED_VERSION = 49,
    MOST_COLUMNS = 5
};
enum category {
    CATEGORY_OTHER,
    CATEGORY_USER,
    CATEGORY_KERNEL,
    CATEGORY_JIT
};
static const char *const categories[][2] = {
    {"Other", "grey"}, {"User", "yellow"}, {"Kernel", "orange"}, {"JIT", "green"}};

#define ABSENT INT64_MIN /* written as null */

struct row {
    int64_t cells[MOST_COLUMNS];
};

struct thread_table {
    VECTOR(struct row) rows;
    struct map known; /* our key -> row number */
};

enum {
    STRINGS,
    RESOURCES,
    FUNCTIONS,
    FRAMES,
    STACKS,
    THREAD_TABLE_COUNT
};
enum {
    FRAME_CATEGORY_CELL = 1
};

struct thread_writer {
    struct json_writer *json;
    const struct timeline *timeline;
    struct recording *recording;
    struct thread_table tables[THREAD_TABLE_COUNT];
    struct map whole_stacks; /* stack_id -> its row */
};

static void thread_writer_deinit(struct thread_writer *writer)
{
    for (size_t i = 0; i < THREAD_TABLE_COUNT; i++) {
        vector_deinit(&writer->tables[i].rows);
        map_deinit(&writer->tables[i].known);
    }
    map_deinit(&writer->whole_stacks);
}

static int64_t intern_row(struct thread_table *table, uint64_t key, struct row row)
{
    struct map_entry *entry = map_find(&table->known, key);
    if (!entry) {
        entry = map_add(&table->known, key);
        entry->value = table->rows.count;
        vector_push(&table->rows, row);
    }
    return (int64_t)entry->value;
}

static int64_t string_row(struct thread_writer *writer, string_id string)
{
    return intern_row(&writer->tables[STRINGS], string, (struct row){{string}});
}

static int64_t resource_row(struct thread_writer *writer, module_id module)
{
    if (!module)
        return -1;
    string_id name =
        recording_intern_string(writer->recording, lookup_module_name(writer->recording, module));
    return intern_row(&writer->tables[RESOURCES], module,
                      (struct row){{module - 1, string_row(writer, name)}});
}

static enum category category_of(const struct recording *recording, const struct function *function)
{
    if (function->flags & FUNCTION_MARKER)
        return CATEGORY_OTHER;
    enum module_kind kind = recording->modules.items[function->module].kind;
    if (kind == MODULE_KERNEL)
        return CATEGORY_KERNEL;
    return kind == MODULE_ANONYMOUS ? CATEGORY_JIT : CATEGORY_USER;
}

static int64_t frame_row(struct thread_writer *writer, frame_id id, uint32_t inline_depth)
{
    struct recording *recording = writer->recording;
    struct frame frame = recording->frames.items[id];
    function_id canonical = lookup_canonical(recording, frame.function);
    struct function function = recording->functions.items[canonical];
    string_id file = function.file ? function.file : frame.file;
    string_id name = recording_intern_string(recording, function_name(recording, canonical));
    struct row described = {{string_row(writer, name), resource_row(writer, function.module),
                             file ? string_row(writer, file) : ABSENT,
                             function.line ? (int64_t)function.line : ABSENT}};
    struct row row = {{intern_row(&writer->tables[FUNCTIONS], canonical, described),
                       category_of(recording, &function), inline_depth,
                       frame.line && frame.file == file ? (int64_t)frame.line : ABSENT}};
    return intern_row(&writer->tables[FRAMES], id, row);
}

static int64_t stack_row(struct thread_writer *writer, stack_id stack)
{
    const struct map_entry *known = map_find(&writer->whole_stacks, stack);
    if (known)
        return (int64_t)known->value;
    AUTO(vector_deinit) u32_vector frames = {0};
    timeline_frames(writer->timeline, stack, &frames);
    int64_t prefix = ABSENT;
    uint32_t inline_depth = 0;
    vector_for_each(id, &frames) {
        inline_depth = writer->recording->frames.items[*id].inlined_into ? inline_depth + 1 : 0;
        int64_t frame = frame_row(writer, *id, inline_depth);
        int64_t category = writer->tables[FRAMES].rows.items[frame].cells[FRAME_CATEGORY_CELL];
        prefix = intern_row(&writer->tables[STACKS],
                            map_key(prefix == ABSENT ? 0 : (uint32_t)prefix + 1, (uint32_t)frame),
                            (struct row){{prefix, frame, category}});
    }
    map_add(&writer->whole_stacks, stack)->value = (uint64_t)prefix;
    return prefix;
}

static void put_cell(struct json_writer *json, int64_t cell)
{
    if (cell == ABSENT)
        json_put_null(json, NULL);
    else
        json_put_signed(json, NULL, cell);
}

/* A column that the format requires and that has one value throughout. */
struct constant_column {
    const char *name;
    int64_t value;
};

/* Both lists end with a name of NULL. The caller ends the object. */
static void begin_table(struct json_writer *json, const char *name,
                        const struct thread_table *table, const char *const *columns,
                        const struct constant_column *constants)
{
    json_begin_object(json, name);
    json_put_unsigned(json, "length", table->rows.count);
    for (size_t i = 0; columns[i]; i++) {
        json_begin_array(json, columns[i]);
        vector_for_each(row, &table->rows)
            put_cell(json, row->cells[i]);
        json_end_array(json);
    }
    for (; constants && constants->name; constants++) {
        json_begin_array(json, constants->name);
        for (size_t i = 0; i < table->rows.count; i++)
            put_cell(json, constants->value);
        json_end_array(json);
    }
}

#define COLUMNS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define CONSTANTS(...) ((const struct constant_column[]){__VA_ARGS__, {0}})

static void put_false_column(struct json_writer *json, const char *name, size_t length)
{
    json_begin_array(json, name);
    while (length--)
        json_put_bool(json, NULL, false);
    json_end_array(json);
}

static void put_tables(const struct thread_writer *writer)
{
    enum {
        RESOURCE_LIBRARY = 1
    };
    struct json_writer *json = writer->json;
    const struct thread_table *tables = writer->tables;
    const struct thread_table empty = {0};
    begin_table(json, "stackTable", &tables[STACKS], COLUMNS("prefix", "frame", "category"),
                CONSTANTS({"subcategory", 0}));
    json_end_object(json);
    begin_table(
        json, "frameTable", &tables[FRAMES], COLUMNS("func", "category", "inlineDepth", "line"),
        CONSTANTS({"address", -1}, {"subcategory", 0}, {"nativeSymbol", ABSENT},
                  {"innerWindowID", ABSENT}, {"implementation", ABSENT}, {"column", ABSENT}));
    json_end_object(json);
    begin_table(json, "funcTable", &tables[FUNCTIONS],
                COLUMNS("name", "resource", "fileName", "lineNumber"),
                CONSTANTS({"columnNumber", ABSENT}));
    put_false_column(json, "isJS", tables[FUNCTIONS].rows.count);
    put_false_column(json, "relevantForJS", tables[FUNCTIONS].rows.count);
    json_end_object(json);
    begin_table(json, "resourceTable", &tables[RESOURCES], COLUMNS("lib", "name"),
                CONSTANTS({"host", ABSENT}, {"type", RESOURCE_LIBRARY}));
    json_end_object(json);
    begin_table(json, "nativeSymbols", &empty,
                COLUMNS("address", "functionSize", "libIndex", "name"), NULL);
    json_end_object(json);
    begin_table(json, "markers", &empty,
                COLUMNS("data", "name", "startTime", "endTime", "phase", "category"), NULL);
    json_end_object(json);
    json_begin_array(json, "stringArray");
    vector_for_each(row, &tables[STRINGS].rows)
        json_put_string(json, NULL, recording_string(writer->recording, (string_id)row->cells[0]));
    json_end_array(json);
}

static void put_milliseconds(struct json_writer *json, const char *key, uint64_t ns)
{
    json_put_double(json, key, (double)ns / NS_PER_MS);
}

static void put_samples(struct thread_writer *writer, const struct timeline_thread *thread)
{
    struct json_writer *json = writer->json;
    const struct timeline_run *run;
    json_begin_object(json, "samples");
    json_put_signed(json, "length", thread->end - thread->first);
    json_put_string(json, "weightType", "samples");
    json_begin_array(json, "stack");
    for (run = thread->first; run < thread->end; run++)
        put_cell(json, stack_row(writer, run->stack));
    json_end_array(json);
    json_begin_array(json, "time");
    for (run = thread->first; run < thread->end; run++)
        put_milliseconds(json, NULL, run->time);
    json_end_array(json);
    json_begin_array(json, "weight");
    for (run = thread->first; run < thread->end; run++)
        json_put_unsigned(json, NULL, run->count);
    json_end_array(json);
    json_begin_array(json, "threadCPUDelta"); /* since the sample before */
    for (run = thread->first; run < thread->end; run++) {
        bool ran = run > thread->first && run[-1].state == STATE_RUNNING;
        json_put_unsigned(json, NULL, ran ? run[-1].duration : 0);
    }
    json_end_array(json);
    json_end_object(json);
}

static void put_empty_array(struct json_writer *json, const char *key)
{
    json_begin_array(json, key);
    json_end_array(json);
}

/* Ids must be unique, yet an exec or a merge repeats them: a repeat gets a suffix, as in 12.1. */
static void put_id(struct json_writer *json, const char *key, uint32_t id, uint64_t repeat)
{
    AUTO_FREE char *text = string_format(repeat ? "%u.%u" : "%u", id, (unsigned)repeat);
    json_put_string(json, key, text);
}

struct id_repeats {
    struct map pids, tids; /* how many rows have had each */
    struct map processes;  /* process_id -> its repeat, plus one */
};

static void put_thread(struct json_writer *json, const struct timeline *timeline,
                       const struct timeline_thread *thread, struct id_repeats *repeats)
{
    struct map_entry *process = map_at(&repeats->processes, thread->thread->process);
    if (!process->value)
        process->value = ++map_at(&repeats->pids, thread->process->pid)->value;
    json_begin_object(json, NULL);
    json_put_string(json, "name", thread->name);
    json_put_string(json, "processName", thread->process_name);
    put_id(json, "pid", thread->process->pid, process->value - 1);
    put_id(json, "tid", thread->thread->tid, map_at(&repeats->tids, thread->thread->tid)->value++);
    json_put_bool(json, "isMainThread", thread->thread->tid == thread->process->pid);
    json_put_string(json, "processType", "default");
    json_put_unsigned(json, "processStartupTime", 0);
    json_put_null(json, "processShutdownTime");
    put_milliseconds(json, "registerTime", thread->first->time);
    put_milliseconds(json, "unregisterTime", thread->end[-1].time + thread->end[-1].duration);
    put_empty_array(json, "pausedRanges");
    AUTO(thread_writer_deinit) struct thread_writer writer = {json, timeline, timeline->recording};
    put_samples(&writer, thread);
    put_tables(&writer);
    json_end_object(json);
}

static void put_categories(struct json_writer *json)
{
    json_begin_array(json, "categories");
    for (size_t i = 0; i < COUNT_OF(categories); i++) {
        json_begin_object(json, NULL);
        json_put_string(json, "name", categories[i][0]);
        json_put_string(json, "color", categories[i][1]);
        json_begin_array(json, "subcategories");
        json_put_string(json, NULL, "Other");
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_meta(struct json_writer *json, const struct timeline *timeline, const char *name)
{
    static const char *const truths[] = {"symbolicated", "usesOnlyOneStackType",
                                         "doesNotUseFrameImplementation",
                                         "sourceCodeIsNotOnSearchfox"};
    const struct recording *recording = timeline->recording;
    json_begin_object(json, "meta");
    json_put_unsigned(json, "version", GECKO_VERSION);
    json_put_unsigned(json, "preprocessedProfileVersion", PROCESSED_VERSION);
    json_put_string(json, "product",
                    recording->info.target ? recording_string(recording, recording->info.target)
                                           : name);
    json_put_string(json, "importedFrom", "footfall");
    json_file_put_origin(json, recording, timeline->has_times);
    put_milliseconds(json, "interval", timeline->interval);
    put_milliseconds(json, "startTime", recording->info.start_date);
    json_put_unsigned(json, "processType", 0);
    json_put_unsigned(json, "stackwalk", 1);
    for (size_t i = 0; i < COUNT_OF(truths); i++)
        json_put_bool(json, truths[i], true);
    json_begin_object(json, "sampleUnits");
    json_put_string(json, "time", "ms");
    json_put_string(json, "eventDelay", "ms");
    json_put_string(json, "threadCPUDelta", "ns");
    json_end_object(json);
    put_categories(json);
    put_empty_array(json, "markerSchema");
    json_end_object(json);
}

static void put_libraries(struct json_writer *json, const struct recording *recording)
{
    json_begin_array(json, "libs");
    for (module_id id = 1; id < recording->modules.count; id++) {
        const struct module *module = &recording->modules.items[id];
        json_begin_object(json, NULL);
        json_put_string(json, "name", lookup_module_name(recording, id));
        json_put_string(json, "debugName", lookup_module_name(recording, id));
        json_put_string(json, "path", recording_string(recording, module->path));
        json_put_string(json, "debugPath", recording_string(recording, module->path));
        json_put_string(json, "codeId",
                        module->build_id ? recording_string(recording, module->build_id) : NULL);
        json_put_string(json, "breakpadId", "");
        json_put_string(json, "arch", "");
        json_end_object(json);
    }
    json_end_array(json);
}

static struct error *write_firefox(const struct export_request *request)
{
    AUTO(timeline_deinit) struct timeline timeline = {0};
    TRY(timeline_collect(request->subject, &timeline));
    struct json_writer json = {.output = request->output};
    json_begin_object(&json, NULL);
    put_meta(&json, &timeline, request->subject->name);
    put_libraries(&json, timeline.recording);
    struct id_repeats repeats = {0};
    json_begin_array(&json, "threads");
    vector_for_each(thread, &timeline.threads)
        put_thread(&json, &timeline, thread, &repeats);
    json_end_array(&json);
    json_end_object(&json);
    map_deinit(&repeats.pids);
    map_deinit(&repeats.tids);
    map_deinit(&repeats.processes);
    return NULL;
}

static const struct exporter firefox_exporter = {
    .name = "firefox",
    .description = "for the Firefox Profiler",
    .suffixes = {".firefox.json", ".firefox"},
    .write = write_firefox,
};
REGISTRY_ADD(exporter, firefox_exporter);
