/*
 * The text of `perf script`. A sample is one line that ends in its frame; or a header line, then
 * the frames from the leaf up, each after a tab, then a closing line. With few fields the header is
 * empty, and the closing line usually is.
 */
#include "base/text.h"
#include "formats/perf/script_samples.h"

enum {
    SNIFFED_LINES = 100,
    POLLED_LINES = 10000
};

/* What the first lines show. */
struct script_layout {
    int score; /* as for recognise() */
    unsigned usual_shape;
    bool has_times, has_tabs;
};

struct reader {
    struct recording *recording;
    struct lines lines;
    struct script_layout layout;
    struct script_samples samples;
    bool has_headers;
    bool in_chain;     /* the open sample's frames have lines of their own */
    bool is_bare_name; /* its header could be any short line, unless a chain follows */
    size_t gap;        /* closing lines and empty ones since the last frame or header */
};

static void reader_deinit(struct reader *reader)
{
    lines_deinit(&reader->lines);
    script_samples_deinit(&reader->samples);
}

static bool is_indented(const char *line)
{
    return line[0] == ' ' || line[0] == '\t';
}

/* Folded stacks may be set in columns too, but their names are not padded on the left. */
static bool is_whole_sample(const char *line, const struct script_header *header)
{
    struct script_frame frame;
    if (script_find_frame(line, header, &frame))
        return header->has_fields || is_indented(line);
    return header->is_padded || (header->has_fields && !header->command.length && !*header->rest);
}

/* Without fields, only the chain under it tells a thread's name from any other short line. */
static bool may_begin_sample(const struct lines *lines, const struct script_header *header)
{
    return header->has_fields || header->is_padded ||
           (lines->next < lines->end && *lines->next == '\t');
}

/* A thread's name may look like fields, but -F is the same for all, so most headers show it. */
static unsigned find_usual_shape(const uint8_t *bytes, size_t size)
{
    AUTO(lines_deinit) struct lines lines = lines_over(bytes, size);
    size_t votes[SCRIPT_SHAPE_COUNT] = {0};
    unsigned usual = 0;
    for (size_t seen = 0; seen < POLLED_LINES && lines_next_content(&lines); seen++) {
        if (lines.text[0] == '\t')
            continue;
        struct script_header header = script_parse_header(lines.text, 0);
        unsigned shape = script_header_shape(&header);
        bool may_be_frame = !header.has_time && is_indented(lines.text) &&
                            script_parse_frame(lines.text, &(struct script_frame){0});
        if (shape && !may_be_frame && may_begin_sample(&lines, &header) &&
            ++votes[shape] > votes[usual])
            usual = shape;
    }
    return usual;
}

static struct script_layout survey(const uint8_t *bytes, size_t size)
{
    AUTO(lines_deinit) struct lines lines = lines_over(bytes, size);
    struct script_layout layout = {.usual_shape = find_usual_shape(bytes, size)};
    size_t seen = 0, whole = 0;
    bool has_chains = false, has_frames = false;
    for (; seen < SNIFFED_LINES && lines_next_content(&lines); seen++) {
        struct script_header header = script_parse_header(lines.text, layout.usual_shape);
        struct script_frame frame;
        if (!header.has_time && is_indented(lines.text) && script_parse_frame(lines.text, &frame)) {
            layout.has_tabs |= lines.text[0] == '\t';
            has_chains |= frame.module.length ||
                          (frame.width > SCRIPT_ADDRESS_WIDTH && frame.has_symbol_field) ||
                          (lines.text[0] == '\t' && frame.width == SCRIPT_ADDRESS_WIDTH + 1);
        }
        layout.has_times |= header.has_time;
        has_frames |= script_find_frame(lines.text, &header, &frame);
        whole += is_whole_sample(lines.text, &header) ||
                 (header.has_time && (header.event.length || !*header.rest));
    }
    /* With -F +srcline, every other line is a frame's source. */
    bool has_samples = whole * 3 > seen && (whole > 1 || has_frames || layout.has_times);
    layout.score = has_chains || has_samples ? 60 : 0;
    return layout;
}

static int recognise(const uint8_t *bytes, size_t size)
{
    return survey(bytes, size).score;
}

static void skip_line(struct reader *reader, size_t number)
{
    if (recording_counter(reader->recording, "skipped_lines") == 0)
        recording_add_note(reader->recording,
                           "some lines are neither samples nor frames; the first is line %zu",
                           number);
    recording_add_to_counter(reader->recording, "skipped_lines", 1);
}

static struct error *end_sample(struct reader *reader)
{
    if (reader->is_bare_name && !reader->in_chain && !reader->gap) {
        reader->samples.is_open = false;
        skip_line(reader, reader->lines.number - 1);
    }
    reader->in_chain = reader->is_bare_name = false;
    reader->gap = 0;
    return script_samples_end(&reader->samples);
}

/* A line of --show-task-events, --show-lost-events and the like. */
static void read_other_record(struct recording *recording, const char *text)
{
    static const char lost[] = "PERF_RECORD_LOST lost ";
    uint64_t count;
    if (text_starts_with(text, lost) &&
        (text += strlen(lost), lines_take_number(&text, 10, &count)))
        recording_add_to_counter(recording, COUNTER_LOST, count);
}

/* `frame` is NULL if the line has none. */
static struct error *read_header(struct reader *reader, const struct script_header *header,
                                 const struct script_frame *frame)
{
    TRY(end_sample(reader));
    reader->has_headers = true;
    reader->is_bare_name = !frame && !header->has_fields && !header->is_padded;
    TRY(script_samples_begin(&reader->samples, header));
    if (frame)
        script_samples_add_frame(&reader->samples, frame);
    return NULL;
}

/* Where headers are empty, each sample has two empty lines: also one whose chain has no frames. */
static struct error *read_frame(struct reader *reader, const struct script_frame *frame)
{
    struct script_samples *samples = &reader->samples;
    if (!samples->is_open || (!reader->layout.has_times && reader->gap > reader->has_headers)) {
        size_t count = samples->is_open && !reader->has_headers ? MAX(reader->gap / 2, 1) : 1;
        TRY(end_sample(reader));
        while (count--)
            TRY(script_samples_begin(samples, &(struct script_header){0}));
    }
    if (!reader->in_chain) /* what looked like a frame in the header was a data address */
        samples->frames.count = 0;
    reader->in_chain = true;
    reader->gap = 0;
    script_samples_add_frame(samples, frame);
    return NULL;
}

/* Where an editor has turned the tabs into spaces, a frame is still indented further than the one
 * that is a sample's whole line. */
static bool is_in_chain(const struct reader *reader, const struct script_frame *frame)
{
    if (reader->layout.has_tabs || reader->lines.text[0] != ' ')
        return false;
    if (reader->layout.has_times)
        return true;
    return frame->width > SCRIPT_ADDRESS_WIDTH + 1 &&
           (reader->in_chain || !reader->samples.frames.count);
}

/* What follows a frame: its source, or the line that closes a chain with registers and the like. */
static bool read_frame_detail(struct reader *reader)
{
    const char *line = reader->lines.text;
    if (!reader->samples.frames.count || !is_indented(line))
        return false;
    struct script_text file;
    uint32_t number;
    if (script_parse_source(line, &file, &number) && !text_starts_with(line, " ABI:")) {
        script_samples_set_source(&reader->samples, file, number,
                                  text_ends_with(line, "(inlined)"));
        return true;
    }
    if (text_starts_with(line, "  ") && line[2] != ' ' && strchr(line, ']')) /* an unknown source */
        return true;
    bool closes_chain = reader->in_chain && !reader->gap && line[0] == ' ';
    reader->gap += closes_chain;
    return closes_chain;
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

/* A thread's name may look like an address, a source or a comment, so sure signs come first. */
static struct error *read_line(struct reader *reader)
{
    const char *line = reader->lines.text, *text = lines_skip_spaces(line);
    struct script_frame frame;
    bool may_be_frame = text > line && script_parse_frame(line, &frame);
    if (may_be_frame && line[0] == '\t')
        return read_frame(reader, &frame);
    struct script_header header = script_parse_header(line, reader->layout.usual_shape);
    if (text_starts_with(lines_skip_spaces(header.rest), "PERF_RECORD_")) {
        read_other_record(reader->recording, lines_skip_spaces(header.rest));
        return end_sample(reader);
    }
    if (may_be_frame && !header.has_time && is_in_chain(reader, &frame))
        return read_frame(reader, &frame);
    bool has_frame = script_find_frame(line, &header, &frame);
    if (header.has_time ||
        (has_frame && !reader->layout.has_times && (!reader->in_chain || reader->gap)))
        return read_header(reader, &header, has_frame ? &frame : NULL);

    bool is_usual = header.rest > line &&
                    script_header_shape(&header) == reader->layout.usual_shape &&
                    may_begin_sample(&reader->lines, &header);
    if (text[0] == '#' && (!text[1] || text[1] == ' ') && !is_usual) {
        read_comment(reader->recording, text);
        return NULL;
    }
    if (read_frame_detail(reader))
        return NULL;
    if (reader->layout.has_times ? header.has_task && header.event.length : header.rest > line)
        return read_header(reader, &header, has_frame ? &frame : NULL);
    skip_line(reader, reader->lines.number);
    return reader->gap ? end_sample(reader) : NULL; /* it may be a damaged header */
}

static struct error *read_script(const struct import_request *request, struct recording *recording)
{
    AUTO(reader_deinit)
    struct reader reader = {.recording = recording,
                            .lines = lines_over(request->bytes, request->size),
                            .layout = survey(request->bytes, request->size),
                            .samples = {recording}};
    recording->info.flags |= RECORDING_NAMED;
    while (lines_next(&reader.lines)) {
        if (reader.lines.text[0])
            TRY(error_wrap(read_line(&reader), "line %zu", reader.lines.number));
        else
            reader.gap++;
        if (reader.lines.number % 4096 == 0)
            progress_update(request->progress, "reading",
                            (uint64_t)(reader.lines.next - request->bytes), request->size);
    }
    reader.lines.number++;
    TRY(end_sample(&reader));
    if (!reader.samples.has_had_frames)
        recording_add_note(recording, "no sample has a frame; add ip and sym to perf script's -F");
    return NULL;
}

static const struct importer perf_script_importer = {
    .name = "perf script", .is_text = true, .recognise = recognise, .read = read_script};
REGISTRY_ADD(importer, perf_script_importer);
