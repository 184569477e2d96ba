/* Folded stacks: "root;...;leaf COUNT" a line. Names may hold spaces, commas and parentheses. */
#include "formats/amounts.h"
#include "formats/lines.h"
#include <string.h>

enum {
    SNIFFED_LINES = 20
};

/* A thread may be called "#1", so a '#' alone does not make a comment. */
static bool next_stack_line(struct lines *lines)
{
    while (lines_next(lines)) {
        const char *text = lines_skip_spaces(lines->text);
        bool is_comment = text[0] == '#' && (text[1] == ' ' || !strchr(text, ';'));
        if (text[0] && !is_comment)
            return true;
    }
    return false;
}

static bool is_space(char character)
{
    return character == ' ' || character == '\t';
}

/* Cuts the count off the end of a line. What is left may be empty, for samples without a stack. */
static bool cut_count(char *text, long double *count)
{
    char *start = text + strlen(text);
    while (start > text && !is_space(start[-1]))
        start--;
    const char *next = start;
    if (start == text || !lines_take_decimal(&next, count) || *next)
        return false;
    while (start > text && is_space(start[-1]))
        start--;
    *start = '\0';
    return true;
}

/* Nearly any text that ends in numbers fits, so every other format comes first. */
static int recognise(const uint8_t *bytes, size_t size)
{
    AUTO(lines_deinit) struct lines lines = lines_over(bytes, size);
    size_t seen = 0;
    size_t counted = 0;
    size_t nested = 0;
    for (; seen < SNIFFED_LINES && next_stack_line(&lines); seen++) {
        long double count;
        bool has_count = cut_count(lines.text, &count);
        counted += has_count;
        nested += has_count && strchr(lines.text, ';');
    }
    if (nested && counted * 2 >= seen)
        return 30;
    return seen && counted == seen ? 10 : 0;
}

/* difffolded.pl writes two counts on every line. A name may end in a number too, but hardly all. */
static bool is_differential(const struct import_request *request)
{
    AUTO(lines_deinit) struct lines lines = lines_over(request->bytes, request->size);
    for (long double before, after; next_stack_line(&lines);)
        if (!cut_count(lines.text, &after) || !cut_count(lines.text, &before))
            return false;
    return true;
}

static struct import_stack read_stack(struct recording *recording, char *text, struct map *known)
{
    struct import_stack stack = {0};
    for (char *name; (name = strsep(&text, ";"));) {
        if (!*name)
            continue;
        struct map_entry *entry = map_at(known, recording_intern_string(recording, name));
        if (!entry->value)
            entry->value = import_named(recording, NULL, name, NULL, 0);
        stack = import_stack_push(recording, stack, (location_id)entry->value);
    }
    return stack;
}

/* In the order in which their counts are cut off a line. */
static struct error *add_kinds(const struct import_request *request, struct amounts *amounts)
{
    uint16_t kind;
    if (!is_differential(request))
        return amounts_kind(amounts, "samples", "samples", &kind);
    recording_add_note(amounts->recording, "every line ends in two counts, so the file was read as "
                                           "differential: the events `before` and `after`");
    TRY(amounts_kind(amounts, "after", "samples", &kind));
    return amounts_kind(amounts, "before", "samples", &kind);
}

static struct error *read_folded(const struct import_request *request, struct recording *recording)
{
    recording->info.flags |= RECORDING_NAMED | RECORDING_NO_TIMES;
    AUTO(import_threads_deinit) struct import_threads threads = {0};
    thread_id thread = import_thread(&threads, recording, 0, "all", 0, "all");
    AUTO(amounts_deinit) struct amounts amounts = {recording};
    TRY(add_kinds(request, &amounts));
    AUTO(lines_deinit) struct lines lines = lines_over(request->bytes, request->size);
    AUTO(map_deinit) struct map known = {0};
    while (next_stack_line(&lines)) {
        long double counts[2] = {0};
        for (size_t i = 0; i < amounts.kinds.count; i++) {
            if (!cut_count(lines.text, &counts[i]))
                return lines_expected(&lines, "a stack, a space and a number");
            if (counts[i] < 0)
                return error_wrap(import_refuse_difference(), "line %zu", lines.number);
        }
        struct import_stack stack =
            read_stack(recording, lines.text + strspn(lines.text, " \t"), &known);
        for (size_t i = 0; i < amounts.kinds.count; i++)
            amounts_add(&amounts, (struct amount){counts[i], stack, thread, (uint16_t)i});
        progress_update(request->progress, "reading", (uint64_t)(lines.next - request->bytes),
                        request->size);
    }
    return amounts_finish(&amounts);
}

static const struct importer folded_importer = {
    .name = "folded", .is_text = true, .recognise = recognise, .read = read_folded};
REGISTRY_ADD(importer, folded_importer);
