#include "base/text.h"

#include "base/clock.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

uint32_t text_next_character(const char **text)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)(*text)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return TEXT_INVALID;
    unsigned length = 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t character = bytes[0] & (0x7fU >> length);
    for (unsigned i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return TEXT_INVALID;
        character = character << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = character >= 0xd800 && character <= 0xdfff;
    if (character < smallest[length] || character > 0x10ffff || surrogate)
        return TEXT_INVALID;
    *text += length - 1;
    return character;
}

static bool is_visible(uint32_t character)
{
    if (character < 0xa0)
        return character >= 0x20 && character < 0x7f;
    bool reorders = (character >= 0x2028 && character <= 0x202e) ||
                    (character >= 0x2066 && character <= 0x2069);
    return !reorders && character != 0xfffe && character != 0xffff && character != TEXT_INVALID;
}

/* The length in bytes of the longest prefix that needs no escape. */
static size_t visible_prefix(const char *text)
{
    const char *end = text;
    for (const char *next = text; *next && is_visible(text_next_character(&next));)
        end = next;
    return (size_t)(end - text);
}

void text_append_visible(struct buffer *buffer, const char *text)
{
    while (*text) {
        size_t length = visible_prefix(text);
        buffer_append(buffer, text, length);
        text += length;
        if (*text)
            buffer_printf(buffer, "\\x%02x", (uint8_t)*text++);
    }
}

void text_print_visible(FILE *output, const char *text)
{
    while (*text) {
        size_t length = visible_prefix(text);
        fwrite(text, 1, length, output);
        text += length;
        if (*text)
            fprintf(output, "\\x%02x", (uint8_t)*text++);
    }
}

void text_append_shell_word(struct buffer *buffer, const char *word)
{
    if (*word && !word[strcspn(word, " \t\n'\"\\$`*?[]{}()<>|&;#~!")]) {
        buffer_append_string(buffer, word);
        return;
    }
    buffer_append_byte(buffer, '\'');
    for (; *word; word++)
        if (*word == '\'')
            buffer_append_string(buffer, "'\\''");
        else
            buffer_append_byte(buffer, (uint8_t)*word);
    buffer_append_byte(buffer, '\'');
}

int text_print_shortened(FILE *output, const char *text, int width)
{
    static const char ellipsis[] = "...";
    AUTO(buffer_deinit) struct buffer visible = {0};
    text_append_visible(&visible, text);
    const char *start = buffer_string(&visible);
    const char *next = start;
    const char *cut = start;
    int count = 0;
    for (; *next && count < width; count++) {
        text_next_character(&next);
        if (count < width - (int)strlen(ellipsis))
            cut = next;
    }
    fprintf(output, "%.*s%s", (int)((*next ? cut : next) - start), start, *next ? ellipsis : "");
    return count;
}

void text_print_xml(FILE *output, const char *text)
{
    static const char reserved[] = "<>&\"'";
    static const char *const entities[] = {"&lt;", "&gt;", "&amp;", "&quot;", "&#39;"};
    AUTO(buffer_deinit) struct buffer visible = {0};
    text_append_visible(&visible, text);
    for (const char *next = buffer_string(&visible); *next; next++) {
        const char *found = strchr(reserved, *next);
        if (found)
            fputs(entities[found - reserved], output);
        else
            putc(*next, output);
    }
}

static bool text_contains_any(const char *text, const char *list)
{
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (length && memmem(text, strlen(text), list, length))
            return true;
    }
    return false;
}

bool text_is_chosen(const char *text, const char *include, const char *exclude)
{
    return (!include || text_contains_any(text, include)) &&
           !(exclude && text_contains_any(text, exclude));
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

struct number_text text_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
    struct number_text number = {0};
    char *next = number.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    return number;
}

/* Three significant digits in the largest of four units, each 1000 times the last, that fits. */
static struct number_text scaled(uint64_t amount, const char *const units[4])
{
    double value = (double)amount;
    size_t unit = 0;
    for (; value >= 999.5 && unit < 3; unit++)
        value /= 1000;
    int decimals = unit ? (value < 99.95) + (value < 9.995) : 0;
    struct number_text number;
    snprintf(number.text, sizeof(number.text), "%.*f %s", decimals, value, units[unit]);
    return number;
}

struct number_text text_size(uint64_t bytes)
{
    return scaled(bytes, (const char *const[]){"B", "kB", "MB", "GB"});
}

struct number_text text_duration(uint64_t ns)
{
    return scaled(ns, (const char *const[]){"ns", "us", "ms", "s"});
}

struct number_text text_percent(double percent, int decimals)
{
    struct number_text result;
    double least = pow(10, -decimals);
    bool is_tiny = percent > 0 && percent <= least / 2;
    snprintf(result.text, sizeof(result.text), "%s%.*f%%", is_tiny ? "<" : "", decimals,
             is_tiny ? least : percent);
    return result;
}
