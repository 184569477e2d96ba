#include "binary/search/folder_index.h"

#include "base/memory.h"
#include "binary/binary_private.h"
#include <fts.h>

enum {
    ENTRY_LIMIT = 1000000
};

void folder_index_add(folder_index *index, const char *path, struct progress *progress)
{
    char *paths[] = {(char *)path, NULL};
    FTS *walk = fts_open(paths, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    if (!walk)
        return;
    size_t seen = 0;
    for (FTSENT *entry = fts_read(walk); entry && seen < ENTRY_LIMIT; entry = fts_read(walk)) {
        if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP)
            continue;
        progress_update(progress, "looking for debug files", ++seen, 0);
        struct binary *file = NULL;
        if (!error_discard(binary_create_from_file(NULL, entry->fts_path, false, &file)) &&
            *file->info.build_id)
            vector_push(index, (struct indexed_file){string_copy(file->info.build_id),
                                                     string_copy(entry->fts_path)});
        binary_destroy(file);
    }
    if (seen == ENTRY_LIMIT)
        progress_notice(progress, "only the first %d files in %s were searched", ENTRY_LIMIT, path);
    fts_close(walk);
}

void folder_index_deinit(folder_index *index)
{
    vector_for_each(file, index) {
        free(file->build_id);
        free(file->path);
    }
    vector_deinit(index);
}
