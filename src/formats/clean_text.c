#include "formats/clean_text.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

enum {
    END_OF_FILE_MARK = 0x1a
};

static const uint8_t utf8_mark[] = {0xef, 0xbb, 0xbf};

/* What a byte-order mark names; NULL for none, and for UTF-8. */
static const char *marked_encoding(const uint8_t *bytes, size_t size)
{
    static const struct {
        const char *name, *mark;
        size_t size;
    } encodings[] = {{"UTF-32LE", "\xff\xfe\0\0", 4},
                     {"UTF-32BE", "\0\0\xfe\xff", 4},
                     {"UTF-16LE", "\xff\xfe", 2},
                     {"UTF-16BE", "\xfe\xff", 2}};
    for (size_t i = 0; i < COUNT_OF(encodings); i++)
        if (size >= encodings[i].size && !memcmp(bytes, encodings[i].mark, encodings[i].size))
            return encodings[i].name;
    return NULL;
}

static struct error *convert(const char *encoding, const uint8_t *bytes, size_t size,
                             struct buffer *utf8)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return error_errno(errno, "cannot convert its %s", encoding);
    size_t left = size, room = size + size / 2; /* two bytes become at most three */
    char *from = (char *)bytes, *to = (char *)buffer_room(utf8, room);
    struct error *error = NULL;
    if (iconv(converter, &from, &left, &to, &room) == (size_t)-1) {
        int number = errno;
        error = error_create("its %s is damaged or cut off at byte %zu", encoding, size - left);
        error->number = number;
    }
    iconv_close(converter);
    utf8->size = (size_t)(to - (char *)utf8->bytes);
    return error;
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

struct error *clean_text(const uint8_t **bytes, size_t *size, struct buffer *storage)
{
    if (!*size)
        return NULL;
    const char *encoding = marked_encoding(*bytes, *size);
    if (encoding)
        TRY(convert(encoding, *bytes, *size, storage));
    if (encoding ? memchr(storage->bytes, 0, storage->size) : memchr(*bytes, 0, *size))
        return error_remedy(error_create("it has NUL bytes, so it is either no text, or UTF-16 or "
                                         "UTF-32 without a byte-order mark"),
                            "save text as UTF-8, as with `iconv -f UTF-16LE -t UTF-8`");
    if (!encoding) {
        if (!memchr(*bytes, '\r', *size) && !memmem(*bytes, *size, utf8_mark, sizeof(utf8_mark)) &&
            (*bytes)[*size - 1] != END_OF_FILE_MARK)
            return NULL;
        buffer_append(storage, *bytes, *size);
    }
    clean_lines(storage);
    *bytes = storage->bytes;
    *size = storage->size;
    return NULL;
}
