/* What a trace keeps for coverage: a code map's size, the map, and an outline for its files. */
#include "analysis/coverage/by_source.h"
#include "analysis/coverage/dropped_code.h"
#include "base/cursor.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void make_up_heat(struct mapped_binary *binary)
{
    vector_for_each(row, &binary->map.rows)
        vector_push(&binary->heat.points,
                    (struct heat_point){.address = row->start,
                                        .length = (uint8_t)(row->end - row->start),
                                        .count = row->line % 3});
    vector_for_each(transfer, &binary->map.transfers)
        vector_push(&binary->heat.points, (struct heat_point){.address = transfer->address,
                                                              .length = (uint8_t)transfer->length,
                                                              .taken = transfer->address % 2});
    heat_merge_points(&binary->heat);
}

static void cover(struct mapped_binary *binary, const struct outline *outline)
{
    AUTO(tally_deinit) struct tally tally = {&(struct source_options){0}};
    vector_push(&binary->files, NULL);
    vector_for_each(row, &binary->map.files) {
        const char *path = packed_name(&binary->map.names, row->path);
        struct tally_file *file = tally_file(&tally, path, path, outline);
        file->counted = file->in_program = true;
        vector_push(&binary->files, file);
    }
    binary_cover_sources(binary, &tally);
    dropped_code_add_lines(binary);
    dropped_code_add_functions(&tally, &(struct outline_set){0});
    AUTO(coverage_deinit) struct coverage coverage = {0};
    tally_finish(&tally, &coverage);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor cursor = cursor_over(bytes, size);
    struct cursor map = cursor_split(&cursor, cursor_u16(&cursor));
    AUTO(outline_deinit) struct outline outline;
    bool has_outline = outline_unpack(cursor.next, cursor_remaining(&cursor), &outline);
    struct mapped_binary binary = {0};
    if (code_map_unpack(map.next, cursor_remaining(&map), &binary.map)) {
        make_up_heat(&binary);
        cover(&binary, has_outline ? &outline : NULL);
    }
    code_map_deinit(&binary.map);
    heat_deinit(&binary.heat);
    vector_deinit(&binary.files);
    return 0;
}
