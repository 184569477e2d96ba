#include "recording/naming/coverage_inputs.h"

#include "base/memory.h"
#include "binary/outline/outline_set.h"
#include "binary/source/map_builder.h"
#include "binary/source/origin.h"
#include "binary/source/source.h"
#include "binary/source/source_file.h"
#include "recording/model/lookup.h"
#include "recording/naming/module_binary.h"
#include <string.h>

/* Of all maps together, which must fit in one chunk of the file beside the names. */
enum {
    KEPT_SIZE_LIMIT = CHUNK_BODY_LIMIT / 2
};

struct input_collector {
    struct recording *recording;
    string_vector paths; /* the recording's strings */
    struct map changed;  /* hashes of the paths of files that are not as they were compiled */
    size_t size;
};

static bool is_as_compiled(const struct code_map *map, const struct map_file *file)
{
    AUTO(source_contents_deinit) struct source_contents contents = {0};
    if (error_discard(source_file_read(packed_name(&map->names, file->path), &contents)))
        return false;
    return file->has_digest ? source_has_digest(&contents.text, (const uint8_t *)file->digest)
                            : contents.modified_date <= map->summary.items->built_date;
}

static void keep_map(struct input_collector *collector, module_id module, struct binary *binary)
{
    struct recording *recording = collector->recording;
    AUTO(code_map_deinit) struct code_map map;
    map_builder_read(binary, true, NULL, NULL, &map);
    AUTO(buffer_deinit) struct buffer bytes = {0};
    code_map_pack(&map, &bytes);
    if (bytes.size > KEPT_SIZE_LIMIT - collector->size) {
        recording_add_note(recording, "coverage will need %s, which is too large to describe here",
                           lookup_module_path(recording, module));
        return;
    }
    collector->size += bytes.size;
    vector_push(
        &recording->code_maps,
        (struct kept_code_map){module, recording_intern_bytes(recording, bytes.bytes, bytes.size)});
    vector_for_each(file, &map.files) {
        const char *path = packed_name(&map.names, file->path);
        if (is_as_compiled(&map, file))
            vector_push(&collector->paths,
                        recording_string(recording, recording_intern_string(recording, path)));
        else
            map_at(&collector->changed, hash_bytes(path, strlen(path)));
    }
}

static char *locate(void *context, const char *path)
{
    const struct input_collector *collector = context;
    return map_find(&collector->changed, hash_bytes(path, strlen(path))) ? NULL : string_copy(path);
}

static void keep_outlines(struct input_collector *collector)
{
    struct recording *recording = collector->recording;
    AUTO(outline_set_deinit) struct outline_set outlines = {0};
    error_discard(outline_set_read(&outlines, &collector->paths, locate, collector));
    vector_for_each(file, &outlines.files) {
        AUTO(buffer_deinit) struct buffer bytes = {0};
        outline_pack(&(*file)->outline, &bytes);
        string_id path = recording_intern_string(recording, (*file)->path);
        vector_push(&recording->outlines,
                    (struct kept_outline){
                        path, recording_intern_bytes(recording, bytes.bytes, bytes.size)});
    }
}

void coverage_inputs_keep(struct recording *recording, struct binaries *binaries,
                          struct progress *progress)
{
    if (recording->info.mode != MODE_TRACE || (recording->info.flags & RECORDING_TAIL_ONLY) ||
        binaries_options(binaries)->symbols_only)
        return;
    struct input_collector collector = {recording};
    for (module_id module = 1; module < recording->modules.count; module++) {
        enum binary_origin origin = module_origin(recording, module);
        struct binary *binary;
        if (origin == ORIGIN_SYSTEM ||
            error_discard(module_open_binary(recording, binaries, module, &binary)))
            continue;
        progress_update(progress, "reading debug information", module, recording->modules.count);
        if (binary_has_code(binary) && map_builder_can_read(binary) &&
            (origin == ORIGIN_OWN || binary_unit_count(binary)))
            keep_map(&collector, module, binary);
    }
    keep_outlines(&collector);
    vector_deinit(&collector.paths);
    map_deinit(&collector.changed);
}
