#include "recording/naming/source_digests.h"

#include "binary/source/source_file.h"
#include "recording/model/lookup.h"

uint64_t source_date_of(const struct recording *recording, module_id module, const char *path)
{
    return source_is_script(path) ? recording->info.start_date
                                  : recording->modules.items[module].modified_date;
}

void source_digests_add(struct recording *recording)
{
    AUTO(map_deinit) struct map seen = {0};
    for (frame_id id = 1; id < recording->frames.count; id++) {
        string_id file = recording->frames.items[id].file;
        /* A relative path would be looked for wherever footfall happens to run. */
        if (recording_string(recording, file)[0] != '/' || map_at(&seen, file)->value++)
            continue;
        uint64_t built = source_date_of(recording, lookup_function(recording, id)->module,
                                        recording_string(recording, file));
        AUTO(source_contents_deinit) struct source_contents contents = {0};
        if (error_discard(source_file_read(recording_string(recording, file), &contents)) ||
            contents.modified_date > built)
            continue;
        uint8_t digest[SOURCE_DIGEST_SIZE];
        source_digest(&contents.text, digest);
        struct source_digest row = {file,
                                    recording_intern_bytes(recording, digest, sizeof(digest))};
        vector_push(&recording->sources, row);
    }
}
