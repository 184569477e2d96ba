#include "capture/trace/translate/code/translation_store.h"

#include "base/file.h"
#include "base/memory.h"
#include "capture/trace/translate/code/saved_sites.h"

void translation_store_init(struct translation_store *store, struct recording *recording,
                            bool saves)
{
    *store = (struct translation_store){.describer.recording = recording,
                                        .placements.recording = recording,
                                        .folder.descriptor = -1};
    known_sites_init(&store->known);
    if (saves)
        error_discard(cache_folder_init(&store->folder));
}

void translation_store_deinit(struct translation_store *store)
{
    describer_deinit(&store->describer);
    placements_deinit(&store->placements);
    known_sites_deinit(&store->known);
    map_deinit(&store->programs);
    cache_folder_deinit(&store->folder);
}

static uint64_t hash_program_name(uint32_t pid)
{
    char path[PATH_MAX] = "";
    AUTO_FREE char *link = string_format("/proc/%u/exe", pid);
    const char *name = readlink(link, path, sizeof(path) - 1) < 0 ? "" : file_base_name(path);
    return hash_bytes(name, strlen(name));
}

program_id translation_store_program(struct translation_store *store, uint32_t pid)
{
    uint64_t name = hash_program_name(pid);
    program_id program = (program_id)map_value(&store->programs, name);
    if (program)
        return program;
    program = known_sites_add_program(&store->known, name);
    map_add(&store->programs, name)->value = program;
    AUTO(buffer_deinit) struct buffer file = {0};
    if (store->folder.descriptor >= 0 &&
        !error_discard(cache_folder_read(&store->folder, name, SAVED_SIZE_LIMIT, &file)))
        saved_sites_read(&store->known, &store->placements, program, file.bytes, file.size);
    return program;
}

/* A flag for each known site, which the caller frees. All the routes of a superblock, and their
 * copies, begin with the same leg. */
static bool *find_sites_that_ran(const struct translation_store *store)
{
    const struct trace_tables *tables = &store->describer.recording->trace;
    AUTO_FREE bool *began = memory_allocate(tables->legs.count + 1, sizeof(bool));
    bool *ran = memory_allocate(store->known.sites.count, sizeof(bool));
    size_t count;
    const struct trace_tally *tallies = trace_sink_tallies(store->describer.sink, &count);
    for (size_t i = 0; i < count; i++)
        if (tallies[i].route && tallies[i].route < tables->routes.count)
            began[tables->routes.items[tallies[i].route].first_leg] = true;
    for (size_t id = 1; id < store->known.sites.count; id++) {
        const struct trace_fork *fork = &tables->forks.items[store->known.sites.items[id].fork];
        for (uint32_t i = 0; i < fork->route_count && !ran[id]; i++)
            ran[id] = began[tables->routes.items[fork->first_route + i].first_leg];
    }
    return ran;
}

void translation_store_save(const struct translation_store *store)
{
    if (store->folder.descriptor < 0)
        return;
    AUTO_FREE bool *ran = find_sites_that_ran(store);
    bool has_grown = false;
    for (program_id id = 1; id < store->known.programs.count; id++) {
        AUTO(buffer_deinit) struct buffer file = {0};
        if (saved_sites_write(&store->known, &store->placements, id, ran, &file))
            has_grown |= !error_discard(cache_folder_write(
                &store->folder, store->known.programs.items[id].name_hash, &file));
    }
    if (has_grown)
        cache_folder_trim(&store->folder);
}
