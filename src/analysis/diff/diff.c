#include "analysis/diff/diff.h"

#include "analysis/breakdown.h"
#include "base/memory.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include <math.h>
#include <string.h>

/* A profile has many functions, so a change must stand this many standard deviations clear. */
#define NOISE_DEVIATIONS 3.0

size_t diff_stable_length(const char *name)
{
    static const char *const suffixes[] = {" [clone .", ".constprop", ".isra",  ".part.",
                                           ".cold",     ".lto_priv",  ".llvm.", ".localalias"};
    size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        const char *found = strstr(name, suffixes[i]);
        /* In Go and Java a dot joins words, as in cache.coldStart. */
        const char *after = found ? found + strlen(suffixes[i]) : NULL;
        if (found && found > name && (after[-1] == '.' || !*after || *after == '.'))
            length = MIN(length, (size_t)(found - name));
    }
    return length;
}

static uint64_t name_key(const char *name)
{
    return hash_bytes(name, diff_stable_length(name));
}

static const char *weight_unit(const struct subject *subject)
{
    const struct recording *recording = subject->recording;
    if (subject->filter->event >= recording->events.count)
        return "";
    return recording_string(recording, recording->events.items[subject->filter->event].unit);
}

struct error *diff_choose_unit(const struct subject *old, const struct subject *new,
                               struct diff *diff)
{
    const char *unit = recording_unit(new->recording);
    if (strcmp(recording_unit(old->recording), unit) != 0)
        return error_remedy(error_create("%s counts %s, and %s counts %s", old->name,
                                         recording_unit(old->recording), new->name, unit),
                            "record both in the same mode");
    diff->exact = strcmp(unit, "instructions") == 0;
    diff->by_weight =
        !diff->exact && *weight_unit(new) && strcmp(weight_unit(old), weight_unit(new)) == 0;
    diff->unit = diff->by_weight ? weight_unit(new) : unit;
    if (!diff->exact && old->recording->info.mode != new->recording->info.mode)
        progress_notice(new->progress, "%s was recorded with --%s, and %s with --%s", old->name,
                        recording_mode_name(old->recording->info.mode), new->name,
                        recording_mode_name(new->recording->info.mode));
    return NULL;
}

static void add_side(struct diff *diff, struct map *rows, int side,
                     const struct recording *recording, const struct breakdown *breakdown)
{
    diff->whole.count[side] = breakdown->count;
    diff->whole.value[side] = diff->by_weight ? breakdown->weight : breakdown->count;
    diff->has_totals &= breakdown->has_totals;
    diff->has_calls &= breakdown->has_calls;
    vector_for_each(from, &breakdown->rows) {
        const char *name = lookup_function_name(recording, from->id);
        struct map_entry *entry = map_at(rows, name_key(name));
        if (!entry->value) {
            module_id module = recording->functions.items[from->id].module;
            vector_push(&diff->rows, (struct diff_row){memory_copy(name, diff_stable_length(name)),
                                                       lookup_module_name(recording, module)});
            entry->value = diff->rows.count;
        }
        struct diff_row *row = &diff->rows.items[entry->value - 1];
        row->self.count[side] += from->self;
        row->self.value[side] += diff->by_weight ? from->self_weight : from->self;
        /* A clone's total is mostly inside its original's, so adding them would count twice. */
        if (from->total > row->total.count[side]) {
            row->total.count[side] = from->total;
            row->total.value[side] = diff->by_weight ? from->total_weight : from->total;
            row->calls[side] = from->calls;
        }
    }
}

static int compare_rows(const void *first, const void *second)
{
    const struct diff_row *a = first, *b = second;
    int order = COMPARE(fabs(diff_change(&b->self)), fabs(diff_change(&a->self)));
    if (!order)
        order = COMPARE(fabs(diff_change(&b->total)), fabs(diff_change(&a->total)));
    return order ? order : strcmp(a->name, b->name);
}

struct error *diff_compute(const struct subject *old, const struct subject *new, struct diff *diff)
{
    *diff = (struct diff){.has_totals = true, .has_calls = true};
    TRY(diff_choose_unit(old, new, diff));
    AUTO(map_deinit) struct map rows = {0};
    for (int side = NEW; side >= OLD; side--) {
        const struct subject *subject = side == OLD ? old : new;
        AUTO(breakdown_deinit) struct breakdown breakdown = {0};
        TRY(breakdown_compute(subject->recording, subject->filter, BY_FUNCTION, subject->progress,
                              &breakdown));
        add_side(diff, &rows, side, subject->recording, &breakdown);
    }
    vector_sort(&diff->rows, compare_rows);
    return NULL;
}

void diff_deinit(struct diff *diff)
{
    vector_for_each(row, &diff->rows)
        free(row->name);
    vector_deinit(&diff->rows);
}

double diff_growth_percent(const struct diff_amount *amount)
{
    if (!amount->value[OLD])
        return amount->value[NEW] ? INFINITY : 0;
    return 100 * diff_change(amount) / (double)amount->value[OLD];
}

/* Counts of samples are Poisson, so n samples of weight w have a variance of n w^2. */
bool diff_is_noise(const struct diff_amount *amount)
{
    double variance = 0;
    for (int side = OLD; side <= NEW; side++)
        if (amount->count[side])
            variance += pow((double)amount->value[side], 2) / (double)amount->count[side];
    return fabs(diff_change(amount)) <= NOISE_DEVIATIONS * sqrt(variance);
}

/* For each node, a hash of the names on the way to it. */
static void hash_paths(const struct call_tree *tree, u64_vector *paths)
{
    vector_resize(paths, tree->nodes.count);
    for (uint32_t id = 1; id < tree->nodes.count; id++)
        paths->items[id] = hash_pair(paths->items[tree->nodes.items[id].parent],
                                     name_key(call_tree_name(tree, id)));
}

void diff_match_trees(const struct call_tree *old, const struct call_tree *new,
                      u64_vector *old_totals)
{
    AUTO(vector_deinit) u64_vector paths = {0};
    AUTO(map_deinit) struct map totals = {0};
    hash_paths(old, &paths);
    for (size_t id = 0; id < paths.count; id++)
        map_at(&totals, paths.items[id])->value += old->nodes.items[id].total;
    hash_paths(new, &paths);
    vector_resize(old_totals, paths.count);
    for (size_t id = 0; id < paths.count; id++)
        old_totals->items[id] = map_value(&totals, paths.items[id]);
}
