#include "capture/trace/translate/cache_folder.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/memory.h"
#include "base/vector.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum {
    NAME_SIZE = 17,
    STAT_BLOCK_BYTES = 512
};

struct name {
    char text[NAME_SIZE];
};

static struct name name_of(uint64_t key)
{
    struct name name;
    snprintf(name.text, sizeof(name.text), "%016" PRIx64, key);
    return name;
}

static char *find_path(void)
{
    const char *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (caches && caches[0] == '/')
        return string_format("%s/footfall/translations", caches);
    return home && home[0] == '/' ? string_format("%s/.cache/footfall/translations", home) : NULL;
}

/* Under sudo, HOME may be another user's, who could not remove what root made there. */
static void make_folders(const char *path) // NOLINT(misc-no-recursion)
{
    AUTO_FREE char *parent = file_folder(path);
    struct stat status;
    if (stat(parent, &status) < 0 && errno == ENOENT && strlen(parent) < strlen(path))
        make_folders(parent);
    AUTO_CLOSE int folder = -1;
    if (!error_discard(folder_open_parent(path, &folder)) && fstat(folder, &status) == 0 &&
        (status.st_uid == geteuid() || status.st_uid == 0))
        mkdirat(folder, file_base_name(path), S_IRWXU);
}

static bool is_private(const struct stat *status)
{
    return status->st_uid == geteuid() && !(status->st_mode & (S_IRWXG | S_IRWXO));
}

struct error *cache_folder_init(struct cache_folder *folder)
{
    struct stat status;
    *folder = (struct cache_folder){-1, find_path()};
    if (!folder->path)
        return error_create("neither XDG_CACHE_HOME nor HOME names a folder");
    make_folders(folder->path);
    AUTO_CLOSE int descriptor = open(folder->path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0 || fstat(descriptor, &status) < 0)
        return error_errno(errno, "cannot open %s", folder->path);
    if (!is_private(&status))
        return error_create("%s is not private to this user", folder->path);
    folder->descriptor = descriptor;
    descriptor = -1;
    return NULL;
}

void cache_folder_deinit(struct cache_folder *folder)
{
    cleanup_close(&folder->descriptor);
    free(folder->path);
}

struct error *cache_folder_read(const struct cache_folder *folder, uint64_t key, size_t limit,
                                struct buffer *contents)
{
    struct name name = name_of(key);
    struct stat status;
    AUTO_CLOSE int file =
        openat(folder->descriptor, name.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) < 0)
        return error_errno(errno, "cannot open %s", name.text);
    if (!S_ISREG(status.st_mode) || !is_private(&status))
        return error_create("%s is not a file of this user's alone", name.text);
    futimens(file, NULL);
    return file_read_descriptor(file, name.text, limit, contents);
}

/* A killed recorder's half-written file is named by a key too, so it is trimmed like the rest. */
struct error *cache_folder_write(const struct cache_folder *folder, uint64_t key,
                                 const struct buffer *contents)
{
    struct name name = name_of(key), draft = name_of(key + clock_now());
    AUTO_CLOSE int file = openat(folder->descriptor, draft.text,
                                 O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return error_errno(errno, "cannot write in %s", folder->path);
    struct error *error = file_write_all(file, name.text, contents->bytes, contents->size);
    if (!error && renameat(folder->descriptor, draft.text, folder->descriptor, name.text) < 0)
        error = error_errno(errno, "cannot write %s", name.text);
    if (error)
        unlinkat(folder->descriptor, draft.text, 0);
    return error;
}

struct saved_file {
    struct name name;
    time_t used;
    uint64_t size;
};

typedef VECTOR(struct saved_file) saved_file_vector;

static int compare_newest_first(const void *first, const void *second)
{
    const struct saved_file *a = first, *b = second;
    return (a->used < b->used) - (a->used > b->used);
}

static void list_files(int folder, saved_file_vector *files)
{
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, NULL, NULL);
    for (int i = 0; i < count; i++) {
        struct name name = name_of(strtoull(entries[i]->d_name, NULL, 16));
        struct stat status;
        if (!strcmp(name.text, entries[i]->d_name) &&
            fstatat(folder, name.text, &status, AT_SYMLINK_NOFOLLOW) == 0)
            vector_push(files,
                        (struct saved_file){
                            name, status.st_mtime,
                            (uint64_t)MAX(status.st_size, status.st_blocks * STAT_BLOCK_BYTES)});
        free(entries[i]);
    }
    free((void *)entries);
}

uint64_t cache_folder_trim(const struct cache_folder *folder)
{
    AUTO(vector_deinit) saved_file_vector files = {0};
    uint64_t size = 0;
    list_files(folder->descriptor, &files);
    vector_sort(&files, compare_newest_first);
    vector_for_each(file, &files)
        if (size + file->size <= CACHE_FOLDER_SIZE_LIMIT ||
            unlinkat(folder->descriptor, file->name.text, 0) < 0)
            size += file->size;
    return size;
}
