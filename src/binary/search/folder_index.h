/* The ELF files in some folders and all below them, by build id, however they are laid out. */
#pragma once

#include "base/progress.h"
#include "base/vector.h"

struct indexed_file {
    char *build_id, *path;
};

typedef VECTOR(struct indexed_file) folder_index;

/* `path` may also be a single file. Links to folders are followed only at the top. */
void folder_index_add(folder_index *index, const char *path, struct progress *progress);
void folder_index_deinit(folder_index *index);
