#include "analysis/trace/call_outline.h"

#include "analysis/function_names.h"
#include "analysis/library_code.h"
#include "base/memory.h"
#include <string.h>

enum {
    START_UP_LIMIT = 1 << 20, /* events that are held back while `main` may yet begin */
    TAIL_BRANCHES = 1 << 18,  /* that are replayed for the last calls */
};

enum function_kind {
    KIND_UNKNOWN,
    KIND_OWN,
    KIND_MAIN,
    KIND_LIBRARY
};

/* A call that is under way. */
struct level {
    function_id function; /* as it was shown */
    uint32_t inner_depth; /* of the calls that are shown directly below it */
    uint64_t spent;       /* in the library functions that jumped to this one */
    bool is_shown;
    bool hides;   /* the library functions that it calls */
    bool unfolds; /* it is, or is under, a library function that --focus names */
    bool is_above_focus;
};

typedef VECTOR(struct level) level_vector;

struct call_outline {
    struct recording *recording;
    struct call_events *events;
    bool whole, has_focus, has_main;
    VECTOR(uint8_t) kinds; /* by function_id */
    struct map processes;  /* those that have had a thread */

    thread_id thread;
    struct map nests; /* context -> its level_vector */
    bool awaits_main;
    size_t start_up;       /* where in the queue the events that are held back for it begin */
    struct level ended;    /* the last call to end */
    struct call_event end; /* its end, while the library function that it jumped to may follow */
    bool holds_end;

    VECTOR(struct call_event) queue;
    size_t given;
};

static enum function_kind kind_of(struct call_outline *outline, function_id function)
{
    struct recording *recording = outline->recording;
    if (function >= outline->kinds.count)
        vector_resize(&outline->kinds, recording->functions.count);
    uint8_t *kind = &outline->kinds.items[function];
    if (!*kind && function_is_library(recording, function))
        *kind = KIND_LIBRARY;
    else if (!*kind)
        *kind = strcmp(function_name(recording, function), "main") == 0 ? KIND_MAIN : KIND_OWN;
    return *kind;
}

struct error *call_outline_open(struct recording *recording, const struct filter *filter,
                                thread_id thread, bool whole, struct progress *progress,
                                struct call_outline **result)
{
    struct call_events *events;
    TRY(call_events_open(recording, filter, thread, progress, &events));
    call_events_order_by_thread(events);
    struct call_outline *outline = *result = MEMORY_NEW(struct call_outline);
    *outline =
        (struct call_outline){recording, events, whole, filter && (filter->focus || filter->calls)};
    for (function_id id = 1; id < recording->functions.count && !outline->has_main; id++)
        outline->has_main = kind_of(outline, id) == KIND_MAIN;
    return NULL;
}

void call_outline_add_system_calls(struct call_outline *outline)
{
    call_events_add_system_calls(outline->events);
}

static void forget_nests(struct call_outline *outline)
{
    map_for_each(entry, &outline->nests) {
        vector_deinit(entry->pointer);
        free(entry->pointer);
    }
    map_clear(&outline->nests);
}

struct error *call_outline_close(struct call_outline *outline)
{
    struct error *error = call_events_close(outline->events);
    forget_nests(outline);
    map_deinit(&outline->nests);
    map_deinit(&outline->processes);
    vector_deinit(&outline->kinds);
    vector_deinit(&outline->queue);
    free(outline);
    return error;
}

static level_vector *levels_of(struct call_outline *outline, uint32_t context)
{
    struct map_entry *entry = map_at(&outline->nests, context);
    if (!entry->pointer)
        entry->pointer = MEMORY_NEW(level_vector);
    return entry->pointer;
}

static void release_end(struct call_outline *outline)
{
    if (outline->holds_end)
        vector_push(&outline->queue, outline->end);
    outline->holds_end = false;
}

/* Nothing that was held back is given, so the calls that led here have no ends to give either. */
static void start_at_main(struct call_outline *outline)
{
    outline->awaits_main = false;
    outline->queue.count = outline->start_up;
    map_for_each(entry, &outline->nests)
        vector_for_each(level, (level_vector *)entry->pointer)
            *level = (struct level){.hides = true};
}

static void take_beginning(struct call_outline *outline, struct call_event event)
{
    level_vector *levels = levels_of(outline, event.context);
    enum function_kind kind = kind_of(outline, event.function);
    bool is_library = kind == KIND_LIBRARY;
    if (outline->holds_end && is_library && event.context == outline->end.context) {
        outline->holds_end = false;
        vector_push(levels, outline->ended)->spent = outline->end.spent;
        return;
    }
    release_end(outline);
    if (kind == KIND_MAIN && outline->awaits_main)
        start_at_main(outline);
    struct level outer =
        levels->count ? *vector_last(levels) : (struct level){.is_above_focus = outline->has_focus};
    struct level level = {event.function, .is_above_focus = event.flags & CALL_ABOVE_FOCUS};
    level.unfolds = outline->whole || outer.unfolds ||
                    (outer.is_above_focus && !level.is_above_focus && is_library);
    level.hides = is_library && !level.unfolds;
    level.is_shown =
        !level.is_above_focus && !(level.hides && (outer.hides || (event.flags & CALL_RESOLVER)));
    level.inner_depth = outer.inner_depth + level.is_shown;
    vector_push(levels, level);
    if (!outline->ended.is_shown)
        event.flags &= (uint8_t)~CALL_TAIL;
    event.depth = outer.inner_depth;
    if (level.is_shown)
        vector_push(&outline->queue, event);
}

static void take_end(struct call_outline *outline, struct call_event event)
{
    release_end(outline);
    level_vector *levels = levels_of(outline, event.context);
    struct level level = outline->ended = levels->items[--levels->count];
    if (!level.is_shown)
        return;
    event.function = level.function;
    event.depth = level.inner_depth - 1;
    event.spent += level.spent;
    outline->end = event;
    outline->holds_end = true;
    if (!level.hides || !(event.flags & (CALL_TAIL | CALL_RESOLVER)))
        release_end(outline);
}

/* It stands in the innermost call that is shown. */
static void take_system_call(struct call_outline *outline, struct call_event event)
{
    release_end(outline);
    const level_vector *levels = levels_of(outline, event.context);
    event.depth = levels->count ? vector_last(levels)->inner_depth : 0;
    if (event.depth)
        vector_push(&outline->queue, event);
}

/* Only the first thread of a process runs `main`. */
static void change_thread(struct call_outline *outline, thread_id thread)
{
    release_end(outline);
    forget_nests(outline);
    outline->thread = thread;
    outline->start_up = outline->queue.count;
    process_id process = outline->recording->threads.items[thread].process;
    outline->awaits_main = !map_at(&outline->processes, process)->value++ && outline->has_main &&
                           !outline->whole && !outline->has_focus;
}

const struct call_event *call_outline_next(struct call_outline *outline)
{
    while (outline->given == outline->queue.count || outline->awaits_main) {
        if (outline->given == outline->queue.count)
            outline->given = outline->start_up = outline->queue.count = 0;
        const struct call_event *event = call_events_next(outline->events);
        if (!event) {
            release_end(outline);
            outline->awaits_main = false;
            if (outline->given == outline->queue.count)
                return NULL;
            break;
        }
        if (event->thread != outline->thread)
            change_thread(outline, event->thread);
        if (event->kind == CALL_SYSTEM)
            take_system_call(outline, *event);
        else
            (event->kind == CALL_BEGIN ? take_beginning : take_end)(outline, *event);
        outline->awaits_main &= outline->queue.count < START_UP_LIMIT;
    }
    return &outline->queue.items[outline->given++];
}

static void keep_last(last_call_vector *calls, size_t limit)
{
    if (calls->count <= limit)
        return;
    memmove(calls->items, calls->items + calls->count - limit, limit * sizeof(*calls->items));
    calls->count = limit;
}

struct error *call_outline_last(struct recording *recording, thread_id thread, size_t limit,
                                last_call_vector *calls)
{
    struct call_outline *outline;
    TRY(call_outline_open(recording, NULL, thread, false, NULL, &outline));
    call_events_seek_tail(outline->events, TAIL_BRANCHES);
    calls->count = 0;
    for (const struct call_event *event; (event = call_outline_next(outline));) {
        if (event->kind == CALL_BEGIN) {
            keep_last(calls, calls->count < 2 * limit ? SIZE_MAX : limit);
            vector_push(calls, (struct last_call){event->function, event->depth, true});
            continue;
        }
        size_t after = calls->count;
        while (after && calls->items[after - 1].depth > event->depth)
            after--;
        if (after && !(event->flags & CALL_UNFINISHED))
            calls->items[after - 1].is_open = false;
    }
    keep_last(calls, limit);
    return call_outline_close(outline);
}
