/* Callgrind's format. It has callers and callees but no stacks, so only each line's own cost of the
 * first event is read. */
#include "base/text.h"
#include "formats/importer.h"
#include "formats/lines.h"
#include <ctype.h>
#include <string.h>

enum name_kind {
    NAME_MODULE,
    NAME_FILE,
    NAME_FUNCTION,
    NAME_KIND_COUNT
};
enum {
    SNIFFED_LINES = 40,
    POSITION_LIMIT = 3
};

static const struct {
    const char *key;
    enum name_kind kind;
    bool is_current; /* the others name a callee, but may be where a number gets its name */
} name_keys[] = {
    {"ob=", NAME_MODULE, true},     {"cob=", NAME_MODULE, false},   {"fl=", NAME_FILE, true},
    {"fi=", NAME_FILE, true},       {"fe=", NAME_FILE, true},       {"cfi=", NAME_FILE, false},
    {"cfl=", NAME_FILE, false},     {"jfi=", NAME_FILE, false},     {"fn=", NAME_FUNCTION, true},
    {"cfn=", NAME_FUNCTION, false}, {"jfn=", NAME_FUNCTION, false},
};

struct reader {
    struct recording *recording;
    struct lines lines;
    thread_id thread;
    struct map numbered[NAME_KIND_COUNT]; /* -> string_id */
    string_id current[NAME_KIND_COUNT];
    size_t position_count;
    bool has_line; /* as the last position */
    uint64_t positions[POSITION_LIMIT];
    bool after_call;
    bool expects_totals;
};

static void reader_deinit(struct reader *reader)
{
    lines_deinit(&reader->lines);
    for (size_t i = 0; i < NAME_KIND_COUNT; i++)
        map_deinit(&reader->numbered[i]);
}

static int recognise(const uint8_t *bytes, size_t size)
{
    AUTO(lines_deinit) struct lines lines = lines_over(bytes, size);
    for (size_t i = 0; i < SNIFFED_LINES && lines_next_content(&lines); i++) {
        if (text_starts_with(lines.text, "events:"))
            return 80;
        if (lines.text[strspn(lines.text, "abcdefghijklmnopqrstuvwxyz")] != ':')
            break;
    }
    return 0;
}

/* "(7) name" gives a name its number, and "(7)" uses it. */
static string_id read_name(struct reader *reader, enum name_kind kind, const char *text)
{
    const char *next = text + (*text == '(');
    uint64_t number = 0;
    bool is_numbered = *text == '(' && lines_take_number(&next, 10, &number) && *next == ')';
    text = lines_skip_spaces(is_numbered ? next + 1 : text);
    if (is_numbered && !*text)
        return (string_id)map_value(&reader->numbered[kind], number);
    string_id name =
        strcmp(text, "???") == 0 ? 0 : recording_intern_string(reader->recording, text);
    if (is_numbered)
        map_at(&reader->numbered[kind], number)->value = name;
    return name;
}

static bool take_number(const char **text, uint64_t *number)
{
    bool is_hexadecimal = text_starts_with(*text, "0x");
    *text += is_hexadecimal ? 2 : 0;
    return lines_take_number(text, is_hexadecimal ? 16 : 10, number);
}

/* A position may be relative to the one above it: +3, -1 or *. */
static bool take_position(const char **text, uint64_t *position)
{
    char sign = **text;
    *text += sign == '+' || sign == '-' || sign == '*';
    uint64_t number = 0;
    if (sign != '*' && !take_number(text, &number))
        return false;
    if (sign == '-')
        *position -= number;
    else
        *position = (sign == '+' || sign == '*' ? *position : 0) + number;
    *text = lines_skip_spaces(*text);
    return true;
}

static struct error *read_cost(struct reader *reader)
{
    struct recording *recording = reader->recording;
    const char *next = reader->lines.text;
    for (size_t i = 0; i < reader->position_count; i++)
        if (!take_position(&next, &reader->positions[i]))
            return lines_expected(&reader->lines, "a position and its costs");
    struct sample sample = {.thread = reader->thread};
    if (*next && *next != '.' && !take_number(&next, &sample.count))
        return lines_expected(&reader->lines, "a cost");
    if (reader->after_call || !sample.count) {
        reader->after_call = false;
        return NULL;
    }
    sample.weight = sample.count;
    uint64_t line = reader->has_line ? reader->positions[reader->position_count - 1] : 0;
    location_id location =
        import_named(recording, recording_string(recording, reader->current[NAME_MODULE]),
                     recording_string(recording, reader->current[NAME_FUNCTION]),
                     recording_string(recording, reader->current[NAME_FILE]), (uint32_t)line);
    return import_sample(recording,
                         import_stack_push(recording, (struct import_stack){0}, location), sample);
}

static void read_events(struct recording *recording, char *names)
{
    char *rest = NULL;
    const char *first = strtok_r(names, " \t", &rest);
    if (!first || recording->events.count)
        return;
    import_set_unit(recording, strcmp(first, "Ir") == 0 ? "instructions" : first);
    if (*rest)
        recording_add_note(recording, "only the first event was read, not these: %s", rest);
}

static void read_header(struct reader *reader, char *line)
{
    if (text_starts_with(line, "events:")) {
        read_events(reader->recording, line + strlen("events:"));
    } else if (text_starts_with(line, "positions:")) {
        reader->has_line = strstr(line, "line");
        reader->position_count =
            (size_t)reader->has_line + !!strstr(line, "instr") + !!strstr(line, "bb");
    } else if (text_starts_with(line, "cmd:")) {
        reader->recording->info.target =
            recording_intern_string(reader->recording, lines_skip_spaces(line + strlen("cmd:")));
    } else if (text_starts_with(line, "creator:")) {
        reader->expects_totals = strstr(line, "footfall") || strstr(line, "callgrind");
    } else if (text_starts_with(line, "totals:")) {
        reader->expects_totals = false;
    } else if (text_starts_with(line, "calls=")) {
        reader->after_call = true;
    }
}

static struct error *read_line(struct reader *reader)
{
    char *line = reader->lines.text;
    if (!isalpha((unsigned char)line[0]))
        return read_cost(reader);
    for (size_t i = 0; i < COUNT_OF(name_keys); i++) {
        if (!text_starts_with(line, name_keys[i].key))
            continue;
        string_id name = read_name(reader, name_keys[i].kind, line + strlen(name_keys[i].key));
        if (name_keys[i].is_current)
            reader->current[name_keys[i].kind] = name;
        return NULL;
    }
    read_header(reader, line);
    return NULL;
}

static struct error *read_callgrind(const struct import_request *request,
                                    struct recording *recording)
{
    recording->info.flags |= RECORDING_NAMED | RECORDING_NO_TIMES;
    recording_add_note(
        recording,
        "the callgrind format holds no stacks, so a function's total is only its own cost");
    AUTO(import_threads_deinit) struct import_threads threads = {0};
    AUTO(reader_deinit)
    struct reader reader = {.recording = recording,
                            .lines = lines_over(request->bytes, request->size),
                            .thread = import_thread(&threads, recording, 0, "all", 0, "all"),
                            .position_count = 1,
                            .has_line = true};
    while (lines_next_content(&reader.lines))
        TRY(read_line(&reader));
    recording->finished = !reader.expects_totals;
    return NULL;
}

static const struct importer callgrind_importer = {
    .name = "callgrind", .is_text = true, .recognise = recognise, .read = read_callgrind};
REGISTRY_ADD(importer, callgrind_importer);
