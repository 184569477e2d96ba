#include "analysis/filter.h"

#include "analysis/function_names.h"
#include "base/memory.h"
#include "base/text.h"
#include "recording/model/lookup.h"

/* What is remembered of a thread, a function or a stack. */
enum {
    KNOWN = 1 << 0,
    ACCEPTED = 1 << 1,
    HAS_FOCUS = 1 << 2,
    HAS_IGNORED = 1 << 3
};

static void destroy_pattern(regex_t *pattern)
{
    if (pattern)
        regfree(pattern);
    free(pattern);
}

void filter_deinit(struct filter *filter)
{
    vector_deinit(&filter->pids);
    destroy_pattern(TAKE(filter->focus));
    destroy_pattern(TAKE(filter->ignore));
}

struct error *filter_compile(const char *text, regex_t **pattern)
{
    AUTO_FREE regex_t *compiled = MEMORY_NEW(regex_t);
    int code = regcomp(compiled, text, REG_EXTENDED);
    if (code) {
        char cause[128];
        regerror(code, compiled, cause, sizeof(cause));
        return error_usage("'%s' is not a regular expression: %s", text, cause);
    }
    *pattern = TAKE(compiled);
    return NULL;
}

bool filter_matches(const regex_t *pattern, struct recording *recording, function_id function)
{
    return pattern && function_matches(recording, function, pattern);
}

bool filter_is_active(const struct filter *filter)
{
    return filter->threads || filter->exclude_threads || filter->pids.count || filter->has_time ||
           filter->states || filter->focus || filter->ignore || filter->calls;
}

bool filter_accepts_thread(const struct filter *filter, const struct recording *recording,
                           thread_id thread)
{
    const struct thread *row = &recording->threads.items[thread];
    if (filter->calls &&
        !call_selection_overlaps(filter->calls, (struct path_range){thread, 0, UINT64_MAX}))
        return false;
    bool pid_matches = !filter->pids.count;
    vector_for_each(pid, &filter->pids)
        pid_matches |= *pid == recording->processes.items[row->process].pid;
    return pid_matches && text_is_chosen(recording_string(recording, row->name), filter->threads,
                                         filter->exclude_threads);
}

static uint64_t since_start(const struct recording *recording, uint64_t time)
{
    return time - MIN(time, recording->info.start_time);
}

static bool filter_accepts_time(const struct filter *filter, const struct recording *recording,
                                uint64_t time)
{
    uint64_t elapsed = since_start(recording, time);
    return !filter->has_time || (elapsed >= filter->from && elapsed < filter->to);
}

void selection_init(struct selection *selection, struct recording *recording,
                    const struct filter *filter)
{
    *selection = (struct selection){.filter = filter, .recording = recording};
}

void selection_deinit(struct selection *selection)
{
    vector_deinit(&selection->threads);
    vector_deinit(&selection->functions);
    vector_deinit(&selection->stacks);
}

static uint8_t function_verdict(struct selection *selection, function_id function)
{
    if (function >= selection->functions.count)
        vector_resize(&selection->functions, selection->recording->functions.count);
    uint8_t *verdict = &selection->functions.items[function];
    if (!*verdict) {
        struct recording *recording = selection->recording;
        *verdict =
            KNOWN |
            (filter_matches(selection->filter->focus, recording, function) ? HAS_FOCUS : 0) |
            (filter_matches(selection->filter->ignore, recording, function) ? HAS_IGNORED : 0);
    }
    return *verdict;
}

static uint8_t location_verdict(struct selection *selection, location_id location)
{
    uint8_t verdict = KNOWN;
    for (frame_id id = lookup_location(selection->recording, location); id;) {
        struct frame frame = selection->recording->frames.items[id];
        if (!selection->filter->no_inline || !frame.inlined_into)
            verdict |= function_verdict(selection, frame.function);
        id = frame.inlined_into;
    }
    return verdict;
}

bool selection_accepts_stack(struct selection *selection, stack_id stack)
{
    const struct filter *filter = selection->filter;
    if (!filter->focus && !filter->ignore)
        return true;
    /* A caller's id is below its callee's, so verdicts can be filled in from the start. */
    while (selection->stacks.count <= stack) {
        size_t id = selection->stacks.count;
        struct stack row = selection->recording->stacks.items[id];
        uint8_t verdict =
            id ? selection->stacks.items[row.caller] | location_verdict(selection, row.location)
               : 0;
        vector_push(&selection->stacks, verdict);
    }
    uint8_t verdict = selection->stacks.items[stack];
    return (!filter->focus || (verdict & HAS_FOCUS)) && !(verdict & HAS_IGNORED);
}

static bool selection_accepts_thread(struct selection *selection, thread_id thread)
{
    if (thread >= selection->threads.count)
        vector_resize(&selection->threads, selection->recording->threads.count);
    uint8_t *verdict = &selection->threads.items[thread];
    if (!*verdict)
        *verdict = filter_accepts_thread(selection->filter, selection->recording, thread)
                       ? KNOWN | ACCEPTED
                       : KNOWN;
    return *verdict & ACCEPTED;
}

/* How many of a row's evenly spaced samples come before a moment. */
static uint64_t count_before(const struct sample *sample, uint64_t first, uint64_t moment)
{
    uint64_t interval = sample->weight / sample->count;
    return moment <= first ? 0 : MIN(sample->count, (moment - first - 1) / interval + 1);
}

uint64_t selection_count(struct selection *selection, const struct sample *sample)
{
    const struct filter *filter = selection->filter;
    const struct recording *recording = selection->recording;
    if (sample->event != filter->event || !selection_accepts_thread(selection, sample->thread) ||
        (filter->states && !(filter->states >> sample->state & 1)) ||
        !selection_accepts_stack(selection, sample->stack))
        return 0;
    if (!filter->has_time || recording->info.mode != MODE_WALL || sample->weight < sample->count)
        return filter_accepts_time(filter, recording, sample->time) ? sample->count : 0;
    uint64_t first = since_start(recording, sample->time);
    return count_before(sample, first, filter->to) - count_before(sample, first, filter->from);
}
