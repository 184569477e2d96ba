/*
 * The files that traced processes have opened for writing. Code that is mapped from one can change
 * at any moment, by a write, through a shared mapping, or through a ring.
 *
 * Files go by inode number alone, since overlayfs and btrfs give /proc/PID/maps another device than
 * stat. Taking one file for another costs only time.
 */
#pragma once

#include "base/map.h"
#include "base/vector.h"

/* All zeroes is none. */
struct written_files {
    struct map inodes;
};

/* What a descriptor can write to. Both are 0 if it is nothing that could hold code. */
struct written_file {
    uint64_t inode;
    uint32_t memory_of; /* the thread whose /proc/TID/mem it is, as its own /proc numbers it */
};

void written_files_deinit(struct written_files *files);

/* Looks at a descriptor of a thread, and keeps its file. */
struct written_file written_files_add(struct written_files *files, uint32_t tid,
                                      uint32_t descriptor);

static inline bool written_files_had(const struct written_files *files, uint64_t inode)
{
    return map_find(&files->inodes, inode);
}

/* Whether any of those threads can still write to the file. If none can, it is forgotten. */
bool written_files_confirm(struct written_files *files, uint64_t inode, const u32_vector *tids);

/* Appends a thread's descriptors. */
void written_files_list_descriptors(uint32_t tid, u32_vector *descriptors);
