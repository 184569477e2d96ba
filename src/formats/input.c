#include "formats/input.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
    BLOCK_SIZE = 256 << 10,
    CHECKED_SIZE = 16 << 20,
    GZIP_LAYER_LIMIT = 2, /* pprof is gzipped already, and people gzip it again */
};

/* An input that is being filled. */
struct copy {
    struct input input;
    input_check *check; /* NULL once it has passed */
    struct progress *progress;
};

static bool is_gzip(const uint8_t *bytes, size_t size)
{
    return size >= 3 && bytes[0] == 0x1f && bytes[1] == 0x8b && bytes[2] == Z_DEFLATED;
}

static struct error *map_input(struct input *input)
{
    if (!input->size)
        return NULL;
    void *bytes = mmap(NULL, input->size, PROT_READ, MAP_PRIVATE, input->descriptor, 0);
    if (bytes == MAP_FAILED)
        return error_errno(errno, "cannot map its %s", text_size(input->size).text);
    input->bytes = bytes;
    return NULL;
}

static void unmap_input(struct input *input)
{
    if (input->bytes)
        munmap((void *)input->bytes, input->size);
    input->bytes = NULL;
}

void input_close(struct input *input)
{
    unmap_input(input);
    cleanup_close(&input->descriptor);
    *input = (struct input){.descriptor = -1};
}

struct error *input_check_expansion(uint64_t compressed, uint64_t expanded)
{
    if (expanded <= INPUT_EXPANSION_ALLOWANCE + compressed * INPUT_EXPANSION_RATIO)
        return NULL;
    return error_create("it expands to more than %d times its size", INPUT_EXPANSION_RATIO);
}

static struct error *copy_begin(struct copy *copy)
{
    const char *folder = secure_getenv("TMPDIR");
    int descriptor = open(folder ? folder : "/tmp", O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0)
        descriptor = memfd_create("footfall-input", MFD_CLOEXEC);
    copy->input = (struct input){.descriptor = descriptor};
    return descriptor < 0 ? error_errno(errno, "cannot create a temporary file") : NULL;
}

static struct error *copy_append(struct copy *copy, const uint8_t *bytes, size_t size)
{
    struct input *input = &copy->input;
    if (input->size + size > INPUT_STREAM_LIMIT)
        return error_remedy(error_create("it is longer than 64 GiB"), "read it from a plain file");
    TRY(error_remedy(file_write_all(input->descriptor, "a temporary copy", bytes, size),
                     "set TMPDIR to a folder with more room"));
    input->size += size;
    progress_update(copy->progress, "reading", input->size, 0);
    if (!copy->check || input->size < CHECKED_SIZE)
        return NULL;
    TRY(map_input(input));
    if (!is_gzip(input->bytes, input->size))
        TRY(copy->check(input->bytes, input->size));
    copy->check = NULL;
    unmap_input(input);
    return NULL;
}

static struct error *copy_stream(const struct input *source, struct copy *copy)
{
    AUTO_FREE uint8_t *block = memory_allocate(1, BLOCK_SIZE);
    for (;;) {
        ssize_t size = read(source->descriptor, block, BLOCK_SIZE);
        if (size == 0)
            return NULL;
        if (size > 0)
            TRY(copy_append(copy, block, (size_t)size));
        else if (errno != EINTR)
            return error_errno(errno, "reading failed");
    }
}

static void end_inflation(z_stream *stream)
{
    inflateEnd(stream);
}

/* A gzip file may be several members in a row, and zeroes may pad its end. */
static struct error *copy_inflated(const struct input *source, uint64_t original_size,
                                   struct copy *copy)
{
    AUTO_FREE uint8_t *block = memory_allocate(1, BLOCK_SIZE);
    AUTO(end_inflation) z_stream stream = {.next_in = source->bytes};
    if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK)
        memory_exhausted();
    const uint8_t *end = source->bytes + source->size;
    for (;;) {
        stream.avail_in = (uInt)MIN(end - stream.next_in, BLOCK_SIZE);
        stream.next_out = block;
        stream.avail_out = BLOCK_SIZE;
        int status = inflate(&stream, Z_NO_FLUSH);
        if (status == Z_BUF_ERROR)
            return error_create("its gzip data is cut off");
        if (status != Z_OK && status != Z_STREAM_END)
            return error_create("its gzip data is damaged: %s", stream.msg ? stream.msg : "?");
        TRY(copy_append(copy, block, BLOCK_SIZE - stream.avail_out));
        TRY(error_remedy(input_check_expansion(original_size, copy->input.size),
                         "if you trust it, unpack it with gunzip first"));
        if (status != Z_STREAM_END)
            continue;
        while (stream.next_in < end && !*stream.next_in)
            stream.next_in++;
        if (stream.next_in == end)
            return NULL;
        inflateReset(&stream);
    }
}

/* Puts the copy in the input's place, even after an error, so that one close serves both. */
static struct error *copy_finish(struct copy *copy, struct error *error, struct input *input)
{
    input_close(input);
    *input = copy->input;
    return error ? error : map_input(input);
}

static struct error *open_descriptor(const char *path, struct input *input, bool *is_plain)
{
    bool is_standard_input = strcmp(path, "-") == 0;
    input->descriptor = is_standard_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                          : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;
    if (input->descriptor < 0 || fstat(input->descriptor, &status) < 0) {
        int number = errno;
        struct error *error = error_create("%s", strerror(number));
        error->number = number;
        return error;
    }
    if (S_ISDIR(status.st_mode))
        return error_remedy(error_create("it is a folder"), "name the files in it, as in %s%s*",
                            path, text_ends_with(path, "/") ? "" : "/");
    if (isatty(input->descriptor))
        return error_remedy(error_create("it is a terminal"), "pipe a profile in, or name a file");
    *is_plain =
        S_ISREG(status.st_mode) && status.st_size > 0 && lseek(input->descriptor, 0, SEEK_CUR) == 0;
    input->size = (size_t)status.st_size;
    return NULL;
}

struct error *input_open(const char *path, input_check *check, struct progress *progress,
                         struct input *input)
{
    *input = (struct input){.descriptor = -1};
    bool is_plain = false;
    TRY(open_descriptor(path, input, &is_plain));
    if (is_plain) {
        TRY(map_input(input));
    } else {
        struct copy copy = {.check = check, .progress = progress};
        TRY(copy_begin(&copy));
        TRY(copy_finish(&copy, copy_stream(input, &copy), input));
    }
    uint64_t original_size = input->size;
    for (unsigned layers = 0; is_gzip(input->bytes, input->size); layers++) {
        if (layers == GZIP_LAYER_LIMIT)
            return error_create("it is gzipped more than %d times over", GZIP_LAYER_LIMIT);
        struct copy copy = {.check = check, .progress = progress};
        TRY(copy_begin(&copy));
        TRY(copy_finish(&copy, copy_inflated(input, original_size, &copy), input));
    }
    return NULL;
}
