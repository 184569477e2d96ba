#include "formats/perf/script_line.h"

#include "base/clock.h"
#include "base/text.h"
#include "formats/lines.h"
#include <ctype.h>
#include <string.h>

/* A command name has at most 15 bytes, so the fields that matter lie within this many words. */
enum {
    WORD_LIMIT = 16
};

struct words {
    struct script_text items[WORD_LIMIT];
    size_t count;
};

static bool script_text_is(struct script_text text, const char *string)
{
    return text.length == strlen(string) &&
           (!text.length || !memcmp(text.start, string, text.length));
}

static const char *end_of(struct script_text text)
{
    return text.start + text.length;
}

static struct script_text between(const char *start, const char *end)
{
    while (end > start && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    return (struct script_text){start, end > start ? (size_t)(end - start) : 0};
}

static struct words split_words(const char *line)
{
    struct words words = {0};
    for (line = lines_skip_spaces(line); *line && words.count < WORD_LIMIT;) {
        size_t length = strcspn(line, " \t");
        words.items[words.count++] = (struct script_text){line, length};
        line = lines_skip_spaces(line + length);
    }
    return words;
}

static bool is_number(struct script_text word, uint64_t *number)
{
    const char *next = word.start;
    return lines_take_number(&next, 10, number) && next == end_of(word);
}

static bool is_time(struct script_text word, uint64_t *time)
{
    const char *next = word.start;
    uint64_t seconds;
    if (!lines_take_number(&next, 10, &seconds) || (*next != '.' && *next != ','))
        return false;
    *time = seconds * NS_PER_SECOND;
    for (uint64_t scale = NS_PER_SECOND / 10; isdigit((unsigned char)*++next); scale /= 10)
        *time += scale * (uint64_t)(*next - '0');
    return *next == ':' && next + 1 == end_of(word);
}

static bool is_cpu(struct script_text word, uint64_t *cpu)
{
    return word.length > 2 && word.start[0] == '[' && end_of(word)[-1] == ']' &&
           is_number((struct script_text){word.start + 1, word.length - 2}, cpu);
}

/* perf prints -1 for a task that is already gone. */
static bool take_id(const char **text, uint32_t *id)
{
    bool gone = **text == '-';
    *text += gone;
    uint64_t number;
    if (!lines_take_number(text, 10, &number) || number > UINT32_MAX)
        return false;
    *id = gone ? UINT32_MAX : (uint32_t)number;
    return true;
}

static bool is_task(struct script_text word, uint32_t *pid, uint32_t *tid)
{
    const char *next = word.start;
    uint32_t first;
    if (!take_id(&next, &first))
        return false;
    uint32_t second = first;
    if (*next == '/' && (next++, !take_id(&next, &second)))
        return false;
    if (next != end_of(word))
        return false;
    *pid = first;
    *tid = second;
    return true;
}

/* The letters of -F +misc, as in "U" or "Sp". */
static bool is_mode(struct script_text word)
{
    return word.length <= 3 && strspn(word.start, "KUHGgMESp") == word.length;
}

/* Reads the first `count` words from right to left, since a command may hold spaces and digits.
 * False unless they name a task. */
static bool parse_task(const struct words *words, size_t count, struct script_header *header)
{
    const struct script_text *word = words->items;
    if (count > 2 && is_mode(word[count - 1]))
        count--;
    header->has_cpu = count && is_cpu(word[count - 1], &header->cpu);
    count -= header->has_cpu;
    bool has_task = count && is_task(word[count - 1], &header->pid, &header->tid);
    count -= has_task;
    if (count)
        header->command = between(word[0].start, end_of(word[count - 1]));
    return has_task;
}

static bool is_event(struct script_text word)
{
    return word.length > 1 && end_of(word)[-1] == ':';
}

static void take_event(struct script_text word, struct script_header *header)
{
    header->event = (struct script_text){word.start, word.length - 1};
    header->rest = end_of(word);
}

static void parse_timed(const struct words *words, size_t at, struct script_header *header)
{
    header->has_time = true;
    parse_task(words, at, header);
    header->rest = end_of(words->items[at++]);
    if (at < words->count && is_number(words->items[at], &header->period)) {
        /* Before a bare symbol the number is an address that happens to have no letters. */
        uint64_t address;
        const char *after = lines_skip_spaces(end_of(words->items[at]));
        header->has_period =
            !*after || (at + 1 < words->count && is_event(words->items[at + 1])) ||
            (lines_take_number(&after, 16, &address) && (!*after || *after == ' '));
        if (header->has_period)
            header->rest = end_of(words->items[at++]);
    }
    if (at < words->count && is_event(words->items[at]))
        take_event(words->items[at], header);
}

static bool parse_untimed(const struct words *words, struct script_header *header)
{
    size_t count = 1;
    while (count < words->count && !is_event(words->items[count]))
        count++;
    header->rest = "";
    if (count < words->count)
        take_event(words->items[count], header);
    uint32_t id;
    uint64_t cpu;
    header->has_period =
        count > 2 && is_number(words->items[count - 1], &header->period) &&
        (is_task(words->items[count - 2], &id, &id) || is_cpu(words->items[count - 2], &cpu));
    bool has_task = parse_task(words, count - header->has_period, header);
    return has_task || (header->event.length && !*lines_skip_spaces(header->rest));
}

bool script_parse_header(const char *line, struct script_header *header)
{
    *header = (struct script_header){0};
    struct words words = split_words(line);
    for (size_t i = 0; i < words.count; i++) {
        uint64_t time;
        if (is_time(words.items[i], &time)) {
            header->time = time;
            parse_timed(&words, i, header);
            return true;
        }
    }
    return words.count && parse_untimed(&words, header);
}

/* The parenthesis that the one at the end of the text closes, if a space stands before it. */
static const char *find_module(const char *start, const char *end)
{
    if (end == start || end[-1] != ')')
        return NULL;
    size_t depth = 0;
    for (const char *next = end - 1; next > start; next--) {
        depth += *next == ')';
        if (*next == '(' && !--depth)
            return next[-1] == ' ' || next[-1] == '\t' ? next : NULL;
    }
    return NULL;
}

static struct script_text without_offset(struct script_text symbol)
{
    size_t length = symbol.length;
    while (length && isxdigit((unsigned char)symbol.start[length - 1]))
        length--;
    if (length > 3 && length < symbol.length && !memcmp(symbol.start + length - 3, "+0x", 3))
        symbol.length = length - 3;
    return symbol;
}

bool script_parse_frame(const char *line, struct script_frame *frame)
{
    *frame = (struct script_frame){0};
    const char *next = lines_skip_spaces(line);
    if (!lines_take_number(&next, 16, &frame->address) || (*next && *next != ' ' && *next != '\t'))
        return false;
    const char *end = next + strlen(next);
    const char *module = find_module(next, end);
    if (module) {
        frame->module = (struct script_text){module + 1, (size_t)(end - module - 2)};
        frame->inlined = script_text_is(frame->module, "inlined");
        end = module;
    }
    frame->symbol = without_offset(between(lines_skip_spaces(next), end));
    if (frame->inlined || script_text_is(frame->module, "[unknown]"))
        frame->module.length = 0;
    if (script_text_is(frame->symbol, "[unknown]"))
        frame->symbol.length = 0;
    return true;
}

bool script_parse_source(const char *line, struct script_text *file, uint32_t *number)
{
    const char *start = lines_skip_spaces(line);
    size_t length =
        strlen(start) - (text_ends_with(start, " (inlined)") ? strlen(" (inlined)") : 0);
    const char *colon = memrchr(start, ':', length);
    uint64_t value;
    if (!colon || !is_number(between(colon + 1, start + length), &value))
        return false;
    *file = between(start, colon);
    *number = (uint32_t)value;
    return true;
}
