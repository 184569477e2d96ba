#include "formats/lines.h"

#include <string.h>

enum {
    QUOTED_BYTES = 60
};

struct lines lines_over(const uint8_t *bytes, size_t size)
{
    return (struct lines){.next = bytes, .end = size ? bytes + size : bytes};
}

void lines_deinit(struct lines *lines)
{
    buffer_deinit(&lines->storage);
}

bool lines_next(struct lines *lines)
{
    if (lines->next == lines->end)
        return false;
    const uint8_t *start = lines->next;
    const uint8_t *newline = memchr(start, '\n', (size_t)(lines->end - start));
    const uint8_t *stop = newline ? newline : lines->end;
    lines->next = newline ? newline + 1 : lines->end;
    while (stop > start && (stop[-1] == ' ' || stop[-1] == '\t'))
        stop--;
    lines->storage.size = 0;
    buffer_append(&lines->storage, start, (size_t)(stop - start));
    lines->text = buffer_string(&lines->storage);
    lines->number++;
    return true;
}

bool lines_next_content(struct lines *lines)
{
    while (lines_next(lines)) {
        char first = *lines_skip_spaces(lines->text);
        if (first && first != '#')
            return true;
    }
    return false;
}

struct error *lines_expected(const struct lines *lines, const char *what)
{
    const char *text = lines_skip_spaces(lines->text);
    return error_create("line %zu: expected %s, but found \"%.*s%s\"", lines->number, what,
                        QUOTED_BYTES, text, strlen(text) > QUOTED_BYTES ? "..." : "");
}

static unsigned digit_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return (unsigned)(digit - '0');
    char lower = (char)(digit | 0x20);
    return lower >= 'a' && lower <= 'f' ? (unsigned)(lower - 'a' + 10) : UINT8_MAX;
}

bool lines_take_number(const char **text, unsigned base, uint64_t *number)
{
    const char *next = *text;
    uint64_t value = 0;
    for (; digit_value(*next) < base; next++)
        if (__builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit_value(*next), &value))
            return false;
    if (next == *text)
        return false;
    *text = next;
    *number = value;
    return true;
}

bool lines_take_decimal(const char **text, long double *number)
{
    const char *next = *text;
    uint64_t whole;
    if (lines_take_number(&next, 10, &whole) && *next != '.' && (*next | 0x20) != 'e') {
        *text = next;
        *number = whole;
        return true;
    }
    char *end;
    *number = strtold(*text, &end);
    if (end == *text || strspn(*text, "0123456789.eE+-") < (size_t)(end - *text) || **text == '+')
        return false;
    *text = end;
    return true;
}
