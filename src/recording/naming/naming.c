#include "recording/naming/naming.h"

#include "base/memory.h"
#include "base/sorted.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include "recording/naming/namer.h"
#include <limits.h>
#include <string.h>

#define NO_NAMES NAMING_FAILURE_PREFIX "%s: "

typedef VECTOR(struct span) span_vector;

/* One module's part of the job. Both vectors are by rising address. */
struct module_work {
    VECTOR(struct address_range) wanted;
    span_vector spans; /* those that it has already */
};

typedef VECTOR(struct module_work) work_vector;

static void work_deinit(work_vector *work)
{
    vector_for_each(module, work) {
        vector_deinit(&module->wanted);
        vector_deinit(&module->spans);
    }
    vector_deinit(work);
}

static void want(work_vector *work, module_id module, uint64_t start, uint64_t size)
{
    if (module && size <= ~start)
        vector_push(&work->items[module].wanted, (struct address_range){start, start + size});
}

static void gather_work(const struct recording *recording, work_vector *work)
{
    vector_resize(work, recording->modules.count);
    vector_for_each(location, &recording->locations)
        if (location->kind == LOCATION_EXACT || location->kind == LOCATION_RETURN)
            want(work, location->module, location->address - (location->kind == LOCATION_RETURN),
                 1);
    vector_for_each(block, &recording->trace.blocks) {
        const struct blob *lengths = &recording->strings.items[block->lengths];
        uint64_t size = 0;
        for (size_t i = 0; i < lengths->size; i++)
            size += (uint8_t)lengths->bytes[i];
        /* A block without instructions is only an address, and may be a return address. */
        bool bare = !size && block->address;
        want(work, block->module, block->address - bare, bare ? 2 : MAX(size, 1));
    }
    vector_for_each(span, &recording->spans)
        if (span->size)
            vector_push(&work->items[span->module].spans, *span);
    vector_for_each(module, work) {
        SORT_BY_ADDRESS(&module->wanted, start);
        SORT_BY_ADDRESS(&module->spans, start);
    }
}

/* Steps through the wanted addresses that none of some spans cover. */
struct gap_walk {
    const struct module_work *work;
    const span_vector *spans;
    size_t wanted, span;
    uint64_t address;
    struct address_range room; /* around `address`, free of spans */
};

static bool next_gap(struct gap_walk *walk)
{
    while (walk->wanted < walk->work->wanted.count) {
        const struct address_range *wanted = &walk->work->wanted.items[walk->wanted];
        const struct span *span =
            walk->span < walk->spans->count ? &walk->spans->items[walk->span] : NULL;
        walk->address = MAX(walk->room.start, wanted->start);
        if (walk->address >= wanted->end) {
            walk->wanted++;
        } else if (span && span->start <= walk->address) {
            walk->room.start = MAX(walk->room.start, span->start + span->size);
            walk->span++;
        } else {
            walk->room.end = span ? span->start : UINT64_MAX;
            return true;
        }
    }
    return false;
}

static void add_span(span_vector *added, const struct span *span)
{
    struct span *last = added->count ? vector_last(added) : NULL;
    if (last && last->frame == span->frame && last->start + last->size == span->start)
        last->size += span->size;
    else
        vector_push(added, *span);
}

/* Appends spans for what `known` does not cover, by rising address. */
static struct error *name_gaps(struct namer *namer, const struct module_work *work,
                               const span_vector *known, struct progress *progress,
                               span_vector *added)
{
    struct gap_walk walk = {.work = work, .spans = known};
    if (!next_gap(&walk))
        return NULL;
    AUTO_FREE char *activity =
        string_format("naming %s", lookup_module_name(namer->recording, namer->module));
    progress_update(progress, activity, 0, work->wanted.count);
    TRY(namer_open(namer));
    size_t steps = 0;
    do {
        struct address_range extent;
        frame_id frame = namer_frame_at(namer, walk.address, &extent);
        address_range_narrow(&extent, walk.room.start, walk.room.end);
        if (frame)
            add_span(added,
                     &(struct span){namer->module, frame, extent.start, extent.end - extent.start});
        walk.room.start = extent.end;
        if (++steps % 1024 == 0)
            progress_update(progress, activity, walk.wanted, work->wanted.count);
    } while (next_gap(&walk));
    return NULL;
}

static void note_failure(struct recording *recording, module_id module, struct error *error)
{
    if (error)
        recording_add_note(recording, NO_NAMES "%s%s%s", lookup_module_path(recording, module),
                           error->message, error->remedy ? "; " : "",
                           error->remedy ? error->remedy : "");
    error_discard(error);
}

/* Drops the notes that name one of these modules, the map's keys, before a colon. */
static void forget_failures(struct recording *recording, const struct map *modules)
{
    AUTO(map_deinit) struct map paths = {0};
    map_for_each(module, modules) {
        const char *path = lookup_module_path(recording, (module_id)module->key);
        map_at(&paths, hash_bytes(path, strlen(path)));
    }
    size_t kept = 0;
    vector_for_each(note, &recording->notes) {
        const char *text = recording_string(recording, note->text);
        const char *path = text_starts_with(text, NAMING_FAILURE_PREFIX)
                               ? text + strlen(NAMING_FAILURE_PREFIX)
                               : "";
        bool is_stale = false;
        for (size_t end = 0; path[end] && end <= PATH_MAX && !is_stale; end++)
            is_stale = path[end] == ':' && map_find(&paths, hash_bytes(path, end));
        if (!is_stale)
            recording->notes.items[kept++] = *note;
    }
    recording->notes.count = kept;
}

static void push_spans(struct recording *recording, const span_vector *spans)
{
    vector_for_each(span, spans)
        vector_push(&recording->spans, *span);
}

static void add_module_spans(struct namer namer, const struct module_work *work,
                             struct progress *progress)
{
    AUTO(vector_deinit) span_vector added = {0};
    struct error *error = name_gaps(&namer, work, &work->spans, progress, &added);
    /* A module that has names was named before, as far as it could be. */
    if (work->spans.count)
        error_discard(error);
    else
        note_failure(namer.recording, namer.module, error);
    push_spans(namer.recording, &added);
    namer_deinit(&namer);
}

void naming_add_spans(struct recording *recording, struct binaries *binaries,
                      struct progress *progress)
{
    AUTO(work_deinit) work_vector all = {0};
    AUTO(vector_deinit) u32_vector order = {0};
    gather_work(recording, &all);
    for (module_id module = 1; module < all.count; module++)
        if (recording->modules.items[module].kind != MODULE_KERNEL)
            vector_push(&order, module);
    for (module_id module = 1; module < all.count; module++) {
        const struct module_work *work = &all.items[module];
        if (recording->modules.items[module].kind == MODULE_KERNEL && work->wanted.count) {
            if (!work->spans.count)
                namer_prefetch_kernel(recording, binaries);
            vector_push(&order, module);
        }
    }
    vector_for_each(module, &order)
        add_module_spans((struct namer){recording, binaries, *module}, &all.items[*module],
                         progress);
}

/* Each wanted range counts by its first address. */
static struct naming_score score_spans(const struct recording *recording,
                                       const struct module_work *work, const span_vector *spans)
{
    struct naming_score score = {0};
    vector_for_each(wanted, &work->wanted) {
        if (wanted != work->wanted.items && wanted[-1].start == wanted->start)
            continue;
        score.addresses++;
        size_t below = COUNT_AT_OR_BELOW(spans, start, wanted->start);
        const struct span *span = below ? &spans->items[below - 1] : NULL;
        if (!span || wanted->start - span->start >= span->size)
            continue;
        score.with_symbol += !(lookup_function(recording, span->frame)->flags & FUNCTION_NO_SYMBOL);
        score.with_line += recording->frames.items[span->frame].line != 0;
    }
    return score;
}

static bool is_better(const struct naming_score *after, const struct naming_score *before)
{
    return after->with_symbol + after->with_line > before->with_symbol + before->with_line;
}

void naming_improve(struct recording *recording, struct binaries *binaries,
                    struct progress *progress, naming_outcome_vector *outcomes)
{
    AUTO(work_deinit) work_vector all = {0};
    AUTO(map_deinit) struct map renamed = {0}; /* module_id -> its error, or NULL */
    AUTO(vector_deinit) span_vector added = {0};
    gather_work(recording, &all);
    for (module_id module = 1; module < all.count; module++) {
        const struct module_work *work = &all.items[module];
        AUTO(namer_deinit) struct namer namer = {recording, binaries, module};
        AUTO(vector_deinit) span_vector fresh = {0};
        struct error *error = name_gaps(&namer, work, &(span_vector){0}, progress, &fresh);
        struct naming_outcome outcome = {module, score_spans(recording, work, &work->spans),
                                         score_spans(recording, work, &fresh)};
        if (work->wanted.count &&
            (!work->spans.count || is_better(&outcome.after, &outcome.before))) {
            map_at(&renamed, module)->pointer = error;
            vector_for_each(span, &fresh)
                vector_push(&added, *span);
        } else {
            error_discard(error);
            outcome.after = outcome.before;
        }
        if (outcomes && work->wanted.count)
            vector_push(outcomes, outcome);
    }
    forget_failures(recording, &renamed);
    for (module_id module = 1; module < all.count; module++)
        note_failure(recording, module, map_pointer(&renamed, module));
    lookup_forget_names(recording, &renamed);
    push_spans(recording, &added);
}
