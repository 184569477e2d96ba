#include "formats/clean_text.h"

#include "base/cursor.h"
#include <string.h>

enum {
    BYTE_ORDER_MARK = 0xfeff,
    REPLACEMENT = 0xfffd,
    SNIFFED_UNITS = 64,
    END_OF_FILE_MARK = 0x1a
};

static const uint8_t utf8_mark[] = {0xef, 0xbb, 0xbf};

struct encoding {
    size_t unit_size;
    bool big_endian;
};

/* Without a mark, wide text shows itself by beginning mostly with ASCII. */
static bool is_encoded_as(const uint8_t *bytes, size_t size, struct encoding encoding)
{
    struct cursor cursor = cursor_over(bytes, size);
    cursor.big_endian = encoding.big_endian;
    size_t units = MIN(size / encoding.unit_size, (size_t)SNIFFED_UNITS);
    size_t ascii = 0;
    for (size_t i = 0; i < units; i++) {
        uint64_t unit = cursor_number(&cursor, encoding.unit_size);
        if (i == 0 && unit == BYTE_ORDER_MARK)
            return true;
        ascii += unit > 0 && unit < 0x80;
    }
    return ascii > 1 && ascii * 2 > units;
}

static void append_utf8(struct buffer *buffer, uint32_t character)
{
    if (character > 0x10ffff || (character >= 0xd800 && character <= 0xdfff))
        character = REPLACEMENT;
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned following =
        (unsigned)(character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    buffer_append_byte(buffer, (uint8_t)(leads[following] | character >> 6 * following));
    while (following--)
        buffer_append_byte(buffer, 0x80 | (character >> 6 * following & 0x3f));
}

/* False at a NUL. */
static bool decode_wide(const uint8_t *bytes, size_t size, struct encoding encoding,
                        struct buffer *utf8)
{
    struct cursor cursor = cursor_over(bytes, size);
    cursor.big_endian = encoding.big_endian;
    while (cursor_remaining(&cursor) >= encoding.unit_size) {
        uint32_t character = (uint32_t)cursor_number(&cursor, encoding.unit_size);
        if (!character)
            return false;
        if (encoding.unit_size == 2 && (character & 0xfc00) == 0xd800) {
            struct cursor after_pair = cursor;
            uint32_t low = cursor_u16(&after_pair);
            if ((low & 0xfc00) == 0xdc00) {
                character = 0x10000 + ((character & 0x3ff) << 10 | (low & 0x3ff));
                cursor = after_pair;
            }
        }
        append_utf8(utf8, character);
    }
    return true;
}

/* A mark may begin any line, where files were joined. Any run of CRs before LF is one line end. */
static void clean_lines(struct buffer *text)
{
    uint8_t *bytes = text->bytes;
    size_t size = text->size - (text->size && bytes[text->size - 1] == END_OF_FILE_MARK);
    size_t kept = 0;
    for (size_t i = 0; i < size;) {
        bool line_begins = !kept || bytes[kept - 1] == '\n';
        if (line_begins && size - i >= sizeof(utf8_mark) &&
            memcmp(bytes + i, utf8_mark, sizeof(utf8_mark)) == 0) {
            i += sizeof(utf8_mark);
        } else if (bytes[i] == '\r') {
            size_t run = 1;
            while (i + run < size && bytes[i + run] == '\r')
                run++;
            i += run;
            if (i == size || bytes[i] != '\n') {
                memset(bytes + kept, '\n', run);
                kept += run;
            }
        } else {
            bytes[kept++] = bytes[i++];
        }
    }
    text->size = kept;
}

enum text_form clean_text(const uint8_t *bytes, size_t size, struct buffer *cleaned)
{
    static const struct encoding wide[] = {{4, false}, {4, true}, {2, false}, {2, true}};
    if (!size)
        return TEXT_CLEAN;
    for (size_t i = 0; i < COUNT_OF(wide); i++) {
        if (!is_encoded_as(bytes, size, wide[i]))
            continue;
        if (!decode_wide(bytes, size, wide[i], cleaned))
            return TEXT_NOT_TEXT;
        clean_lines(cleaned);
        return TEXT_CLEANED;
    }
    if (memchr(bytes, 0, size))
        return TEXT_NOT_TEXT;
    if (!memchr(bytes, '\r', size) && !memmem(bytes, size, utf8_mark, sizeof(utf8_mark)) &&
        bytes[size - 1] != END_OF_FILE_MARK)
        return TEXT_CLEAN;
    buffer_append(cleaned, bytes, size);
    clean_lines(cleaned);
    return TEXT_CLEANED;
}
