/* Folded stacks: "root;...;leaf COUNT" a line. Names may hold spaces, commas and parentheses. */
#include "formats/importer.h"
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
        bool is_comment = text[0] == '#' && text[strcspn(text, "; \t")] != ';';
        if (text[0] && !is_comment)
            return true;
    }
    return false;
}

/* Finds the count at the end of a line, and the length of the stack before it. Some tools write
 * whole counts as "12.0". */
static bool split_line(const char *text, size_t *length, uint64_t *count)
{
    size_t start = strlen(text);
    while (start && text[start - 1] != ' ' && text[start - 1] != '\t')
        start--;
    const char *next = text + start;
    if (!start || !lines_take_number(&next, 10, count))
        return false;
    if (strcmp(next, ".0") == 0 || strcmp(next, ".00") == 0 || strcmp(next, ".000000") == 0)
        next += strlen(next);
    while (start && (text[start - 1] == ' ' || text[start - 1] == '\t'))
        start--;
    *length = start;
    return !*next;
}

/* Nearly any text that ends in numbers fits, so every other format comes first. */
static int recognise(const uint8_t *bytes, size_t size)
{
    AUTO(lines_deinit) struct lines lines = lines_over(bytes, size);
    size_t seen = 0;
    size_t counted = 0;
    size_t nested = 0;
    for (; seen < SNIFFED_LINES && next_stack_line(&lines); seen++) {
        size_t length;
        uint64_t count;
        bool has_count = split_line(lines.text, &length, &count);
        counted += has_count;
        nested += has_count && strchr(lines.text, ';');
    }
    if (nested && counted * 2 >= seen)
        return 30;
    return seen && counted == seen ? 10 : 0;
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

static struct error *read_folded(const struct import_request *request, struct recording *recording)
{
    recording->info.flags |= RECORDING_NAMED | RECORDING_NO_TIMES;
    AUTO(import_threads_deinit) struct import_threads threads = {0};
    struct sample sample = {.thread = import_thread(&threads, recording, 0, "all", 0, "all")};
    AUTO(lines_deinit) struct lines lines = lines_over(request->bytes, request->size);
    AUTO(map_deinit) struct map known = {0};
    while (next_stack_line(&lines)) {
        size_t length;
        if (!split_line(lines.text, &length, &sample.count))
            return lines_expected(&lines, "a stack, a space and a whole number");
        lines.text[length] = '\0';
        struct import_stack stack =
            read_stack(recording, lines.text + strspn(lines.text, " \t"), &known);
        sample.weight = sample.count;
        TRY(error_wrap(import_sample(recording, stack, sample), "line %zu", lines.number));
        progress_update(request->progress, "reading", (uint64_t)(lines.next - request->bytes),
                        request->size);
    }
    return NULL;
}

static const struct importer folded_importer = {
    .name = "folded", .is_text = true, .recognise = recognise, .read = read_folded};
REGISTRY_ADD(importer, folded_importer);
