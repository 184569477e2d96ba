#include "capture/trace/translate/code/saved_sites.h"

#include "base/cursor.h"
#include "capture/trace/translate/code/plan.h"
#include <string.h>

enum {
    IDLE_RUN_LIMIT = 8,
    SITES_PER_CHANGE = 50, /* with fewer changes than one in so many, the old file will do */
    LONGEST_SITE = 64 + PLAN_BLOCK_LIMIT * 16, /* bytes */
};

struct reader {
    struct cursor cursor;
    struct known_sites *known;
    u32_vector placements; /* of the file's modules, after a blank */
};

static struct path_target read_place(struct reader *reader)
{
    uint64_t module = cursor_uleb(&reader->cursor), address = cursor_uleb(&reader->cursor);
    if (module < reader->placements.count)
        return (struct path_target){address, reader->placements.items[module]};
    cursor_fail(&reader->cursor);
    return (struct path_target){0};
}

static uint8_t read_block_count(struct cursor *cursor)
{
    uint8_t count = cursor_u8(cursor);
    if (count > PLAN_BLOCK_LIMIT)
        cursor_fail(cursor);
    return count;
}

static uint32_t read_hot_path(struct reader *reader)
{
    struct known_sites *known = reader->known;
    struct hot_path path = {.first_target = (uint32_t)known->targets.count,
                            .block_count = read_block_count(&reader->cursor)};
    if (!path.block_count)
        return 0;
    path.taken = cursor_uleb(&reader->cursor);
    path.always = cursor_uleb(&reader->cursor);
    path.target_count = read_block_count(&reader->cursor);
    for (size_t i = 0; i < path.target_count; i++)
        vector_push(&known->targets, read_place(reader));
    vector_push(&known->hot_paths, path);
    return (uint32_t)known->hot_paths.count - 1;
}

static bool read_site(struct reader *reader, program_id program)
{
    struct path_target place = read_place(reader);
    uint8_t flags = cursor_u8(&reader->cursor), cold_blocks = read_block_count(&reader->cursor);
    uint32_t hot_path = read_hot_path(reader);
    known_site_id id = reader->cursor.failed ? 0
                                             : known_sites_at(reader->known, place.placement,
                                                              place.address, flags & 1);
    struct known_site *site = &reader->known->sites.items[id];
    if (!id || site->program == program)
        return false;
    if (!site->program) {
        site->cold_blocks = cold_blocks;
        site->idle_runs = flags >> 1;
    }
    if (!site->hot_path)
        site->hot_path = hot_path;
    known_sites_list(reader->known, program, id);
    return true;
}

void saved_sites_read(struct known_sites *known, struct placements *placements, program_id program,
                      const uint8_t *bytes, size_t size)
{
    struct reader reader = {cursor_over(bytes, size), known};
    struct cursor *cursor = &reader.cursor;
    const uint8_t *signature = cursor_bytes(cursor, sizeof(SAVED_SIGNATURE));
    uint64_t hash = cursor_u64(cursor);
    if (cursor->failed || memcmp(signature, SAVED_SIGNATURE, sizeof(SAVED_SIGNATURE)) != 0 ||
        hash != hash_bytes(bytes + size - cursor_remaining(cursor), cursor_remaining(cursor)))
        return;
    uint64_t modules = cursor_uleb(cursor);
    if (modules > MIN(cursor_remaining(cursor) / sizeof(uint64_t), (size_t)SAVED_MODULE_LIMIT))
        return;
    vector_push(&reader.placements, 0);
    while (modules--)
        vector_push(&reader.placements, placements_reserve(placements, cursor_u64(cursor)));
    for (size_t count = 0; count < SAVED_SITE_LIMIT && read_site(&reader, program); count++)
        continue;
    vector_deinit(&reader.placements);
}

struct site_writer {
    const struct known_sites *known;
    struct buffer sites;
    u32_vector placements;
    struct map modules; /* placement -> its number in the file */
};

static void write_place(struct site_writer *writer, struct path_target place)
{
    uint64_t module = map_value(&writer->modules, place.placement);
    if (!module && place.placement) {
        vector_push(&writer->placements, place.placement);
        module = map_add(&writer->modules, place.placement)->value = writer->placements.count;
    }
    buffer_append_uleb(&writer->sites, module);
    buffer_append_uleb(&writer->sites, place.address);
}

static void write_site(struct site_writer *writer, const struct known_site *site,
                       unsigned idle_runs)
{
    const struct hot_path *path = &writer->known->hot_paths.items[site->hot_path];
    struct buffer *out = &writer->sites;
    write_place(writer, (struct path_target){site->address, site->placement});
    buffer_append_byte(out, (uint8_t)(idle_runs << 1 | site->looked_up));
    buffer_append_byte(out, site->cold_blocks);
    buffer_append_byte(out, path->block_count);
    if (!path->block_count)
        return;
    buffer_append_uleb(out, path->taken);
    buffer_append_uleb(out, path->always);
    buffer_append_byte(out, path->target_count);
    for (size_t i = 0; i < path->target_count; i++)
        write_place(writer, writer->known->targets.items[path->first_target + i]);
}

static bool has_room(const struct site_writer *writer)
{
    return writer->placements.count + PLAN_BLOCK_LIMIT < SAVED_MODULE_LIMIT &&
           writer->sites.size + LONGEST_SITE + SAVED_MODULE_LIMIT * sizeof(uint64_t) <
               SAVED_SIZE_LIMIT;
}

static void assemble(const struct site_writer *writer, const struct placements *placements,
                     struct buffer *file)
{
    buffer_append(file, SAVED_SIGNATURE, sizeof(SAVED_SIGNATURE));
    buffer_append_number(file, 0, sizeof(uint64_t));
    size_t start = file->size;
    buffer_append_uleb(file, writer->placements.count);
    vector_for_each(id, &writer->placements)
        buffer_append_number(file, placements->all.items[*id - 1].identity, sizeof(uint64_t));
    buffer_append(file, writer->sites.bytes, writer->sites.size);
    uint64_t hash = hash_bytes(file->bytes + start, file->size - start);
    memcpy(file->bytes + start - sizeof(hash), &hash, sizeof(hash));
}

static int compare_numbers(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

/* Those that this run needed come first, as it needed them. The rest may serve another kind of run,
 * and stay for a while. */
bool saved_sites_write(const struct known_sites *known, const struct placements *placements,
                       program_id program, const bool *ran, struct buffer *file)
{
    const u32_vector *order = &known->programs.items[program].order;
    AUTO(vector_deinit) u64_vector needed = {0};
    AUTO(vector_deinit) u32_vector idle = {0};
    size_t changes = 0;
    vector_for_each(id, order) {
        const struct known_site *site = &known->sites.items[*id];
        bool was_needed = site->asked_for || ran[*id];
        if (was_needed)
            vector_push(&needed, map_key(site->first_use, *id));
        else if (site->idle_runs < IDLE_RUN_LIMIT)
            vector_push(&idle, *id);
        changes += site->is_news || (site->first_use && was_needed == !!site->idle_runs);
    }
    if (changes * SITES_PER_CHANGE <= order->count)
        return false;
    vector_sort(&needed, compare_numbers);
    struct site_writer writer = {known};
    vector_for_each(key, &needed)
        if (has_room(&writer))
            write_site(&writer, &known->sites.items[(uint32_t)*key], 0);
    vector_for_each(id, &idle)
        if (has_room(&writer))
            write_site(&writer, &known->sites.items[*id], known->sites.items[*id].idle_runs + 1U);
    assemble(&writer, placements, file);
    buffer_deinit(&writer.sites);
    vector_deinit(&writer.placements);
    map_deinit(&writer.modules);
    return true;
}
