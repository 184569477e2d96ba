#include "capture/trace/translate/control/written_files.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "binary/search/proc_maps.h"
#include "capture/process/procfs.h"
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

enum {
    MAPS_SIZE_LIMIT = 1 << 28
};

void written_files_deinit(struct written_files *files)
{
    map_deinit(&files->inodes);
}

/* `link` is in /proc/TID/fd. 0 unless it leads to some /proc/TID/mem. */
static uint32_t owner_of_memory(const char *link)
{
    struct statfs system;
    char path[PATH_MAX] = "";
    if (statfs(link, &system) < 0 || system.f_type != PROC_SUPER_MAGIC ||
        readlink(link, path, sizeof(path) - 1) < 0 || !text_ends_with(path, "/mem"))
        return 0;
    *strrchr(path, '/') = '\0';
    return (uint32_t)strtoul(file_base_name(path), NULL, 10);
}

static struct written_file inspect(uint32_t tid, uint32_t descriptor)
{
    struct stat file, access;
    AUTO_FREE char *link = string_format("/proc/%u/fd/%u", tid, descriptor);
    if (stat(link, &file) < 0 || !S_ISREG(file.st_mode) || lstat(link, &access) < 0 ||
        !(access.st_mode & S_IWUSR))
        return (struct written_file){0};
    uint32_t owner = (file.st_mode & ALLPERMS) == (S_IRUSR | S_IWUSR) ? owner_of_memory(link) : 0;
    return (struct written_file){owner ? 0 : file.st_ino, owner};
}

struct written_file written_files_add(struct written_files *files, uint32_t tid,
                                      uint32_t descriptor)
{
    struct written_file file = inspect(tid, descriptor);
    if (file.inode)
        map_at(&files->inodes, file.inode);
    return file;
}

void written_files_list_descriptors(uint32_t tid, u32_vector *descriptors)
{
    AUTO_FREE char *folder = string_format("/proc/%u/fd", tid);
    procfs_list_numbers(folder, descriptors);
}

static bool has_descriptor(uint32_t tid, uint64_t inode)
{
    AUTO(vector_deinit) u32_vector descriptors = {0};
    written_files_list_descriptors(tid, &descriptors);
    vector_for_each(descriptor, &descriptors)
        if (inspect(tid, *descriptor).inode == inode)
            return true;
    return false;
}

/* Even one that is not writable now may be made so. */
static bool has_shared_mapping(uint32_t tid, uint64_t inode)
{
    AUTO(buffer_deinit) struct buffer text = {0};
    AUTO_FREE char *path = string_format("/proc/%u/maps", tid);
    struct proc_mapping mapping;
    error_discard(file_read(path, MAPS_SIZE_LIMIT, &text));
    for (char *next = buffer_string(&text); proc_maps_next(&next, &mapping);)
        if (mapping.shared && mapping.inode == inode)
            return true;
    return false;
}

bool written_files_confirm(struct written_files *files, uint64_t inode, const u32_vector *tids)
{
    vector_for_each(tid, tids)
        if (has_descriptor(*tid, inode) || has_shared_mapping(*tid, inode))
            return true;
    map_remove(&files->inodes, inode);
    return false;
}
