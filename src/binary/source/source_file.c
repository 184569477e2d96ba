#include "binary/source/source_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include <errno.h>
#include <md5.h>
#include <string.h>
#include <sys/stat.h>

enum {
    SOURCE_SIZE_LIMIT = 64 << 20
};

static bool has_suffix_among(const char *path, const char *suffixes)
{
    const char *dot = strrchr(file_base_name(path), '.');
    AUTO_FREE char *word = dot ? string_format(" %s ", dot + 1) : NULL;
    return word && strcasestr(suffixes, word);
}

bool source_is_script(const char *path)
{
    return has_suffix_among(path, " py pyw js mjs cjs ts lua ");
}

static bool has_source_name(const char *path)
{
    static const char suffixes[] =
        " c h i cc cp cpp cxx c++ cppm ixx hh hpp hxx h++ ipp tpp tcc inl inc def m mm cu cuh cl "
        "ino"
        " s sx asm rs go zig d nim swift v hs ml pas pp adb ads f for f77 f90 f95 f03 f08 cob cbl"
        " y yy l ll rl re pyx pxd java kt scala cs ";
    if (!strchr(file_base_name(path), '.')) /* C++'s own headers have no suffix */
        return strstr(path, "/include/c++/") != NULL;
    return has_suffix_among(path, suffixes) || source_is_script(path);
}

struct error *source_file_read(const char *path, struct source_contents *contents)
{
    if (!has_source_name(path))
        return error_create("is not named like source code");
    AUTO_CLOSE int descriptor = file_open_regular(path);
    if (descriptor < 0)
        return error_errno(errno, "cannot be read");
    /* A link that is named like source could lead anywhere: ask what was really opened. */
    AUTO_FREE char *link = string_format("/proc/self/fd/%d", descriptor);
    AUTO_FREE char *real = realpath(link, NULL);
    if (!real)
        real = realpath(path, NULL);
    if (!real || !has_source_name(real))
        return error_create("is a link to something that is not source code");
    struct stat status;
    if (fstat(descriptor, &status) < 0 || status.st_size > SOURCE_SIZE_LIMIT ||
        error_discard(file_read_descriptor(descriptor, path, SOURCE_SIZE_LIMIT, &contents->text)))
        return error_create("cannot be read, or is over %d MiB", SOURCE_SIZE_LIMIT >> 20);
    if (memchr(contents->text.bytes, 0, contents->text.size))
        return error_create("is not text");
    contents->modified_date =
        (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec;
    return NULL;
}

void source_contents_deinit(struct source_contents *contents)
{
    buffer_deinit(&contents->text);
}

void source_digest(const struct buffer *text, uint8_t digest[SOURCE_DIGEST_SIZE])
{
    MD5_CTX context;
    MD5Init(&context);
    MD5Update(&context, text->bytes, text->size);
    MD5Final(digest, &context);
}

bool source_has_digest(const struct buffer *text, const uint8_t *wanted)
{
    uint8_t digest[SOURCE_DIGEST_SIZE];
    source_digest(text, digest);
    for (int carriage_returns = 0; carriage_returns <= 1; carriage_returns++) {
        if (memcmp(digest, wanted, sizeof(digest)) == 0)
            return true;
        AUTO(buffer_deinit) struct buffer other = {0};
        for (size_t i = 0; i < text->size; i++) {
            if (text->bytes[i] == '\n' && carriage_returns)
                buffer_append_byte(&other, '\r');
            if (text->bytes[i] != '\r')
                buffer_append_byte(&other, text->bytes[i]);
        }
        source_digest(&other, digest);
    }
    return memcmp(digest, wanted, sizeof(digest)) == 0;
}

char *source_path_normalise(const char *path)
{
    struct buffer result = {0};
    if (*path == '/')
        buffer_append_byte(&result, '/');
    size_t root = result.size; /* what ".." cannot take away */
    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        bool is_parent = length == 2 && strncmp(path, "..", 2) == 0;
        if (is_parent && result.size > root) {
            const uint8_t *slash = memrchr(result.bytes + root, '/', result.size - root);
            result.size = slash ? (size_t)(slash - result.bytes) : root;
        } else if (length > 1 || (length && *path != '.')) {
            if (result.size && result.bytes[result.size - 1] != '/')
                buffer_append_byte(&result, '/');
            buffer_append(&result, path, length);
            root = is_parent ? result.size : root;
        }
    }
    return buffer_take_string(&result);
}
