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
    if (scope->annotator)
        annotator_destroy(scope->annotator);
}

bool scope_is_narrowed(const struct scope *scope)
{
    return scope->narrowing.focus || scope->narrowing.thread || scope->narrowing.states;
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

void scope_narrow(struct scope *scope, struct narrowing narrowing)
{
    drop_narrowed(scope);
    scope->narrowing = narrowing;
    scope->profile = scope->whole;
    if (!scope_is_narrowed(scope))
        return;

    struct profile *profile = &scope->profile;
    profile->entries = (__typeof__(profile->entries)){0};
    profile->count = profile->weight = 0;
    AUTO_FREE uint8_t *focused =
        narrowing.focus ? mark_stacks_with(scope->recording, narrowing.focus) : NULL;
    vector_for_each(entry, &scope->whole.entries) {
        if ((focused && !focused[entry->stack]) ||
            (narrowing.thread && entry->thread != narrowing.thread) ||
            (narrowing.states && !(narrowing.states >> entry->state & 1)))
            continue;
        vector_push(&profile->entries, *entry);
        profile->count += entry->count;
        profile->weight += entry->weight;
    }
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
