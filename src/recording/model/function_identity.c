#include "recording/model/function_identity.h"

#include "base/text.h"
#include <string.h>

struct name_stem function_stem(const struct recording *recording, const struct function *function)
{
    const char *name = recording_string(recording, function->name);
    /* In Go a dot joins a package and a function, which may be called `cold`. */
    if (text_ends_with(recording_string(recording, function->file), ".go"))
        return (struct name_stem){strlen(name), COPY_ORIGINAL};
    return demangle_stem(name);
}

bool function_is_stub(const struct recording *recording, const struct function *function)
{
    const char *name = recording_string(recording, function->name);
    return text_ends_with(name, "@plt") || text_starts_with(name, ".plt");
}

static uint64_t hash_stem(const struct recording *recording, const struct function *function)
{
    return hash_bytes(recording_string(recording, function->name),
                      function_stem(recording, function).length);
}

struct function_identity function_identity_of(const struct recording *recording,
                                              const struct function *function)
{
    struct function named = *function;
    named.name = function->source_name ?: function->name;
    bool is_described = function->flags & (FUNCTION_GLOBAL | FUNCTION_LOCAL);
    const char *linkage_name = recording_string(recording, function->linkage_name);
    return (struct function_identity){
        .module = function->module,
        .name = hash_stem(recording, &named),
        .file = function->flags & FUNCTION_GLOBAL ? 0 : function->file,
        .line = function->flags & FUNCTION_LOCAL ? function->line : 0,
        .instance = is_described ? 0 : demangle_rust_hash(linkage_name),
    };
}

void function_index_deinit(struct function_index *index)
{
    vector_deinit(&index->canonical);
    map_deinit(&index->first);
    map_deinit(&index->original);
}

static uint64_t hash_identity(const struct function_identity *identity)
{
    return hash_pair(hash_pair(identity->name, identity->instance),
                     hash_pair(map_key(identity->module, identity->file), identity->line));
}

/* Rows are taken in this order, so that the best there is stands for a function. */
enum rank {
    RANK_ORIGINAL,
    RANK_ALIAS, /* an original whose symbol is not what the debug information calls it */
    RANK_CLONE,
    RANK_INLINED, /* or known only by name */
    RANK_COUNT
};

static enum rank rank_of(const struct recording *recording, const struct function *function)
{
    if (function_stem(recording, function).copy != COPY_ORIGINAL)
        return RANK_CLONE;
    if (!function->size)
        return RANK_INLINED;
    return function->source_name ? RANK_ALIAS : RANK_ORIGINAL;
}

/* What shows two originals of one identity to be different functions all the same: their symbols,
 * or without debug information, the addresses of two static functions of C. */
static uint64_t mark_of_original(const struct recording *recording, const struct function *function)
{
    bool goes_by_address = !function->line && !function->linkage_name &&
                           recording->modules.items[function->module].kind != MODULE_ANONYMOUS &&
                           !function_is_stub(recording, function);
    return goes_by_address ? function->address : hash_stem(recording, function);
}

static uint64_t key_of(struct function_index *index, const struct recording *recording,
                       function_id id, enum rank rank)
{
    const struct function *function = &recording->functions.items[id];
    struct function_identity identity = function_identity_of(recording, function);
    uint64_t key = hash_identity(&identity);
    if (rank <= RANK_ALIAS) {
        struct map_entry *original = map_at(&index->original, key);
        original->value = original->value ?: id;
        uint64_t mark = mark_of_original(recording, function);
        return mark == mark_of_original(recording, &recording->functions.items[original->value])
                   ? key
                   : hash_pair(key, mark);
    }
    if (rank == RANK_CLONE && !function->line && !map_find(&index->first, key)) {
        /* A clone's symbol is local, and so has a file, even where its original is global. */
        identity.file = 0;
        if (map_find(&index->first, hash_identity(&identity)))
            return hash_identity(&identity);
    }
    return key;
}

void function_index_update(struct function_index *index, const struct recording *recording)
{
    size_t start = MAX(index->canonical.count, 1), end = recording->functions.count;
    vector_resize(&index->canonical, end);
    AUTO(vector_deinit) VECTOR(uint8_t) ranks = {0};
    for (size_t id = start; id < end; id++)
        vector_push(&ranks, (uint8_t)rank_of(recording, &recording->functions.items[id]));
    for (enum rank rank = 0; rank < RANK_COUNT; rank++) {
        for (size_t i = 0; i < ranks.count; i++) {
            if (ranks.items[i] != rank)
                continue;
            function_id id = (function_id)(start + i);
            struct map_entry *first = map_at(&index->first, key_of(index, recording, id, rank));
            first->value = first->value ?: id;
            index->canonical.items[id] = (function_id)first->value;
        }
    }
}
