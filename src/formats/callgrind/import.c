/* Callgrind's format. It has callers and callees but no stacks, so only each line's own costs
 * are read. A file may have several parts, each with its own thread and events. */
#include "base/memory.h"
#include "base/text.h"
#include "formats/amounts.h"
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
    SNIFFED_LINES = 200,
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

/* One of the numbers on a line of costs. */
struct cost_column {
    uint16_t kind;
    long double sum; /* in this part */
};

struct reader {
    struct recording *recording;
    struct lines lines;
    struct import_threads threads;
    uint32_t pid, tid;
    struct map numbered[NAME_KIND_COUNT]; /* -> string_id */
    string_id current[NAME_KIND_COUNT];
    string_id function_file; /* the current file is another in inlined code */
    size_t position_count;
    bool has_line; /* as the last position */
    uint64_t positions[POSITION_LIMIT];
    VECTOR(struct cost_column) columns;
    struct amounts amounts;
    struct map rows; /* a line's cost of one kind -> its index in the amounts, plus one */
    bool after_call;
    bool writes_totals, lacks_totals;
};

static void reader_deinit(struct reader *reader)
{
    lines_deinit(&reader->lines);
    import_threads_deinit(&reader->threads);
    for (size_t i = 0; i < NAME_KIND_COUNT; i++)
        map_deinit(&reader->numbered[i]);
    vector_deinit(&reader->columns);
    amounts_deinit(&reader->amounts);
    map_deinit(&reader->rows);
}

/* Xdebug puts this before each part that it appends. */
static bool is_separator(const char *line)
{
    return line[0] == '=';
}

static int recognise(const uint8_t *bytes, size_t size)
{
    AUTO(lines_deinit) struct lines lines = lines_over(bytes, size);
    for (size_t i = 0; i < SNIFFED_LINES && lines_next_content(&lines); i++) {
        const char *line = lines_skip_spaces(lines.text);
        if (text_starts_with(line, "events:"))
            return 80;
        if (line[strspn(line, "abcdefghijklmnopqrstuvwxyz")] != ':' && !is_separator(line))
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
    if (is_numbered && !*text) {
        if (!map_find(&reader->numbered[kind], number))
            recording_add_note(reader->recording, "the file uses names that it never spells out");
        return (string_id)map_value(&reader->numbered[kind], number);
    }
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

/* Cachegrind writes 0 as ".", and costs at the end of a line may be missing. */
static bool take_cost(const char **text, long double *cost)
{
    uint64_t number = 0;
    *cost = 0;
    if (text_starts_with(*text, "0x") && take_number(text, &number))
        *cost = number;
    else if (!lines_take_decimal(text, cost) && **text == '.')
        ++*text;
    const char *end = *text;
    *text = lines_skip_spaces(end);
    return *text > end || !*end;
}

static struct import_stack current_stack(struct reader *reader)
{
    struct recording *recording = reader->recording;
    uint64_t line = reader->has_line ? reader->positions[reader->position_count - 1] : 0;
    location_id location =
        import_named_in(recording, recording_string(recording, reader->current[NAME_MODULE]),
                        recording_string(recording, reader->current[NAME_FUNCTION]),
                        recording_string(recording, reader->function_file),
                        (struct frame){.file = reader->current[NAME_FILE], .line = (uint32_t)line});
    return import_stack_push(recording, (struct import_stack){0}, location);
}

/* With a cost for each instruction, a line comes many times. */
static void add_cost(struct reader *reader, struct amount amount)
{
    struct map_entry *row =
        map_at(&reader->rows, hash_pair(map_key(amount.stack.id, amount.thread), amount.kind));
    if (row->value && amount.value > 0 && amount.stack.id) {
        reader->amounts.items.items[row->value - 1].value += amount.value;
        return;
    }
    amounts_add(&reader->amounts, amount);
    if (amount.value > 0)
        row->value = reader->amounts.items.count;
}

static struct error *read_costs(struct reader *reader, const char *next)
{
    for (size_t i = 0; i < reader->position_count; i++)
        if (!take_position(&next, &reader->positions[i]))
            return lines_expected(&reader->lines, "a position and its costs");
    reader->lacks_totals = reader->writes_totals;
    if (reader->after_call || !*next) { /* a call's costs are also those of the callee's lines */
        reader->after_call = false;
        return NULL;
    }
    struct amount amount = {.stack = current_stack(reader),
                            .thread =
                                import_thread(&reader->threads, reader->recording, reader->pid,
                                              "all", reader->tid, reader->tid ? "thread" : "all")};
    vector_for_each(column, &reader->columns) {
        if (!take_cost(&next, &amount.value))
            return lines_expected(&reader->lines, "a cost");
        amount.kind = column->kind;
        column->sum += amount.value;
        if (amount.value != 0)
            add_cost(reader, amount);
    }
    return *next ? lines_expected(&reader->lines, "no more costs than events") : NULL;
}

static struct error *read_events(struct reader *reader, const char *text)
{
    reader->columns.count = 0;
    AUTO_FREE char *names = string_copy(text);
    char *rest = NULL;
    for (char *name = strtok_r(names, " \t", &rest); name; name = strtok_r(NULL, " \t", &rest))
        TRY(amounts_kind(&reader->amounts, name, strcmp(name, "Ir") == 0 ? "instructions" : name,
                         &vector_push(&reader->columns, (struct cost_column){0})->kind));
    return NULL;
}

static void check_totals(struct reader *reader, const char *text)
{
    reader->lacks_totals = false;
    vector_for_each(column, &reader->columns) {
        long double total;
        if (*text && take_cost(&text, &total) && total != column->sum)
            recording_add_note(reader->recording,
                               "the file's totals are not the sums of its lines, which are shown");
        column->sum = 0;
    }
}

/* Gives the value if the line has this key. */
static const char *value_of(const char *line, const char *key)
{
    return text_starts_with(line, key) ? lines_skip_spaces(line + strlen(key)) : NULL;
}

static struct error *read_header(struct reader *reader, const char *line)
{
    const char *value;
    if ((value = value_of(line, "events:")))
        return read_events(reader, value);
    if ((value = value_of(line, "positions:"))) {
        reader->has_line = strstr(value, "line");
        reader->position_count =
            (size_t)reader->has_line + !!strstr(value, "instr") + !!strstr(value, "bb");
    } else if ((value = value_of(line, "cmd:"))) {
        reader->recording->info.target = recording_intern_string(reader->recording, value);
    } else if ((value = value_of(line, "pid:"))) {
        reader->pid = (uint32_t)strtoul(value, NULL, 10);
    } else if ((value = value_of(line, "thread:"))) {
        reader->tid = (uint32_t)strtoul(value, NULL, 10);
    } else if ((value = value_of(line, "creator:"))) {
        reader->lacks_totals = reader->writes_totals =
            text_starts_with(value, "footfall") || text_starts_with(value, "callgrind-");
    } else if ((value = value_of(line, "totals:"))) {
        check_totals(reader, value);
    } else if (value_of(line, "calls=") || value_of(line, "rcalls=")) {
        reader->after_call = true;
    } else if (!strpbrk(line, ":=")) {
        return lines_expected(&reader->lines, "a key, or a position and its costs");
    }
    return NULL;
}

static struct error *read_line(struct reader *reader)
{
    const char *line = lines_skip_spaces(reader->lines.text), *value;
    if (is_separator(line))
        return NULL;
    if (!isalpha((unsigned char)line[0]))
        return read_costs(reader, line);
    for (size_t i = 0; i < COUNT_OF(name_keys); i++) {
        if (!(value = value_of(line, name_keys[i].key)))
            continue;
        string_id name = read_name(reader, name_keys[i].kind, value);
        if (name_keys[i].is_current)
            reader->current[name_keys[i].kind] = name;
        if (value_of(line, "fl="))
            reader->function_file = name;
        else if (value_of(line, "fn="))
            reader->current[NAME_FILE] = reader->function_file;
        return NULL;
    }
    return read_header(reader, line);
}

static struct error *read_callgrind(const struct import_request *request,
                                    struct recording *recording)
{
    recording->info.flags |= RECORDING_NAMED | RECORDING_NO_TIMES;
    recording_add_note(
        recording,
        "the callgrind format holds no stacks, so a function's total is only its own cost");
    AUTO(reader_deinit)
    struct reader reader = {.recording = recording,
                            .lines = lines_over(request->bytes, request->size),
                            .position_count = 1,
                            .has_line = true,
                            .amounts = {recording}};
    while (lines_next_content(&reader.lines))
        TRY(read_line(&reader));
    recording->finished = !reader.lacks_totals;
    return amounts_finish(&reader.amounts);
}

static const struct importer callgrind_importer = {
    .name = "callgrind", .is_text = true, .recognise = recognise, .read = read_callgrind};
REGISTRY_ADD(importer, callgrind_importer);
