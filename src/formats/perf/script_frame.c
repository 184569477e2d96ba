#include "formats/perf/script_frame.h"

#include "base/text.h"
#include <ctype.h>

static bool text_is(struct script_text text, const char *string)
{
    return text.length == strlen(string) && !memcmp(text.start, string, text.length);
}

/* Whether a word begins one of the fields that perf prints after a frame: a branch's target,
 * registers, a branch stack, an instruction, a physical address or a page's size. */
static bool is_later_field(struct script_word word)
{
    static const char *const openings[] = {"=> ", "ABI:", "ilen: ", "insn: ", "IPC: ", "N/A"};
    static const char *const predictions[] = {"/P/", "/M/", "/-/"};
    size_t length = (size_t)(word.end - word.start);
    for (size_t i = 0; i < COUNT_OF(openings); i++)
        if (text_starts_with(word.start, openings[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(predictions); i++)
        if (memmem(word.start, length, predictions[i], strlen(predictions[i])))
            return true;
    size_t digits = strspn(word.start, "0123456789");
    return (digits && digits + 1 == length && strchr("KMG", word.end[-1])) ||
           (word.width == SCRIPT_ADDRESS_WIDTH - 1 &&
            script_word_is_number(word, 16, &(uint64_t){0}));
}

/* Where the words from `start` on end, but for later fields. The first word is never one. */
static const char *end_of_words(const char *start)
{
    struct script_word word = script_word_at(start, start);
    for (struct script_word next; *(next = script_word_at(start, word.end)).start; word = next)
        if (is_later_field(next))
            break;
    return word.end;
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

/* Of a symbol, or with -F +dsoff of a module. */
static struct script_text without_offset(struct script_text text)
{
    size_t length = text.length;
    while (length && isxdigit((unsigned char)text.start[length - 1]))
        length--;
    if (length > 3 && length < text.length && !memcmp(text.start + length - 3, "+0x", 3))
        text.length = length - 3;
    return text;
}

/* From the end of the address to `end`. */
static void read_names(const char *start, const char *end, struct script_frame *frame)
{
    const char *module = find_module(start, end);
    if (module) {
        frame->module = without_offset(script_text_between(module + 1, end - 1));
        frame->inlined = text_is(frame->module, "inlined");
        if (frame->inlined || text_is(frame->module, "[unknown]"))
            frame->module.length = 0;
    }
    frame->symbol = without_offset(script_text_between(start, module ? module : end));
    frame->has_symbol_field = frame->symbol.length;
    if (text_is(frame->symbol, "[unknown]"))
        frame->symbol.length = 0;
}

bool script_parse_frame(const char *line, struct script_frame *frame)
{
    struct script_word address = script_word_at(line, line);
    *frame = (struct script_frame){.width = address.width};
    /* A tab after it is that of -F +brstackinsn, which lists instructions. */
    if (!script_word_is_number(address, 16, &frame->address) ||
        (*address.end == '\t' && address.end - address.start == SCRIPT_ADDRESS_WIDTH))
        return false;
    read_names(address.end, address.end + strlen(address.end), frame);
    return true;
}

/* The address has a space of its own before it, and so is one wider than a data address, a weight
 * or the like. In a tracepoint's text, a number that fills the width is one only if a frame
 * follows. */
static bool is_frame_address(struct script_word word, bool is_first, const char *line)
{
    if (word.width < SCRIPT_ADDRESS_WIDTH + (size_t)is_first ||
        !script_word_is_number(word, 16, &(uint64_t){0}))
        return false;
    if (word.end - word.start < SCRIPT_ADDRESS_WIDTH || is_first)
        return true;
    const char *end = end_of_words(word.start);
    return script_word_at(line, word.end).end >= end || find_module(word.end, end);
}

bool script_find_frame(const char *line, const struct script_header *header,
                       struct script_frame *frame)
{
    struct script_word first = script_word_at(line, header->rest), address = {0};
    for (struct script_word word = first; *word.start && !text_starts_with(word.start, "=> ");
         word = script_word_at(line, word.end))
        if (is_frame_address(word, word.start == first.start, line))
            address = word;
    bool is_padded = address.start;
    address = is_padded ? address : first;
    *frame = (struct script_frame){.width = is_padded ? address.width : 0};
    if (!script_word_is_number(address, 16, &frame->address))
        return false;
    read_names(address.end, end_of_words(address.start), frame);
    return is_padded || (header->has_fields && frame->module.length);
}

bool script_parse_source(const char *line, struct script_text *file, uint32_t *number)
{
    const char *start = lines_skip_spaces(line), *end = end_of_words(start);
    end = find_module(start, end) ?: end; /* "(inlined)", or "(discriminator 2)" */
    struct script_text whole = script_text_between(start, end);
    const char *colon = memrchr(start, ':', whole.length);
    uint64_t value;
    if (!colon ||
        !script_word_is_number((struct script_word){colon + 1, start + whole.length}, 10, &value))
        return false;
    *file = script_text_between(start, colon);
    *number = (uint32_t)value;
    return true;
}
