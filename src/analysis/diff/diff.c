#include "analysis/diff/diff.h"

#include "analysis/breakdown.h"
#include "analysis/ending.h"
#include "analysis/extent.h"
#include "analysis/function_match.h"
#include "analysis/function_names.h"
#include "recording/model/lookup.h"
#include <math.h>
#include <string.h>

/* A profile has many functions, so a change must stand this many standard deviations clear. */
#define NOISE_DEVIATIONS 3.0

static uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

static const char *weight_unit(const struct subject *subject)
{
    const struct recording *recording = subject->recording;
    if (subject->filter->event >= recording->events.count)
        return "";
    return recording_string(recording, recording->events.items[subject->filter->event].unit);
}

static void choose_basis(const struct subject *old, const struct subject *new, struct diff *diff)
{
    diff->durations[OLD] = extent_of(old->recording, old->filter).duration;
    diff->durations[NEW] = extent_of(new->recording, new->filter).duration;
    diff->by_rate = !diff->exact && diff->durations[OLD] && diff->durations[NEW] &&
                    (ending_is_excerpt(old->recording) || ending_is_excerpt(new->recording));
    diff->old_scale =
        diff->by_rate ? (double)diff->durations[NEW] / (double)diff->durations[OLD] : 1;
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
    choose_basis(old, new, diff);
    if (!diff->exact && old->recording->info.mode != new->recording->info.mode)
        progress_notice(new->progress, "%s was recorded with --%s, and %s with --%s", old->name,
                        recording_mode_name(old->recording->info.mode), new->name,
                        recording_mode_name(new->recording->info.mode));
    return NULL;
}

static void set_amount(const struct diff *diff, struct diff_amount *amount, int side,
                       uint64_t count, uint64_t weight)
{
    amount->count[side] = count;
    amount->value[side] = diff->by_weight ? weight : count;
    if (side == OLD && diff->by_rate)
        amount->value[side] = (uint64_t)llround((double)amount->value[side] * diff->old_scale);
}

static struct diff_row *add_row(struct diff *diff, struct recording *recording, function_id id)
{
    return vector_push(
        &diff->rows, (struct diff_row){
                         .name = function_name(recording, id),
                         .label = function_label(recording, id),
                         .module = module_label(recording, recording->functions.items[id].module)});
}

static void fill_row(const struct diff *diff, struct diff_row *row, int side,
                     const struct breakdown_row *from)
{
    row->functions[side] = from->id;
    set_amount(diff, &row->self, side, from->self, from->self_weight);
    set_amount(diff, &row->total, side, from->total, from->total_weight);
    row->calls[side] = from->calls;
}

static void join_rows(struct diff *diff, struct recording *old, struct recording *new,
                      const struct breakdown sides[2])
{
    AUTO(vector_deinit) u32_vector new_of_old = {0};
    function_match(old, new, &new_of_old);
    AUTO(map_deinit) struct map row_of_new = {0};
    vector_for_each(from, &sides[NEW].rows) {
        map_at(&row_of_new, from->id)->value = diff->rows.count;
        fill_row(diff, add_row(diff, new, from->id), NEW, from);
    }
    vector_for_each(from, &sides[OLD].rows) {
        function_id partner = new_of_old.items[from->id];
        const struct map_entry *known = partner ? map_find(&row_of_new, partner) : NULL;
        fill_row(diff, known ? &diff->rows.items[known->value] : add_row(diff, old, from->id), OLD,
                 from);
    }
}

static void mark_shared_labels(struct diff *diff)
{
    AUTO(map_deinit) struct map uses = {0};
    vector_for_each(row, &diff->rows)
        map_at(&uses, hash_text(row->label))->value++;
    vector_for_each(row, &diff->rows)
        row->needs_module = *row->module && map_value(&uses, hash_text(row->label)) > 1;
}

struct error *diff_compute(const struct subject *old, const struct subject *new, struct diff *diff)
{
    *diff = (struct diff){.has_totals = true, .has_calls = true};
    TRY(diff_choose_unit(old, new, diff));
    struct breakdown sides[2] = {0};
    struct error *error = NULL;
    for (int side = OLD; side <= NEW && !error; side++) {
        const struct subject *subject = side == OLD ? old : new;
        error = breakdown_compute(subject->recording, subject->filter, BY_FUNCTION,
                                  subject->progress, &sides[side]);
        set_amount(diff, &diff->whole, side, sides[side].count, sides[side].weight);
        diff->has_totals &= sides[side].has_totals;
        diff->has_calls &= sides[side].has_calls;
    }
    if (!error)
        join_rows(diff, old->recording, new->recording, sides);
    breakdown_deinit(&sides[OLD]);
    breakdown_deinit(&sides[NEW]);
    if (!diff->has_totals) /* one side may have them */
        vector_for_each(row, &diff->rows)
            row->total = (struct diff_amount){0};
    mark_shared_labels(diff);
    diff_sort(diff, false);
    return error;
}

void diff_deinit(struct diff *diff)
{
    vector_deinit(&diff->rows);
}

bool diff_row_is_called(const struct subject *const subjects[2], const struct diff_row *row,
                        const char *name)
{
    for (int side = OLD; side <= NEW; side++)
        if (row->functions[side] &&
            function_is_called(subjects[side]->recording, row->functions[side], name))
            return true;
    return false;
}

const char *diff_choose(struct diff *diff, const struct subject *const subjects[2],
                        const string_vector *names)
{
    const char *unknown = NULL;
    vector_for_each(name, names) {
        bool is_found = false;
        vector_for_each(row, &diff->rows)
            if (diff_row_is_called(subjects, row, *name))
                row->is_chosen = is_found = true;
        unknown = unknown || is_found ? unknown : *name;
    }
    return unknown;
}

static int compare_changes(const struct diff_amount *a, const struct diff_amount *b)
{
    return COMPARE(fabs(diff_change(b)), fabs(diff_change(a)));
}

static int compare_by_self(const void *first, const void *second)
{
    const struct diff_row *a = first, *b = second;
    int order = COMPARE(b->is_chosen, a->is_chosen) ?: compare_changes(&a->self, &b->self);
    order = order ?: compare_changes(&a->total, &b->total);
    order = order ?: strcmp(a->label, b->label);
    return order ?: strcmp(a->module, b->module);
}

static int compare_by_total(const void *first, const void *second)
{
    const struct diff_row *a = first, *b = second;
    int order = COMPARE(b->is_chosen, a->is_chosen) ?: compare_changes(&a->total, &b->total);
    return order ?: compare_by_self(a, b);
}

void diff_sort(struct diff *diff, bool by_total)
{
    diff->by_total = by_total;
    vector_sort(&diff->rows, by_total ? compare_by_total : compare_by_self);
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

/* For each node, a hash of the labels on the way to it, as `new` has them. */
static void hash_paths(const struct call_tree *tree, const u32_vector *partners,
                       struct recording *new, u64_vector *paths)
{
    vector_resize(paths, tree->nodes.count);
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        const struct call_node *node = &tree->nodes.items[id];
        function_id partner = partners ? partners->items[node->function] : 0;
        const char *label = partner ? function_full_label(new, partner) : call_tree_name(tree, id);
        paths->items[id] = hash_pair(paths->items[node->parent], hash_text(label));
    }
}

void diff_match_trees(const struct call_tree *old, const struct call_tree *new,
                      u64_vector *old_totals)
{
    AUTO(vector_deinit) u32_vector new_of_old = {0};
    function_match(old->recording, new->recording, &new_of_old);
    AUTO(vector_deinit) u64_vector paths = {0};
    AUTO(map_deinit) struct map totals = {0};
    hash_paths(old, &new_of_old, new->recording, &paths);
    for (size_t id = 0; id < paths.count; id++)
        map_at(&totals, paths.items[id])->value += old->nodes.items[id].total;
    hash_paths(new, NULL, new->recording, &paths);
    vector_resize(old_totals, paths.count);
    for (size_t id = 0; id < paths.count; id++)
        old_totals->items[id] = map_value(&totals, paths.items[id]);
}
