/*
 * Modules are paired first, and then their functions, in rounds that each ask for less. A round
 * gives what is still single a key, and pairs the items of a key if both sides have equally many.
 */
#include "analysis/function_match.h"

#include "analysis/function_names.h"
#include "base/file.h"
#include "base/memory.h"
#include "recording/model/function_identity.h"
#include "recording/model/lookup.h"
#include <string.h>

struct side {
    struct recording *recording;
    u32_vector modules, functions; /* by id: its partner on the other side, or none */
    struct map file_names;         /* a hash of each source file's name */
};

struct match_item {
    uint64_t key;
    uint64_t order; /* among the items of its key and side */
    uint32_t id;
    uint8_t side;
};

typedef VECTOR(struct match_item) item_vector;

static uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

static int compare_items(const void *first, const void *second)
{
    const struct match_item *a = first, *b = second;
    return COMPARE(a->key, b->key) ?: COMPARE(a->side, b->side) ?: COMPARE(a->order, b->order) ?: COMPARE(a->id, b->id);
}

static void pair_items(item_vector *all, u32_vector *new_of_old, u32_vector *old_of_new)
{
    vector_sort(all, compare_items);
    const struct match_item *items = all->items;
    for (size_t first = 0, end; first < all->count; first = end) {
        size_t old_count = 0;
        for (end = first; end < all->count && items[end].key == items[first].key; end++)
            old_count += items[end].side == 0;
        for (size_t i = first; 2 * old_count == end - first && i < first + old_count; i++) {
            new_of_old->items[items[i].id] = items[i + old_count].id;
            old_of_new->items[items[i + old_count].id] = items[i].id;
        }
    }
}

enum module_round {
    SAME_PATH,
    SAME_FILE_NAME,
    MODULE_ROUNDS
};

static void pair_modules_by_name(struct side sides[2], enum module_round round)
{
    AUTO(vector_deinit) item_vector items = {0};
    for (uint8_t side = 0; side < 2; side++) {
        const struct recording *recording = sides[side].recording;
        for (module_id id = 1; id < recording->modules.count; id++) {
            const char *path = lookup_module_path(recording, id);
            uint64_t key = hash_text(round == SAME_PATH ? path : file_base_name(path));
            if (!sides[side].modules.items[id])
                vector_push(&items, (struct match_item){key, 0, id, side});
        }
    }
    pair_items(&items, &sides[0].modules, &sides[1].modules);
}

static uint64_t hash_name(struct recording *recording, function_id id)
{
    return hash_text(function_name(recording, id));
}

static bool is_in_single_module(const struct side *side, function_id id)
{
    module_id module = side->recording->functions.items[id].module;
    return module && !side->modules.items[module] && lookup_canonical(side->recording, id) == id;
}

static int compare_votes(const void *first, const void *second)
{
    const struct map_entry *a = first, *b = second;
    return COMPARE(b->value, a->value) ?: COMPARE(a->key, b->key);
}

/* ./server-old and ./server-new, or two versions of a library: those that share the most names. */
static void pair_modules_by_content(struct side sides[2])
{
    AUTO(map_deinit) struct map homes = {0}; /* name -> a module of the old side that has it */
    AUTO(map_deinit) struct map votes = {0}; /* old and new module -> names in both */
    struct recording *old = sides[0].recording, *new = sides[1].recording;
    for (function_id id = 1; id < old->functions.count; id++)
        if (is_in_single_module(&sides[0], id))
            map_at(&homes, hash_name(old, id))->value = old->functions.items[id].module;
    for (function_id id = 1; id < new->functions.count; id++) {
        module_id home = (module_id)map_value(&homes, hash_name(new, id));
        if (home && is_in_single_module(&sides[1], id))
            map_at(&votes, map_key(home, new->functions.items[id].module))->value++;
    }
    AUTO(vector_deinit) VECTOR(struct map_entry) ranked = {0};
    map_for_each(vote, &votes)
        vector_push(&ranked, *vote);
    vector_sort(&ranked, compare_votes);
    vector_for_each(vote, &ranked) {
        module_id from = (module_id)(vote->key >> 32), to = (module_id)vote->key;
        if (!sides[0].modules.items[from] && !sides[1].modules.items[to]) {
            sides[0].modules.items[from] = to;
            sides[1].modules.items[to] = from;
        }
    }
}

enum function_round {
    SAME_SYMBOL,   /* its identity but for the line, and its name as shown */
    SAME_IDENTITY, /* inlined on one side only, it may be shown otherwise */
    MOVED_SYMBOL,  /* the same two, with the file in another folder, or renamed */
    MOVED_IDENTITY,
    OTHER_BUILD, /* one side has no debug information, or Rust's hashes changed */
    ANY_MODULE,  /* one side names no modules, as folded stacks do not */
    FUNCTION_ROUNDS
};

/* A file that only one side has may be the other's under a new name. */
static uint64_t hash_moved_file(const struct side *other, const char *path)
{
    uint64_t hash = hash_text(file_base_name(path));
    return map_find(&other->file_names, hash) ? hash : 0;
}

static uint64_t function_key(const struct side sides[2], uint8_t side, function_id id,
                             enum function_round round)
{
    struct recording *recording = sides[side].recording;
    struct function_identity identity =
        function_identity_of(recording, &recording->functions.items[id]);
    /* Modules go by their number on the new side. */
    module_id partner = sides[side].modules.items[identity.module];
    uint64_t module = side || !identity.module ? identity.module
                      : partner                ? partner
                                               : map_key(1, identity.module);
    const char *path = recording_string(recording, identity.file);
    uint64_t file = round <= SAME_IDENTITY ? hash_text(path) : hash_moved_file(&sides[!side], path);
    if (round >= OTHER_BUILD)
        return hash_pair(hash_name(recording, id),
                         round == ANY_MODULE ? 0 : hash_pair(module, file));
    uint64_t shown = round == SAME_SYMBOL || round == MOVED_SYMBOL ? hash_name(recording, id) : 0;
    return hash_pair(hash_pair(identity.name, identity.instance),
                     hash_pair(hash_pair(module, file), shown));
}

static void pair_functions(struct side sides[2], enum function_round round)
{
    AUTO(vector_deinit) item_vector items = {0};
    for (uint8_t side = 0; side < 2; side++) {
        struct recording *recording = sides[side].recording;
        for (function_id id = 1; id < recording->functions.count; id++) {
            const struct function *row = &recording->functions.items[id];
            if (!sides[side].functions.items[id] && lookup_canonical(recording, id) == id)
                vector_push(&items, (struct match_item){function_key(sides, side, id, round),
                                                        row->line ?: row->address, id, side});
        }
    }
    pair_items(&items, &sides[0].functions, &sides[1].functions);
}

static void side_init(struct side *side, struct recording *recording)
{
    *side = (struct side){recording};
    vector_resize(&side->modules, recording->modules.count);
    vector_resize(&side->functions, recording->functions.count);
    vector_for_each(function, &recording->functions)
        if (function->file)
            map_at(&side->file_names,
                   hash_text(file_base_name(recording_string(recording, function->file))));
}

static void side_deinit(struct side *side)
{
    vector_deinit(&side->modules);
    vector_deinit(&side->functions);
    map_deinit(&side->file_names);
}

void function_match(struct recording *old, struct recording *new, u32_vector *new_of_old)
{
    struct side sides[2];
    side_init(&sides[0], old);
    side_init(&sides[1], new);
    for (enum module_round round = 0; round < MODULE_ROUNDS; round++)
        pair_modules_by_name(sides, round);
    pair_modules_by_content(sides);
    bool have_modules = old->modules.count > 1 && new->modules.count > 1;
    for (enum function_round round = 0; round < (have_modules ? ANY_MODULE : FUNCTION_ROUNDS);
         round++)
        pair_functions(sides, round);
    new_of_old->count = 0;
    vector_for_each(partner, &sides[0].functions)
        vector_push(new_of_old, *partner);
    side_deinit(&sides[0]);
    side_deinit(&sides[1]);
}
