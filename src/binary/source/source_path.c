#include "binary/source/source_path.h"

#include "base/buffer.h"
#include "base/text.h"
#include <linux/limits.h>
#include <string.h>

/* Whether ".." can undo the last part of a path. /bin and /lib are links into /usr, and clang
 * reaches the C++ headers through them. */
static bool can_go_up(const char *path)
{
    return *path && strcmp(path, "..") != 0 && !text_ends_with(path, "/..") &&
           strcmp(path, "/") != 0 && strcmp(path, "/bin") != 0 && strcmp(path, "/lib") != 0;
}

static void append_part(struct buffer *path, const char *part, size_t size)
{
    if (!size || (size == 1 && part[0] == '.'))
        return;
    const char *text = buffer_string(path);
    if (size == 2 && !strncmp(part, "..", 2) && can_go_up(text)) {
        const char *slash = strrchr(text, '/');
        path->size = slash ? (size_t)MAX(slash - text, 1) : 0;
        return;
    }
    if (path->size && text[path->size - 1] != '/')
        buffer_append_byte(path, '/');
    buffer_append(path, part, size);
}

static void append_piece(struct buffer *path, const char *piece)
{
    if (!piece)
        return;
    if (*piece == '/') {
        path->size = 0;
        buffer_append_byte(path, '/');
    }
    for (const char *end = piece + strnlen(piece, PATH_MAX); piece < end;) {
        const char *slash = memchr(piece, '/', (size_t)(end - piece));
        append_part(path, piece, (size_t)((slash ? slash : end) - piece));
        piece = slash ? slash + 1 : end;
    }
}

char *source_path_join(const char *compiled_in, const char *folder, const char *name)
{
    struct buffer path = {0};
    append_piece(&path, compiled_in);
    append_piece(&path, folder);
    append_piece(&path, name);
    return buffer_take_string(&path);
}
