#include "formats/perf/script_header.h"

#include "base/clock.h"
#include "base/text.h"
#include <ctype.h>

enum {
    COMMAND_LIMIT = 15, /* bytes, in Linux; other tools that write this text have longer names */
    COMMAND_WORD_LIMIT = 24,
    /* The least that perf pads these to. */
    COMMAND_WIDTH = 16,
    TASK_WIDTH = 5,
    PERIOD_WIDTH = 10,
    TIME_WIDTH = 13
};

static bool is_time(struct script_word word, uint64_t *time)
{
    const char *next = word.start;
    uint64_t seconds, fraction = 0;
    if (!lines_take_number(&next, 10, &seconds) || (*next != '.' && *next != ','))
        return false;
    for (uint64_t scale = NS_PER_SECOND / 10; isdigit((unsigned char)*++next); scale /= 10)
        fraction += scale * (uint64_t)(*next - '0');
    if (*next != ':' || next + 1 != word.end)
        return false;
    *time = seconds * NS_PER_SECOND + fraction;
    return true;
}

static bool is_cpu(struct script_word word, uint64_t *cpu)
{
    return word.start[0] == '[' && word.end[-1] == ']' &&
           script_word_is_number((struct script_word){word.start + 1, word.end - 1}, 10, cpu);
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

static bool is_task(struct script_word word, uint32_t *pid, uint32_t *tid)
{
    const char *next = word.start;
    if (!take_id(&next, pid))
        return false;
    *tid = *pid;
    return (*next != '/' || (next++, take_id(&next, tid))) && next == word.end;
}

static bool is_made_of(struct script_word word, const char *characters)
{
    return word.end > word.start && word.start + strspn(word.start, characters) == word.end;
}

/* The letters of -F +misc, as in "U" or "Sp". */
static bool is_mode(struct script_word word)
{
    return word.end - word.start <= 3 && is_made_of(word, "KUHGgMESp");
}

/* The first word of -F +tod. */
static bool is_date(struct script_word word)
{
    return word.end - word.start == strlen("2000-01-01") && word.start[4] == '-' &&
           is_made_of(word, "0123456789-");
}

static bool is_event(struct script_word word)
{
    return word.end - word.start > 1 && word.end[-1] == ':' &&
           !text_starts_with(word.start, "PERF_RECORD_");
}

/* The fields after a command, which are read from left to right. */
struct scan {
    const char *line;
    struct script_word word;
    struct script_header header;
    bool has_narrow_task;
    bool is_squeezed; /* it lacks perf's padding, so widths tell nothing */
};

static struct script_word peek(const struct scan *scan)
{
    return script_word_at(scan->line, scan->word.end);
}

static void take(struct scan *scan)
{
    scan->header.has_fields = true;
    scan->header.rest = scan->word.end;
    scan->word = peek(scan);
}

/* A lone number may also be a period or an address, which are wider. */
static void take_task(struct scan *scan)
{
    struct script_word word = scan->word;
    uint32_t pid, tid;
    if (!is_task(word, &pid, &tid))
        return;
    struct script_word next = peek(scan);
    uint64_t ignored;
    bool is_sure = memchr(word.start, '/', (size_t)(word.end - word.start)) ||
                   (word.start > scan->line && word.start[-1] == '\t');
    if (!is_sure && (word.width < TASK_WIDTH || word.width >= PERIOD_WIDTH) &&
        !is_cpu(next, &ignored) && !is_mode(next) && !is_date(next) && !is_time(next, &ignored))
        return;
    scan->has_narrow_task = !is_sure && word.width < TASK_WIDTH;
    scan->header.has_task = true;
    scan->header.pid = pid;
    scan->header.tid = tid;
    take(scan);
}

static void take_period(struct scan *scan)
{
    struct script_word word = scan->word, next = peek(scan);
    uint64_t period;
    if (!script_word_is_number(word, 10, &period))
        return;
    bool is_narrow = word.width < PERIOD_WIDTH;
    if (is_narrow ? (scan->header.has_time || scan->header.has_cpu) &&
                        (is_event(next) || !*next.start ||
                         script_word_is_number(next, 16, &(uint64_t){0}))
                  : word.width < SCRIPT_ADDRESS_WIDTH + (size_t)is_event(next)) {
        scan->is_squeezed |= is_narrow;
        scan->header.has_period = true;
        scan->header.period = period;
        take(scan);
    }
}

/* False if the command cannot end at `end`. */
static bool parse_after(const char *line, const char *end, struct script_header *header)
{
    struct scan scan = {line,
                        script_word_at(line, end),
                        {.command = script_text_between(line, end),
                         .is_padded = line[0] == ' ' && end == line + COMMAND_WIDTH,
                         .rest = end}};
    take_task(&scan);
    if ((scan.header.has_cpu = is_cpu(scan.word, &scan.header.cpu)))
        take(&scan);
    if (is_mode(scan.word))
        take(&scan);
    if (is_date(scan.word)) {
        take(&scan);
        take(&scan);
    }
    if ((scan.header.has_time = is_time(scan.word, &scan.header.time))) {
        scan.is_squeezed = scan.word.width < TIME_WIDTH;
        take(&scan);
    }
    take_period(&scan);
    if (is_event(scan.word)) {
        scan.header.event = script_text_between(scan.word.start, scan.word.end - 1);
        take(&scan);
    }

    *header = scan.header;
    if (scan.has_narrow_task && !scan.is_squeezed)
        return false;
    if (header->command.length > COMMAND_LIMIT)
        return header->has_task && header->has_time;
    if (header->has_fields)
        return header->has_time || end <= line + COMMAND_WIDTH;
    return header->is_padded ||
           (line[0] != ' ' && (!*scan.word.start || scan.word.width >= SCRIPT_ADDRESS_WIDTH));
}

unsigned script_header_shape(const struct script_header *header)
{
    const bool has[] = {header->command.length, header->has_task,   header->has_cpu,
                        header->has_time,       header->has_period, header->event.length};
    unsigned shape = 0;
    for (size_t i = 0; i < COUNT_OF(has); i++)
        shape |= (unsigned)has[i] << i;
    return shape;
}

static bool is_better(const struct script_header *header, const struct script_header *best,
                      unsigned usual_shape)
{
    bool is_usual = script_header_shape(header) == usual_shape;
    if (usual_shape && is_usual != (script_header_shape(best) == usual_shape))
        return is_usual;
    return header->rest > best->rest && header->has_time >= best->has_time;
}

/* A command may end after any word. From its true end, the fields reach farthest. */
struct script_header script_parse_header(const char *line, unsigned usual_shape)
{
    struct script_header best = {.rest = line}, header;
    const char *end = line;
    for (size_t words = 0; words < COMMAND_WORD_LIMIT; words++) {
        if (parse_after(line, end, &header) && is_better(&header, &best, usual_shape))
            best = header;
        const char *next = script_word_at(line, end).end;
        if (next == end ||
            (best.has_time && script_text_between(line, next).length > COMMAND_LIMIT))
            break;
        end = next;
    }
    return best;
}
