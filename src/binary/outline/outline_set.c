#include "binary/outline/outline_set.h"

#include "base/file.h"
#include "base/memory.h"
#include "binary/outline/companions.h"
#include "binary/outline/outliner.h"
#include "binary/source/source_file.h"
#include <string.h>

/* Files that one run of ctags is to read. */
struct batch {
    source_locator *locate;
    void *context;
    string_vector paths, places; /* owned */
    struct map go_folders;       /* one file lists the companions for all of its package */
};

static uint64_t key_of(const char *path)
{
    return hash_bytes(path, strlen(path));
}

void outline_set_deinit(struct outline_set *set)
{
    vector_for_each(file, &set->files) {
        free((*file)->path);
        outline_deinit(&(*file)->outline);
        free(*file);
    }
    vector_deinit(&set->files);
    map_deinit(&set->by_path);
}

const struct outline *outline_set_find(const struct outline_set *set, const char *path)
{
    const struct outlined_file *file = map_pointer(&set->by_path, key_of(path));
    return file ? &file->outline : NULL;
}

void outline_set_put(struct outline_set *set, const char *path, struct outline *outline)
{
    struct outlined_file *file = MEMORY_NEW(struct outlined_file);
    *file = (struct outlined_file){string_copy(path), *outline};
    *outline = (struct outline){0};
    vector_push(&set->files, file);
    map_at(&set->by_path, key_of(path))->pointer = file;
}

char *outline_companion_path(const char *path, const struct outline *outline,
                             const struct outline_companion *companion)
{
    AUTO_FREE char *joined = string_format("%.*s%s", (int)(file_base_name(path) - path), path,
                                           packed_name(&outline->names, companion->path));
    return source_path_normalise(joined);
}

static void batch_clear(struct batch *batch)
{
    for (size_t i = 0; i < batch->paths.count; i++) {
        free((char *)batch->paths.items[i]);
        free((char *)batch->places.items[i]);
    }
    vector_deinit(&batch->paths);
    vector_deinit(&batch->places);
    map_deinit(&batch->go_folders);
}

static void batch_add(struct outline_set *set, struct batch *batch, const char *path)
{
    if (map_find(&set->by_path, key_of(path)) || language_of_path(path) == LANGUAGE_OTHER)
        return;
    map_add(&set->by_path, key_of(path));
    AUTO_FREE char *place = batch->locate(batch->context, path);
    AUTO(source_contents_deinit) struct source_contents contents = {0};
    if (!place || error_discard(source_file_read(place, &contents)))
        return;
    AUTO_FREE char *absolute = *place == '/' ? TAKE(place) : realpath(place, NULL);
    if (!absolute || strpbrk(absolute, "\r\n"))
        return;
    vector_push(&batch->paths, string_copy(path));
    vector_push(&batch->places, TAKE(absolute));
}

static struct error *batch_read(struct outline_set *set, struct batch *batch)
{
    AUTO(tags_deinit) tag_vector tags = {0};
    TRY(tags_find(&batch->places, &tags));
    for (size_t i = 0, first = 0, end = 0; i < batch->paths.count; i++, first = end) {
        while (end < tags.count && tags.items[end].file == i)
            end++;
        const char *place = batch->places.items[i];
        AUTO(source_contents_deinit) struct source_contents contents = {0};
        if (error_discard(source_file_read(place, &contents)))
            continue;
        struct outline outline;
        outliner_read(place, &contents.text, end > first ? &tags.items[first] : NULL, end - first,
                      &outline);
        uint64_t folder = hash_bytes(place, (size_t)(file_base_name(place) - place));
        if (language_of_path(place) == LANGUAGE_GO && !map_at(&batch->go_folders, folder)->value++)
            companions_of_go(place, &outline);
        outline_set_put(set, batch->paths.items[i], &outline);
    }
    return NULL;
}

struct error *outline_set_read(struct outline_set *set, const string_vector *paths,
                               source_locator *locate, void *context)
{
    AUTO(batch_clear) struct batch batch = {locate, context};
    vector_for_each(path, paths)
        batch_add(set, &batch, *path);
    for (size_t done = 0; batch.paths.count;) {
        TRY(batch_read(set, &batch));
        batch_clear(&batch);
        for (; done < set->files.count; done++) {
            const struct outlined_file *file = set->files.items[done];
            vector_for_each(companion, &file->outline.companions) {
                AUTO_FREE char *path =
                    outline_companion_path(file->path, &file->outline, companion);
                batch_add(set, &batch, path);
            }
        }
    }
    return NULL;
}
