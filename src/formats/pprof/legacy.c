#include "formats/pprof/legacy.h"

#include "base/memory.h"
#include "binary/binary.h"
#include "binary/search/proc_maps.h"
#include "formats/lines.h"

/* There are no build ids, so a binary is used if its inode is the same, or under --symbols. */
static bool map_line(struct legacy_process *process, const char *line)
{
    AUTO_FREE char *copy = string_copy(lines_skip_spaces(line));
    char *rest = copy;
    struct proc_mapping mapping;
    if (!proc_maps_next(&rest, &mapping) || !mapping.executable || mapping.start >= mapping.end)
        return false;
    tracker_map(process->tracker, process->thread->process,
                &(struct mapped_file){.start = mapping.start,
                                      .end = mapping.end,
                                      .file_offset = mapping.file_offset,
                                      .path = mapping.path,
                                      .inode = mapping.inode},
                0);
    return true;
}

struct error *legacy_process_init(struct legacy_process *process,
                                  const struct import_request *request, struct recording *recording,
                                  const uint8_t *maps, size_t size)
{
    recording->info.flags |= RECORDING_NO_TIMES;
    *process =
        (struct legacy_process){recording, tracker_create(recording, request->binaries, false)};
    process->thread = tracker_thread(process->tracker, 0, 0, 0);
    tracker_rename(process->tracker, process->thread, "all");
    bool has_mappings = false;
    AUTO(lines_deinit) struct lines lines = lines_over(maps, size);
    while (lines_next_content(&lines))
        has_mappings |= map_line(process, lines.text);
    if (has_mappings)
        return NULL;
    vector_for_each(argument, request->images) {
        struct image image;
        TRY(binaries_open_image(request->binaries, *argument, &image));
        TRY(tracker_map_image(process->tracker, process->thread->process,
                              binary_info(image.binary)->path, image.bias, 0));
    }
    return NULL;
}

void legacy_process_deinit(struct legacy_process *process)
{
    tracker_destroy(process->tracker);
}

struct import_stack legacy_process_stack(struct legacy_process *process,
                                         const u64_vector *addresses, enum location_kind leaf)
{
    struct import_stack stack = {0};
    for (size_t i = addresses->count; i--;)
        stack = import_stack_push(process->recording, stack,
                                  tracker_locate(process->tracker, process->thread->process,
                                                 addresses->items[i], i ? LOCATION_RETURN : leaf));
    return stack;
}
