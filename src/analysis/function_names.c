/*
 * Functions that would read alike form a group. Each way of telling them apart is tried in turn on
 * those that still read alike, and is kept only where it makes a difference.
 */
#include "analysis/function_names.h"

#include "analysis/short_name.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/sorted.h"
#include "base/text.h"
#include "recording/model/function_identity.h"
#include "recording/model/lookup.h"
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum {
    LABEL_LIMIT = 110,    /* bytes of a short label, before what is said of its place */
    DIFFERENCE_LIMIT = 4, /* words kept from inside its brackets */
};

struct label_set {
    VECTOR(const char *) labels; /* by canonical function_id; NULL until it is asked for */
    u64_vector keys;             /* likewise: its module and its plainest label */
    u32_vector earlier;          /* likewise: the member of its group before it */
    struct map latest;           /* key -> the last member */
};

struct labels {
    struct label_set full, brief;
    struct map names;       /* canonical function_id -> its name, where that lost a suffix */
    struct map copies;      /* function_id -> its label with its suffix */
    string_vector modules;  /* their labels, by module_id */
    VECTOR(char *) strings; /* all that were handed out */
};

static void label_set_deinit(struct label_set *set)
{
    vector_deinit(&set->labels);
    vector_deinit(&set->keys);
    vector_deinit(&set->earlier);
    map_deinit(&set->latest);
}

static void labels_destroy(void *data)
{
    struct labels *labels = data;
    label_set_deinit(&labels->full);
    label_set_deinit(&labels->brief);
    map_deinit(&labels->names);
    map_deinit(&labels->copies);
    vector_deinit(&labels->modules);
    vector_for_each(string, &labels->strings)
        free(*string);
    vector_deinit(&labels->strings);
    free(labels);
}

static struct labels *labels_of(struct recording *recording)
{
    struct lookup_slot *slot = lookup_label_slot(recording);
    if (!slot->data)
        *slot = (struct lookup_slot){MEMORY_NEW(struct labels), labels_destroy};
    return slot->data;
}

const char *function_name(struct recording *recording, function_id function)
{
    function = lookup_canonical(recording, function);
    const char *name = lookup_function_name(recording, function);
    size_t length = function_stem(recording, &recording->functions.items[function]).length;
    if (!name[length])
        return name;
    struct labels *labels = labels_of(recording);
    struct map_entry *known = map_at(&labels->names, function);
    if (!known->pointer)
        known->pointer = *vector_push(&labels->strings, memory_copy(name, length));
    return known->pointer;
}

/* One function of a group, while its label is being chosen. */
struct member {
    function_id id;
    const struct function *row;
    const char *whole; /* all that is known of its name */
    const char *file;
    bool can_shorten;
    struct short_name_options options;
    char *label, *candidate;
};

/* As in max<int>, and not in Python's f.<locals>.<lambda> or Java's Foo.<init>. */
static bool has_template_arguments(const char *name)
{
    const char *open = strchr(name, '<');
    return open && open > name && (isalnum((unsigned char)open[-1]) || strchr("_ )]", open[-1]));
}

static struct member member_of(struct recording *recording, function_id id)
{
    const struct function *row = &recording->functions.items[id];
    const char *linkage_name = recording_string(recording, row->linkage_name);
    bool has_hash = demangle_rust_hash(linkage_name);
    const char *whole = has_hash && row->source_name ? recording_string(recording, row->source_name)
                                                     : function_name(recording, id);
    const char *file = recording_string(recording, row->file);
    return (struct member){id,
                           row,
                           whole,
                           file,
                           .can_shorten =
                               text_starts_with(linkage_name, "_Z") || strstr(whole, "::") ||
                               ((row->flags & FUNCTION_LOCAL) && has_template_arguments(whole)),
                           .options.is_rust = has_hash || text_starts_with(linkage_name, "_R") ||
                                              *whole == '<' || text_ends_with(file, ".rs")};
}

static bool is_continuation_byte(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* What is still too long loses its middle: a function's own name comes last. */
static char *shorten(const struct member *member)
{
    AUTO_FREE char *text = member->can_shorten ? short_name(member->whole, member->options)
                                               : string_copy(member->whole);
    if (!*text)
        return string_copy(member->whole);
    if (strlen(text) <= LABEL_LIMIT)
        return TAKE(text);
    int head = LABEL_LIMIT / 3;
    const char *tail = text + strlen(text) - (LABEL_LIMIT - head - strlen("..."));
    while (head && is_continuation_byte(text[head]))
        head--;
    while (is_continuation_byte(*tail))
        tail++;
    return string_format("%.*s...%s", head, text, tail);
}

/* A way of telling apart `count` members that read alike. It gives each a candidate. */
typedef void distinction(struct member *members, size_t count);

static void by_whole_name(struct member *members, size_t count)
{
    for (size_t i = 0; i < count; i++)
        members[i].candidate = string_copy(members[i].whole);
}

static bool candidates_differ(const struct member *members, size_t count)
{
    while (--count)
        if (strcmp(members[count].candidate, members[0].candidate) != 0)
            return true;
    return false;
}

static void by_path(struct member *members, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        members[i].options.whole_paths = true;
        members[i].candidate = shorten(&members[i]);
    }
    bool helps = candidates_differ(members, count);
    for (size_t i = 0; i < count; i++)
        members[i].options.whole_paths = helps;
}

/* In sorted names, a name parts from the others where the length that it shares with them falls,
 * going away from it in either direction. `shared[i]` is for names i - 1 and i. */
static void add_partings(const u32_vector *shared, size_t from, int step, u32_vector *offsets)
{
    uint32_t least = UINT32_MAX;
    size_t limit = offsets->count + DIFFERENCE_LIMIT;
    for (size_t i = from; i && i < shared->count && offsets->count < limit; i += (size_t)step) {
        if (shared->items[i] < least) {
            least = shared->items[i];
            vector_push(offsets, least);
        }
    }
}

static void by_arguments(struct member *members, size_t count)
{
    AUTO(vector_deinit) u32_vector shared = {0};
    vector_resize(&shared, count);
    for (size_t i = 1; i < count; i++) {
        const char *a = members[i - 1].whole, *b = members[i].whole;
        uint32_t length = 0;
        while (a[length] && a[length] == b[length])
            length++;
        shared.items[i] = a[length] == b[length] ? UINT32_MAX : length;
    }
    for (size_t i = 0; i < count; i++) {
        AUTO(vector_deinit) u32_vector offsets = {0};
        add_partings(&shared, i, -1, &offsets);
        add_partings(&shared, i + 1, 1, &offsets);
        vector_sort(&offsets, compare_u32);
        struct member member = members[i];
        member.options.difference_count = MIN(offsets.count, DIFFERENCE_LIMIT);
        if (offsets.count)
            member.options.differences =
                offsets.items + offsets.count - member.options.difference_count;
        members[i].candidate = shorten(&member);
    }
}

/* The length of the folders at the start of both paths. */
static size_t shared_folders(const char *first, const char *second)
{
    size_t length = 0;
    for (size_t i = 0; first[i] && first[i] == second[i]; i++)
        length = first[i] == '/' ? i + 1 : length;
    return length;
}

/* The file's name, with its folders if another has that name, and its line if another is in it. */
static char *place_among(const struct member *member, const struct member *members, size_t count)
{
    const char *start = file_base_name(member->file), *base = start;
    bool needs_line = false;
    for (const struct member *other = members; other < members + count; other++) {
        if (other->row->file == member->row->file)
            needs_line |= other->row->line != member->row->line;
        else if (strcmp(file_base_name(other->file), base) == 0)
            start = MIN(start, member->file + shared_folders(member->file, other->file));
    }
    if (!*base)
        return string_copy(member->label);
    return needs_line
               ? string_format("%s (%s:%" PRIu32 ")", member->label, start, member->row->line)
               : string_format("%s (%s)", member->label, start);
}

static void by_place(struct member *members, size_t count)
{
    for (size_t i = 0; i < count; i++)
        members[i].candidate = place_among(&members[i], members, count);
}

static void by_number(struct member *members, size_t count)
{
    for (size_t i = 0; i < count; i++)
        members[i].candidate = string_format("%s #%zu", members[i].label, i + 1);
}

static int compare_members(const void *first, const void *second)
{
    const struct member *a = first, *b = second;
    return strcmp(a->label, b->label) ?: strcmp(a->whole, b->whole) ?: COMPARE(a->row->address, b->row->address) ?: COMPARE(a->id, b->id);
}

static void distinguish(struct member *members, size_t count, distinction *way)
{
    qsort(members, count, sizeof(*members), compare_members);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && !strcmp(members[end].label, members[first].label);)
            end++;
        if (end - first == 1)
            continue;
        way(members + first, end - first);
        bool helps = candidates_differ(members + first, end - first);
        for (struct member *member = members + first; member < members + end; member++) {
            free(helps ? member->label : member->candidate);
            member->label = helps ? member->candidate : member->label;
        }
    }
}

static struct member plainest(struct recording *recording, function_id id, bool is_brief)
{
    struct member member = member_of(recording, id);
    member.label = is_brief ? shorten(&member) : string_copy(function_name(recording, id));
    return member;
}

static void label_group(struct recording *recording, struct label_set *set, uint64_t key,
                        bool is_brief)
{
    AUTO(vector_deinit) VECTOR(struct member) members = {0};
    for (function_id id = (function_id)map_value(&set->latest, key); id;
         id = set->earlier.items[id])
        vector_push(&members, plainest(recording, id, is_brief));
    if (members.count > 1) {
        distinguish(members.items, members.count, is_brief ? by_path : by_whole_name);
        if (is_brief)
            distinguish(members.items, members.count, by_arguments);
        distinguish(members.items, members.count, by_place);
        distinguish(members.items, members.count, by_number);
    }
    vector_for_each(member, &members)
        set->labels.items[member->id] = *vector_push(&labels_of(recording)->strings, member->label);
}

/* Puts the functions that are new into groups, whose labels then have to be chosen again. */
static void group_new_functions(struct recording *recording, struct label_set *set, bool is_brief)
{
    size_t start = set->labels.count, end = recording->functions.count;
    vector_resize(&set->labels, end);
    vector_resize(&set->keys, end);
    vector_resize(&set->earlier, end);
    for (function_id id = (function_id)MAX(start, 1); id < end; id++) {
        if (lookup_canonical(recording, id) != id)
            continue;
        struct member member = plainest(recording, id, is_brief);
        set->keys.items[id] =
            hash_pair(member.row->module, hash_bytes(member.label, strlen(member.label)));
        free(member.label);
        struct map_entry *latest = map_at(&set->latest, set->keys.items[id]);
        set->earlier.items[id] = (uint32_t)latest->value;
        latest->value = id;
        for (function_id other = set->earlier.items[id]; other && set->labels.items[other];
             other = set->earlier.items[other])
            set->labels.items[other] = NULL;
    }
}

static const char *label_of(struct recording *recording, function_id function, bool is_brief)
{
    struct labels *labels = labels_of(recording);
    struct label_set *set = is_brief ? &labels->brief : &labels->full;
    function = lookup_canonical(recording, function);
    if (function >= set->labels.count)
        group_new_functions(recording, set, is_brief);
    if (function && !set->labels.items[function])
        label_group(recording, set, set->keys.items[function], is_brief);
    return function ? set->labels.items[function] : "";
}

const char *function_full_label(struct recording *recording, function_id function)
{
    return label_of(recording, function, false);
}

const char *function_short_label(struct recording *recording, function_id function)
{
    return label_of(recording, function, true);
}

const char *function_copy_label(struct recording *recording, function_id function)
{
    const char *label = function_label(recording, function);
    const char *suffix = lookup_function_name(recording, function) +
                         function_stem(recording, &recording->functions.items[function]).length;
    if (!*suffix)
        return label;
    struct labels *labels = labels_of(recording);
    struct map_entry *known = map_at(&labels->copies, function);
    if (!known->pointer)
        known->pointer = *vector_push(&labels->strings, string_format("%s%s", label, suffix));
    return known->pointer;
}

bool function_matches(struct recording *recording, function_id function, const regex_t *pattern)
{
    const char *name = function_name(recording, function);
    const char *own = lookup_function_name(recording, function);
    if (!regexec(pattern, name, 0, NULL, 0) || (own != name && !regexec(pattern, own, 0, NULL, 0)))
        return true;
    struct member member = member_of(recording, lookup_canonical(recording, function));
    AUTO_FREE char *brief = shorten(&member);
    if (!regexec(pattern, brief, 0, NULL, 0))
        return true;
    /* Only from its start, or `parse` would match "helper (parse.c)". */
    regmatch_t match;
    return !regexec(pattern, function_short_label(recording, function), 1, &match, 0) &&
           !match.rm_so;
}

bool function_is_called(struct recording *recording, function_id function, const char *wanted)
{
    return lookup_function_is(recording, &recording->functions.items[function], wanted) ||
           strcmp(function_short_label(recording, function), wanted) == 0 ||
           strcmp(function_full_label(recording, function), wanted) == 0;
}

/* Modules of one file name lose the folders that all of them have in common. */
static void label_modules(const struct recording *recording, string_vector *labels)
{
    AUTO(map_deinit) struct map first_of_name = {0};
    AUTO(vector_deinit) u32_vector firsts = {0};
    AUTO(vector_deinit) u64_vector dropped = {0}; /* by the first module of each name */
    vector_resize(&dropped, recording->modules.count);
    for (module_id id = 0; id < recording->modules.count; id++) {
        const char *path = lookup_module_path(recording, id), *name = file_base_name(path);
        struct map_entry *entry = map_at(&first_of_name, hash_bytes(name, strlen(name)));
        entry->value = entry->value ?: id + 1;
        module_id first = *vector_push(&firsts, (module_id)entry->value - 1);
        size_t shared = shared_folders(path, lookup_module_path(recording, first));
        dropped.items[first] = first == id ? shared : MIN(dropped.items[first], shared);
    }
    labels->count = 0;
    for (module_id id = 0; id < recording->modules.count; id++)
        vector_push(labels, lookup_module_path(recording, id) + dropped.items[firsts.items[id]]);
}

const char *module_label(struct recording *recording, module_id module)
{
    struct labels *labels = labels_of(recording);
    if (labels->modules.count != recording->modules.count)
        label_modules(recording, &labels->modules);
    return labels->modules.items[module];
}
