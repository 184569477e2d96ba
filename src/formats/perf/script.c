/* The text of `perf script`: for each sample a header line, then its frames from the leaf up. */
#include "base/text.h"
#include "formats/importer.h"
#include "formats/lines.h"
#include "formats/perf/script_line.h"
#include "recording/model/lookup.h"
#include <string.h>

enum {
    SNIFFED_LINES = 8
};

struct pending_frame {
    uint64_t address;
    string_id symbol, module, file;
    uint32_t line;
    bool inlined;
};

struct reader {
    struct recording *recording;
    struct lines lines;
    struct import_threads threads;
    struct map named;

    bool has_times; /* then every header has one, and no other line is taken for a header */
    bool in_sample;
    bool frame_is_from_header; /* a call chain, if one follows, replaces it */
    struct sample sample;
    VECTOR(struct pending_frame) frames;
};

static void reader_deinit(struct reader *reader)
{
    lines_deinit(&reader->lines);
    import_threads_deinit(&reader->threads);
    map_deinit(&reader->named);
    vector_deinit(&reader->frames);
}

static bool is_indented(const char *line)
{
    return line[0] == ' ' || line[0] == '\t';
}

static int recognise(const uint8_t *bytes, size_t size)
{
    AUTO(lines_deinit) struct lines lines = lines_over(bytes, size);
    bool after_header = false;
    for (size_t i = 0; i < SNIFFED_LINES && lines_next_content(&lines); i++) {
        struct script_header header;
        struct script_frame frame;
        if (after_header && is_indented(lines.text) && script_parse_frame(lines.text, &frame))
            return 70;
        after_header = script_parse_header(lines.text, &header);
        bool has_frame = after_header && script_parse_frame(header.rest, &frame);
        if (after_header && header.has_time && (header.event.length || has_frame))
            return 70;
        if (has_frame && frame.module.length)
            return 60;
    }
    return 0;
}

static bool begins_with_times(const uint8_t *bytes, size_t size)
{
    AUTO(lines_deinit) struct lines lines = lines_over(bytes, size);
    struct script_header header;
    for (size_t i = 0; i < SNIFFED_LINES && lines_next_content(&lines); i++)
        if (script_parse_header(lines.text, &header) && header.has_time)
            return true;
    return false;
}

static string_id intern(struct reader *reader, struct script_text text)
{
    return text.length ? recording_intern_bytes(reader->recording, text.start, text.length) : 0;
}

static const char *string_of(struct reader *reader, struct script_text text)
{
    return recording_string(reader->recording, intern(reader, text));
}

static module_id intern_module(struct recording *recording, string_id path)
{
    const char *text = recording_string(recording, path);
    bool is_kernel =
        text_starts_with(text, "[kernel") || strstr(text, "vmlinux") || text_ends_with(text, ".ko");
    struct module module = {.path = path, .kind = is_kernel ? MODULE_KERNEL : MODULE_FILE};
    return path ? recording_intern_module(recording, &module) : 0;
}

/* Code that perf could not name goes by its module, as flame graph scripts have it. */
static string_id name_without_symbol(struct recording *recording, module_id module)
{
    const char *name = module ? lookup_module_name(recording, module) : "unknown";
    AUTO(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text, name[0] == '[' ? "%s" : "[%s]", name);
    return recording_intern_string(recording, buffer_string(&text));
}

/* Makes one location of frames[*count - 1] and those that were inlined into it. */
static location_id take_location(struct reader *reader, size_t *count)
{
    struct recording *recording = reader->recording;
    const struct pending_frame *frames = reader->frames.items;
    struct location location = {.module = intern_module(recording, frames[*count - 1].module),
                                .address = frames[*count - 1].address};
    frame_id frame = 0;
    do {
        const struct pending_frame *pending = &frames[--*count];
        struct function function = {.name = pending->symbol, .module = location.module};
        if (!function.name) {
            function.name = name_without_symbol(recording, location.module);
            function.flags = FUNCTION_NO_SYMBOL;
        }
        struct frame row = {recording_intern_function(recording, &function), pending->file,
                            pending->line, frame};
        frame = recording_intern_frame(recording, &row);
    } while (*count && frames[*count - 1].inlined &&
             frames[*count - 1].address == location.address);
    return import_addressed(&reader->named, recording, location, frame);
}

static struct error *end_sample(struct reader *reader)
{
    if (!reader->in_sample)
        return NULL;
    reader->in_sample = false;
    struct import_stack stack = {0};
    for (size_t count = reader->frames.count; count;)
        stack = import_stack_push(reader->recording, stack, take_location(reader, &count));
    reader->frames.count = 0;
    return import_sample(reader->recording, stack, reader->sample);
}

static void add_frame(struct reader *reader, const struct script_frame *frame)
{
    if (reader->frame_is_from_header)
        reader->frames.count = 0;
    reader->frame_is_from_header = false;
    vector_push(&reader->frames, (struct pending_frame){.address = frame->address,
                                                        .symbol = intern(reader, frame->symbol),
                                                        .module = intern(reader, frame->module),
                                                        .inlined = frame->inlined});
}

static struct error *begin_sample(struct reader *reader, const struct script_header *header)
{
    struct recording *recording = reader->recording;
    TRY(end_sample(reader));
    if (strstr(reader->lines.text, "PERF_RECORD_")) /* from --show-task-events and the like */
        return NULL;
    const char *command = string_of(reader, header->command);
    reader->sample = (struct sample){
        .time = header->time,
        .count = 1,
        .weight = header->has_period ? header->period : 1,
        .thread = import_thread(&reader->threads, recording, header->pid,
                                header->pid == header->tid ? command : NULL, header->tid, command),
        .cpu = (uint16_t)header->cpu,
        .flags = header->has_cpu ? SAMPLE_HAS_CPU : 0,
    };
    if (!header->has_time)
        recording->info.flags |= RECORDING_NO_TIMES;
    const char *event = header->event.length ? string_of(reader, header->event) : "samples";
    TRY(import_event(recording, event, header->has_period ? import_perf_unit(event) : "samples",
                     &reader->sample.event));
    reader->in_sample = true;
    struct script_frame frame;
    bool has_frame = script_parse_frame(header->rest, &frame);
    if (has_frame)
        add_frame(reader, &frame);
    reader->frame_is_from_header = has_frame;
    return NULL;
}

/* Without call chains perf indents the headers too, and a command such as `dd` looks like an
 * address. So a line is a header first if it has what no frame has: a time, or an event. */
static struct error *read_line(struct reader *reader)
{
    const char *line = reader->lines.text;
    struct script_frame frame;
    bool is_frame = reader->in_sample && is_indented(line) && script_parse_frame(line, &frame);
    struct script_header header;
    bool is_header = !(is_frame && line[0] == '\t') && script_parse_header(line, &header);
    if (is_header && !header.has_time)
        is_header = !reader->has_times &&
                    (!is_indented(line) ||
                     (header.event.length && (!is_frame || reader->frame_is_from_header)));
    if (is_header)
        return begin_sample(reader, &header);
    if (is_frame) {
        add_frame(reader, &frame);
        return NULL;
    }

    struct script_text file;
    uint32_t number;
    if (reader->frames.count && is_indented(line) && script_parse_source(line, &file, &number)) {
        struct pending_frame *last = vector_last(&reader->frames);
        last->file = number ? intern(reader, file) : 0;
        last->line = number;
        last->inlined |= text_ends_with(line, "(inlined)");
    } else if (!(is_indented(line) && text_ends_with(line, "]"))) { /* a source that is not known */
        if (recording_counter(reader->recording, "skipped_lines") == 0)
            recording_add_note(reader->recording,
                               "some lines are neither samples nor frames; the first is line %zu",
                               reader->lines.number);
        recording_add_to_counter(reader->recording, "skipped_lines", 1);
    }
    return NULL;
}

/* What `perf script --header` says. */
static void read_comment(struct recording *recording, const char *line)
{
    struct {
        const char *prefix;
        string_id *fact;
    } facts[] = {{"# hostname : ", &recording->info.host},
                 {"# os release : ", &recording->info.kernel_release},
                 {"# cmdline : ", &recording->info.target}};
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (text_starts_with(line, facts[i].prefix))
            *facts[i].fact = recording_intern_string(recording, line + strlen(facts[i].prefix));
}

static struct error *read_script(const struct import_request *request, struct recording *recording)
{
    AUTO(reader_deinit)
    struct reader reader = {.recording = recording,
                            .lines = lines_over(request->bytes, request->size),
                            .has_times = begins_with_times(request->bytes, request->size)};
    recording->info.flags |= RECORDING_NAMED;
    while (lines_next(&reader.lines)) {
        const char *text = lines_skip_spaces(reader.lines.text);
        if (text[0] == '#')
            read_comment(recording, text);
        else if (text[0])
            TRY(error_wrap(read_line(&reader), "line %zu", reader.lines.number));
        if (reader.lines.number % 4096 == 0)
            progress_update(request->progress, "reading",
                            (uint64_t)(reader.lines.next - request->bytes), request->size);
    }
    return end_sample(&reader);
}

static const struct importer perf_script_importer = {
    .name = "perf script", .is_text = true, .recognise = recognise, .read = read_script};
REGISTRY_ADD(importer, perf_script_importer);
