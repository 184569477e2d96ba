#include "view/tui/scope.h"

#include "base/file.h"
#include "base/memory.h"
#include "recording/model/lookup.h"
#include <string.h>

struct error *scope_init(struct scope *scope, const struct subject *subject)
{
    struct recording *recording = subject->recording;
    *scope = (struct scope){.subject = *subject, .recording = recording};
    enum profile_detail detail =
        recording->info.mode == MODE_TRACE ? DETAIL_FUNCTIONS : DETAIL_ADDRESSES;
    TRY(profile_collect(recording, subject->filter, detail, subject->progress, &scope->whole));
    scope->profile = scope->whole;
    return NULL;
}

static void drop_narrowed(struct scope *scope)
{
    if (scope_is_narrowed(scope))
        profile_deinit(&scope->profile);
    inverted_tree_deinit(&scope->inverted);
    call_tree_deinit(&scope->tree);
    scope->tree = (struct call_tree){0};
}

void scope_deinit(struct scope *scope)
{
    drop_narrowed(scope);
    profile_deinit(&scope->whole);
    coverage_deinit(&scope->coverage);
    latency_deinit(&scope->latency);
    map_for_each(entry, &scope->explanations) {
        explanation_deinit(entry->pointer);
        free(entry->pointer);
    }
    map_deinit(&scope->explanations);
    if (scope->annotator)
        annotator_destroy(scope->annotator);
}

bool scope_is_narrowed(const struct scope *scope)
{
    return scope->narrowing.focus || scope->narrowing.thread || scope->narrowing.states ||
           scope->narrowing.calls;
}

/* A byte for each stack: whether the function is on it. The caller frees them. */
static uint8_t *mark_stacks_with(struct recording *recording, function_id function)
{
    AUTO_FREE uint8_t *locations = memory_allocate(recording->locations.count, 1);
    for (location_id location = 1; location < recording->locations.count; location++) {
        frame_id frame = lookup_location(recording, location);
        for (; frame; frame = recording->frames.items[frame].inlined_into) {
            function_id here = recording->frames.items[frame].function;
            locations[location] |= lookup_canonical(recording, here) == function;
        }
    }
    uint8_t *stacks = memory_allocate(recording->stacks.count, 1);
    for (stack_id stack = 1; stack < recording->stacks.count; stack++) {
        const struct stack *row = &recording->stacks.items[stack];
        stacks[stack] = stacks[row->caller] | locations[row->location];
    }
    return stacks;
}

static struct error *collect_calls(const struct scope *scope, struct profile *profile)
{
    AUTO(call_selection_deinit) struct call_selection selection = {0};
    latency_select(scope->narrowing.calls, scope->narrowing.call_count, &selection);
    struct filter filter = *scope->subject.filter;
    filter.calls = &selection;
    return profile_collect(scope->recording, &filter, DETAIL_FUNCTIONS, scope->subject.progress,
                           profile);
}

struct error *scope_narrow(struct scope *scope, struct narrowing narrowing)
{
    drop_narrowed(scope);
    scope->narrowing = narrowing;
    scope->profile = scope->whole;
    if (!scope_is_narrowed(scope))
        return NULL;

    struct profile *profile = &scope->profile;
    profile->entries = (__typeof__(profile->entries)){0};
    profile->count = profile->weight = 0;
    AUTO(profile_deinit) struct profile of_calls = {0};
    if (narrowing.calls)
        TRY(collect_calls(scope, &of_calls));
    const struct profile *source = narrowing.calls ? &of_calls : &scope->whole;
    AUTO_FREE uint8_t *focused =
        narrowing.focus ? mark_stacks_with(scope->recording, narrowing.focus) : NULL;
    vector_for_each(entry, &source->entries) {
        if ((focused && !focused[entry->stack]) ||
            (narrowing.thread && entry->thread != narrowing.thread) ||
            (narrowing.states && !(narrowing.states >> entry->state & 1)))
            continue;
        vector_push(&profile->entries, *entry);
        profile->count += entry->count;
        profile->weight += entry->weight;
    }
    return NULL;
}

const struct call_tree *scope_tree(struct scope *scope, bool invert)
{
    if (!scope->tree.nodes.count)
        call_tree_build(&scope->profile, (struct call_tree_options){0}, &scope->tree);
    if (invert && !scope->inverted.plain)
        inverted_tree_init(&scope->inverted, &scope->tree);
    return invert ? &scope->inverted.tree : &scope->tree;
}

uint32_t scope_first_child(struct scope *scope, const struct call_tree *tree, uint32_t node)
{
    if (tree == &scope->inverted.tree)
        inverted_tree_grow(&scope->inverted, node);
    return tree->nodes.items[node].first_child;
}

struct error *scope_need_annotator(struct scope *scope)
{
    return scope->annotator ? NULL : annotator_create(&scope->subject, &scope->annotator);
}

struct error *scope_need_coverage(struct scope *scope)
{
    if (scope->has_coverage)
        return NULL;
    scope->has_coverage = true;
    return coverage_compute(&(const struct subject *){&scope->subject}, 1, false, &scope->coverage);
}

struct error *scope_need_latency(struct scope *scope)
{
    return scope->latency.calls.bodies.count ? NULL
                                             : latency_compute(&scope->subject, &scope->latency);
}

struct error *scope_explain(struct scope *scope, const struct function_latency *function,
                            const struct explanation **explanation)
{
    struct map_entry *entry = map_at(&scope->explanations, (uintptr_t)function);
    bool is_new = !entry->pointer;
    *explanation = entry->pointer = entry->pointer ?: MEMORY_NEW(struct explanation);
    return is_new ? explanation_compute(&scope->subject, function, entry->pointer) : NULL;
}

const struct source_text *scope_text_of(struct scope *scope, const struct covered_file *file)
{
    return source_cache_get(annotator_sources(scope->annotator), file->path, file->evidence);
}

const struct covered_file *scope_coverage_of(struct scope *scope, const struct source_text *text)
{
    vector_for_each(file, &scope->coverage.files) {
        if (strcmp(file_base_name(file->path), file_base_name(text->path)) == 0 &&
            scope_text_of(scope, file) == text)
            return file;
    }
    return NULL;
}
