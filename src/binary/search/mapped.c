#include "binary/search/mapped.h"

#include "base/clock.h"
#include "base/memory.h"
#include "binary/search/binaries_private.h"
#include "binary/search/debug_file.h"
#include "binary/search/memory_image.h"
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    VDSO_LIMIT = 1 << 20,
    DESCRIPTOR_SEARCH_LIMIT = 1024
};

/* An inode is rewritten in place, or freed and used again, within milliseconds in a build. */
static bool written_since_mapped(const struct stat *status, const struct live_mapping *mapping)
{
    uint64_t now = clock_read(CLOCK_REALTIME), written = modified_date_of(status);
    uint64_t age = clock_now() - mapping->time;
    return mapping->time && age < now && written > now - age && written <= now;
}

/* Device numbers may differ: overlayfs and btrfs show one to stat() and another in mappings. */
static struct binary *try_path(struct binaries *binaries, const struct live_mapping *mapping,
                               const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return NULL;
    if (!*mapping->build_id && ((mapping->inode && status.st_ino != mapping->inode) ||
                                written_since_mapped(&status, mapping)))
        return NULL;
    struct binary *binary = NULL;
    if (error_discard(binaries_open_as(binaries, path, &status, mapping->path, &binary)))
        return NULL;
    return !*mapping->build_id || !strcmp(binary->info.build_id, mapping->build_id) ? binary : NULL;
}

static struct binary *try_root(struct binaries *binaries, const struct live_mapping *mapping,
                               uint32_t pid)
{
    AUTO_FREE char *root = string_format("/proc/%" PRIu32 "/root", pid);
    AUTO_FREE char *path = string_format("%s%s", root, mapping->path);
    struct binary *binary = try_path(binaries, mapping, path);
    if (binary)
        binary_find_debug_file_under(binary, root);
    return binary;
}

/* Whether the path leads to the same file system here as it did there. */
static bool is_on_same_device(const struct live_mapping *mapping)
{
    struct stat status;
    return stat(mapping->path, &status) == 0 && status.st_dev == mapping->device;
}

/* A file from memfd_create() has no path, but is often still open. */
static struct binary *try_descriptors(struct binaries *binaries, const struct live_mapping *mapping)
{
    char path[320];
    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/fd", mapping->pids[0]);
    DIR *folder = strncmp(mapping->path, "/memfd:", 7) ? NULL : opendir(path);
    if (!folder)
        return NULL;
    struct binary *binary = NULL;
    const struct dirent *entry = NULL;
    for (int i = 0; !binary && i < DESCRIPTOR_SEARCH_LIMIT && (entry = readdir(folder)); i++) {
        snprintf(path, sizeof(path), "/proc/%" PRIu32 "/fd/%s", mapping->pids[0], entry->d_name);
        binary = try_path(binaries, mapping, path);
    }
    closedir(folder);
    return binary;
}

/* map_files needs privilege. These links reach a file that has been deleted. */
static struct binary *try_links(struct binaries *binaries, const struct live_mapping *mapping)
{
    char path[80];
    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64,
             mapping->pids[0], mapping->start, mapping->end);
    struct binary *binary = try_path(binaries, mapping, path);
    if (binary || (!mapping->inode && !*mapping->build_id))
        return binary;
    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/exe", mapping->pids[0]);
    binary = try_path(binaries, mapping, path);
    return binary ? binary : try_descriptors(binaries, mapping);
}

/* Memory has the unwind tables, the exported symbols and the build id, which may lead to more. */
static struct binary *try_memory(struct binaries *binaries, const struct live_mapping *mapping)
{
    struct binary *image = memory_image_read(binaries, mapping);
    if (!image)
        return NULL;
    struct live_mapping identified = *mapping;
    identified.build_id = image->info.build_id;
    struct binary *twin = NULL;
    if (*identified.build_id) {
        twin = binaries_find_open(binaries, identified.build_id, 0);
        twin = twin ? twin : try_path(binaries, &identified, mapping->path);
    }
    if (twin || (*mapping->build_id && strcmp(mapping->build_id, identified.build_id) != 0)) {
        binary_destroy(image);
        return twin;
    }
    binary_warn(image,
                "%s was deleted or replaced, so it was read from memory, which lacks the "
                "names of local functions",
                mapping->path);
    binaries_adopt(binaries, image);
    return image;
}

/* Two file systems may use the same inode number, so the surest ways to the file come first. */
struct binary *mapped_open(struct binaries *binaries, const struct live_mapping *mapping)
{
    struct binary *binary = NULL;
    if (*mapping->build_id && mapping->inode)
        binary = binaries_find_open(binaries, mapping->build_id, mapping->inode);
    if (!binary && (*mapping->build_id || is_on_same_device(mapping)))
        binary = try_path(binaries, mapping, mapping->path);
    binary = binary ? binary : try_root(binaries, mapping, mapping->pids[0]);
    binary = binary ? binary : try_links(binaries, mapping);
    for (size_t i = 1; !binary && i < MAPPED_ANCESTORS && mapping->pids[i]; i++)
        binary = try_root(binaries, mapping, mapping->pids[i]);
    binary = binary ? binary : try_path(binaries, mapping, mapping->path);
    if (!binary && *mapping->build_id)
        binary = binaries_find_open(binaries, mapping->build_id, 0);
    return binary ? binary : try_memory(binaries, mapping);
}

struct binary *mapped_open_vdso(struct binaries *binaries, const struct live_mapping *mapping)
{
    /* All 64-bit processes share one, and it lies high unless the address space is unusual. */
    if (!mapping || mapping->end > UINT32_MAX)
        return binaries_own_vdso(binaries);
    struct binary *binary = NULL;
    size_t size = MIN(mapping->end - mapping->start, VDSO_LIMIT);
    AUTO_FREE char *bytes = memory_allocate(size, 1);
    AUTO_FREE char *path = string_format("/proc/%" PRIu32 "/mem", mapping->pids[0]);
    AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
    if (memory >= 0 && pread(memory, bytes, size, (off_t)mapping->start) == (ssize_t)size)
        error_discard(binaries_open_memory(binaries, "[vdso]", bytes, size, &binary));
    return binary;
}
