/*
 * pprof's text forms: the heap profiles of gperftools, jemalloc and Go, and Go's others with
 * ?debug=1. After a heading, a record is its numbers, "@" and its addresses. jemalloc has the
 * numbers on the next line, and Go follows each record with its frames' names, as comments.
 */
#include "base/memory.h"
#include "base/text.h"
#include "formats/amounts.h"
#include "formats/lines.h"
#include "formats/pprof/legacy.h"
#include <math.h>
#include <string.h>

enum legacy_form {
    FORM_NONE,
    FORM_HEAP,       /* objects: bytes [objects: bytes], in use and ever allocated */
    FORM_CONTENTION, /* cycles count */
    FORM_COUNT,
};

enum {
    VALUE_LIMIT = 4
};

/* The event that pprof shows comes first. `value` is its place among a record's numbers. */
static const struct {
    enum legacy_form form;
    const char *name, *unit;
    size_t value;
} columns[] = {
    {FORM_HEAP, "inuse_space", "bytes", 1},
    {FORM_HEAP, "inuse_objects", "inuse_objects", 0},
    {FORM_HEAP, "alloc_space", "bytes", 3},
    {FORM_HEAP, "alloc_objects", "alloc_objects", 2},
    {FORM_CONTENTION, "delay", "nanoseconds", 0},
    {FORM_CONTENTION, "contentions", "contentions", 1},
    {FORM_COUNT, NULL, NULL, 0}, /* the heading names it */
};

struct reader {
    struct recording *recording;
    struct lines lines;
    enum legacy_form form;
    const char *counted;
    double period, cycles_per_second;
    struct legacy_process process;
    struct amounts amounts;

    /* The record that is being read. */
    double values[VALUE_LIMIT];
    u64_vector addresses;
    u32_vector named; /* locations, from the leaf up */
};

static void reader_deinit(struct reader *reader)
{
    lines_deinit(&reader->lines);
    legacy_process_deinit(&reader->process);
    amounts_deinit(&reader->amounts);
    vector_deinit(&reader->addresses);
    vector_deinit(&reader->named);
}

static enum legacy_form form_of(const char *heading)
{
    if (text_starts_with(heading, "heap_v2/") ||
        (text_starts_with(heading, "heap profile:") && strchr(heading, '@')))
        return FORM_HEAP;
    if (text_starts_with(heading, "--- mutex:") || text_starts_with(heading, "--- contention"))
        return FORM_CONTENTION;
    return text_starts_with(heading + strcspn(heading, " "), " profile: total ") ? FORM_COUNT
                                                                                 : FORM_NONE;
}

static int recognise(const uint8_t *bytes, size_t size)
{
    AUTO(lines_deinit) struct lines lines = lines_over(bytes, size);
    return lines_next_content(&lines) && form_of(lines_skip_spaces(lines.text)) ? 80 : 0;
}

/* A heap's heading ends in how many bytes lie between samples, which Go doubles. */
static void read_heading(struct reader *reader, const char *heading)
{
    reader->form = form_of(heading);
    reader->counted =
        recording_string(reader->recording,
                         recording_intern_bytes(reader->recording, heading, strcspn(heading, " ")));
    const char *slash = reader->form == FORM_HEAP ? strrchr(heading, '/') : NULL;
    reader->period = slash ? strtod(slash + 1, NULL) : 1;
    if (strstr(heading, "@ heap/"))
        reader->period = floor(reader->period / 2);
}

/* An object is sampled with a chance that grows with its size. */
static void scale_heap(double period, double *objects, double *bytes)
{
    double scale =
        period > 1 && *objects > 0 && *bytes > 0 ? 1 / (1 - exp(-*bytes / *objects / period)) : 1;
    *objects = trunc(*objects * scale);
    *bytes = trunc(*bytes * scale);
}

static void scale_values(struct reader *reader)
{
    double *values = reader->values;
    if (reader->form == FORM_HEAP) {
        scale_heap(reader->period, &values[0], &values[1]);
        scale_heap(reader->period, &values[2], &values[3]);
    } else if (reader->form == FORM_CONTENTION && reader->period > 0) {
        if (reader->cycles_per_second > 0)
            values[0] = trunc(values[0] * reader->period / (reader->cycles_per_second / 1e9));
        values[1] *= reader->period;
    }
}

static struct error *end_record(struct reader *reader)
{
    struct amount amount = {.thread = reader->process.thread->id};
    if (!reader->named.count)
        amount.stack = legacy_process_stack(&reader->process, &reader->addresses, LOCATION_RETURN);
    else if (reader->named.count + 1 < reader->addresses.count) /* the root is runtime.goexit */
        recording_add_note(
            reader->recording,
            "Go's text leaves some frames of its runtime out; the binary form has them");
    while (reader->named.count)
        amount.stack = import_stack_push(reader->recording, amount.stack,
                                         reader->named.items[--reader->named.count]);
    scale_values(reader);
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        if (columns[i].form != reader->form)
            continue;
        TRY(amounts_kind(&reader->amounts, columns[i].name ?: reader->counted,
                         columns[i].unit ?: reader->counted, &amount.kind));
        amount.value = reader->values[columns[i].value];
        amounts_add(&reader->amounts, amount);
    }
    memset(reader->values, 0, sizeof(reader->values));
    reader->addresses.count = 0;
    return NULL;
}

static bool take_values(struct reader *reader, const char **text)
{
    size_t count = reader->form == FORM_HEAP ? VALUE_LIMIT : reader->form == FORM_COUNT ? 1 : 2;
    for (size_t i = 0; i < count; i++) {
        long double value;
        if (!lines_take_decimal(text, &value))
            return false;
        reader->values[i] = (double)value;
        *text += strspn(*text, " \t:[]");
    }
    return true;
}

static bool take_addresses(struct reader *reader, const char *text)
{
    if (*text++ != '@')
        return false;
    while (text_starts_with(text = lines_skip_spaces(text), "0x")) {
        text += strlen("0x");
        if (!lines_take_number(&text, 16, vector_push(&reader->addresses, 0)))
            return false;
    }
    return !*text;
}

/* "# 0x4a1b2c main.work+0x2c /src/main.go:12", in columns. Other comments say nothing of stacks. */
static void read_named_frame(struct reader *reader, char *text)
{
    char *address = text + strspn(text, "# \t");
    if (!text_starts_with(address, "0x"))
        return;
    char *name = address + strcspn(address, " \t");
    name += strspn(name, " \t");
    char *offset = strstr(name, "+0x"), *colon = strrchr(name, ':');
    bool has_source = offset && colon > offset;
    const char *file = has_source ? lines_skip_spaces(offset + strcspn(offset, " \t")) : NULL;
    if (has_source)
        *offset = *colon = '\0';
    vector_push(&reader->named,
                import_named(reader->recording, NULL, *name ? name : address, file,
                             has_source ? (uint32_t)strtoul(colon + 1, NULL, 10) : 0));
}

static struct error *read_attribute(struct reader *reader, const char *line, const char *value)
{
    if (text_starts_with(line, "format"))
        return error_remedy(error_create("it is the form for Java"),
                            "convert it with pprof -proto");
    if (text_starts_with(line, "cycles/second"))
        reader->cycles_per_second = strtod(value, NULL);
    else if (text_starts_with(line, "sampling period"))
        reader->period = strtod(value, NULL);
    return NULL;
}

static struct error *read_line(struct reader *reader, char *line)
{
    const char *next = line;
    if (line[0] == '#') {
        read_named_frame(reader, line);
        return NULL;
    }
    if (strchr(line, '='))
        return read_attribute(reader, line, strchr(line, '=') + 1);
    if (line[0] == 't' && strchr(line, ':')) { /* jemalloc's, for all threads and then for each */
        next = lines_skip_spaces(strchr(line, ':') + 1);
        if (line[1] != '*' || !reader->addresses.count || take_values(reader, &next))
            return NULL;
    } else {
        TRY(end_record(reader));
        if ((line[0] == '@' || take_values(reader, &next)) && take_addresses(reader, next))
            return NULL;
    }
    return lines_expected(&reader->lines, "a record's numbers and addresses");
}

static bool ends_records(const char *line)
{
    return text_starts_with(line, "MAPPED_LIBRARIES:") || text_starts_with(line, "---");
}

static struct error *read_text(const struct import_request *request, struct recording *recording)
{
    AUTO(reader_deinit)
    struct reader reader = {recording, lines_over(request->bytes, request->size),
                            .amounts = {recording}};
    TRY(legacy_process_init(&reader.process, request, recording, request->bytes, request->size));
    lines_next_content(&reader.lines);
    read_heading(&reader, lines_skip_spaces(reader.lines.text));
    while (lines_next(&reader.lines)) {
        char *line = reader.lines.text + strspn(reader.lines.text, " \t");
        if (ends_records(line))
            break;
        if (*line)
            TRY(read_line(&reader, line));
    }
    TRY(end_record(&reader));
    return amounts_finish(&reader.amounts);
}

static const struct importer pprof_text_importer = {
    .name = "pprof text", .is_text = true, .recognise = recognise, .read = read_text};
REGISTRY_ADD(importer, pprof_text_importer);
