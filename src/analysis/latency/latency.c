#include "analysis/latency/latency.h"

#include "analysis/latency/inlined_calls.h"
#include "analysis/trace/choice.h"
#include "analysis/trace/owner.h"
#include "base/memory.h"

void latency_deinit(struct latency *latency)
{
    vector_for_each(function, &latency->functions) {
        vector_deinit(&function->calls);
        vector_deinit(&function->unfinished);
        vector_deinit(&function->histogram);
    }
    vector_deinit(&latency->functions);
    timed_calls_deinit(&latency->calls);
}

static bool is_chosen(const struct subject *subject, const struct trace_choice *choice,
                      const struct timed_call *call)
{
    if (!trace_choice_accepts_thread(choice, subject->recording, call->thread) ||
        !trace_choice_accepts_time(choice, call->start))
        return false;
    if (!choice->filter->calls)
        return true;
    uint64_t first = timed_call_facts(call).first;
    return trace_choice_accepts_instructions(choice, call->thread, first, 1) &&
           trace_choice_accepts_instructions(choice, call->thread, call->end - 1, 1);
}

/* For each row of the timed functions, its place in latency->functions plus one, or 0. */
static uint32_t *list_functions(const struct subject *subject, struct latency *latency)
{
    struct recording *recording = subject->recording;
    const struct filter *filter = subject->filter;
    uint32_t *places = memory_allocate(recording->trace.timed_functions.count, sizeof(*places));
    AUTO(map_deinit) struct map known = {0};
    for (size_t row = 1; row < recording->trace.timed_functions.count; row++) {
        const struct timed_function *timed = &recording->trace.timed_functions.items[row];
        function_id function = owner_of_address(recording, timed->module, timed->address).function;
        if ((filter->focus && !filter_matches(filter->focus, recording, function)) ||
            filter_matches(filter->ignore, recording, function))
            continue;
        struct map_entry *place = map_at(&known, function);
        if (!place->value) {
            vector_push(&latency->functions, (struct function_latency){function});
            place->value = latency->functions.count;
        }
        places[row] = (uint32_t)place->value;
    }
    return places;
}

static int compare_durations(const void *first, const void *second)
{
    const struct timed_call *a = *(const struct timed_call *const *)first;
    const struct timed_call *b = *(const struct timed_call *const *)second;
    return a->duration != b->duration ? COMPARE(b->duration, a->duration) : COMPARE(a, b);
}

static int compare_totals(const void *first, const void *second)
{
    const struct function_latency *a = first, *b = second;
    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->function, b->function);
}

static void make_histogram(struct function_latency *function)
{
    struct latency_bar bar = {0, 1, function->calls.count};
    for (unsigned step = 0; bar.first; step++) {
        for (bar.count = 0; bar.first && function->calls.items[bar.first - 1]->duration < bar.to;
             bar.count++)
            bar.first--;
        if (!bar.count && function->histogram.count && !vector_last(&function->histogram)->count)
            vector_last(&function->histogram)->to = bar.to;
        else if (bar.count || function->histogram.count)
            vector_push(&function->histogram, bar);
        bar.from = bar.to;
        bar.to = step % 3 == 1 ? bar.to / 2 * 5 : bar.to * 2;
    }
}

struct error *latency_compute(const struct subject *subject, struct latency *latency)
{
    TRY(timed_calls_load(subject->recording, &latency->calls));
    AUTO_FREE uint32_t *places = list_functions(subject, latency);
    struct trace_choice choice = trace_choice_of(subject->recording, subject->filter, 0);
    vector_for_each(call, &latency->calls.all) {
        if (!places[call->function] || !is_chosen(subject, &choice, call))
            continue;
        struct function_latency *function = &latency->functions.items[places[call->function] - 1];
        if (call->flags & TIMING_UNFINISHED) {
            vector_push(&function->unfinished, call);
            continue;
        }
        vector_push(&function->calls, call);
        function->total += call->duration;
        function->unwound += (call->flags & TIMING_UNWOUND) != 0;
    }
    size_t kept = 0;
    AUTO(map_deinit) struct map inlined = {0};
    vector_for_each(function, &latency->functions) {
        if (!function->calls.count && !function->unfinished.count)
            continue;
        vector_sort(&function->calls, compare_durations);
        vector_sort(&function->unfinished, compare_durations);
        make_histogram(function);
        map_at(&inlined, function->function);
        latency->functions.items[kept++] = *function;
    }
    latency->functions.count = kept;
    vector_sort(&latency->functions, compare_totals);
    TRY(inlined_calls_count(subject, &inlined));
    vector_for_each(function, &latency->functions)
        function->inlined = map_value(&inlined, function->function);
    return NULL;
}

uint64_t latency_quantile(const struct function_latency *function, unsigned per_mille)
{
    size_t count = function->calls.count, rank = (count * per_mille + 999) / 1000;
    return count ? function->calls.items[count - MAX(rank, 1)]->duration : 0;
}

void latency_select(const struct timed_call *const *calls, size_t count,
                    struct call_selection *selection)
{
    for (size_t i = 0; i < count; i++)
        timed_call_select(calls[i], selection);
    call_selection_finish(selection);
}
