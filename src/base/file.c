#include "base/file.h"

#include "base/memory.h"
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum {
    READ_SIZE = 16384,
    TEXT_LIMIT = 256 << 20
};

struct error *file_read(const char *path, size_t limit, struct buffer *contents)
{
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (descriptor < 0)
        return error_errno(errno, "cannot open %s", path);
    return file_read_descriptor(descriptor, path, limit, contents);
}

struct error *file_read_descriptor(int descriptor, const char *name, size_t limit,
                                   struct buffer *contents)
{
    for (size_t total = 0; total <= limit;) {
        uint8_t *room = buffer_room(contents, READ_SIZE);
        ssize_t size = read(descriptor, room, contents->capacity - contents->size);
        if (size == 0)
            return NULL;
        if (size < 0 && errno != EINTR)
            return error_errno(errno, "cannot read %s", name);
        contents->size += (size_t)MAX(size, 0);
        total += (size_t)MAX(size, 0);
    }
    return error_errno(EFBIG, "cannot read more than %zu bytes of %s", limit, name);
}

char *file_read_text(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    AUTO_FREE char *path = string_format_list(path_format, arguments);
    va_end(arguments);

    AUTO(buffer_deinit) struct buffer contents = {0};
    struct error *error = file_read(path, TEXT_LIMIT, &contents);
    if (error) {
        int number = error->number;
        error_destroy(error);
        errno = number;
        return NULL;
    }
    if (contents.size && contents.bytes[contents.size - 1] == '\n')
        contents.size--;
    return memory_copy(contents.bytes, contents.size);
}

int file_open_regular(const char *path)
{
    /* Opening a device can have effects, so look first. The second look closes the race. */
    struct stat status;
    if (stat(path, &status) < 0)
        return -1;
    if (S_ISREG(status.st_mode)) {
        int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
        if (descriptor < 0 || (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)))
            return descriptor;
        close(descriptor);
    }
    errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    return -1;
}

struct error *file_read_at(int descriptor, const char *name, void *bytes, size_t size,
                           uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got =
            pread(descriptor, (uint8_t *)bytes + done, size - done, (off_t)(offset + done));
        if (got == 0)
            return error_create("cannot read %s: it ends too early", name);
        if (got < 0 && errno != EINTR)
            return error_errno(errno, "cannot read %s", name);
        done += (size_t)MAX(got, 0);
    }
    return NULL;
}

struct error *file_write_all(int descriptor, const char *name, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const uint8_t *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return error_errno(errno, "cannot write %s", name);
        done += (size_t)MAX(written, 0);
    }
    return NULL;
}

const char *file_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *file_folder(const char *path)
{
    size_t size = (size_t)(file_base_name(path) - path);
    return size ? memory_copy(path, size - 1) : string_copy(".");
}
