#include "capture/trace/translate/code/translation_store.h"

#include "base/memory.h"
#include <sys/stat.h>

void translation_store_deinit(struct translation_store *store)
{
    describer_deinit(&store->describer);
    placements_deinit(&store->placements);
    map_for_each(entry, &store->histories)
        program_history_destroy(entry->pointer);
    map_deinit(&store->histories);
}

/* Programs that are taken for one another only share what they happen to have in common. */
struct program_history *translation_store_history(struct translation_store *store, uint32_t pid)
{
    struct stat program = {0};
    AUTO_FREE char *path = string_format("/proc/%u/exe", pid);
    stat(path, &program);
    struct map_entry *known = map_at(&store->histories, hash_pair(program.st_dev, program.st_ino));
    if (!known->pointer)
        known->pointer = program_history_create();
    return known->pointer;
}
