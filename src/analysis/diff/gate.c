#include "analysis/diff/gate.h"

#include "analysis/ending.h"
#include "base/memory.h"
#include "base/text.h"
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#define FAIL(gate, ...) vector_push(&(gate)->failures, string_format(__VA_ARGS__))

void gate_deinit(struct gate *gate)
{
    vector_for_each(failure, &gate->failures)
        free(*failure);
    vector_deinit(&gate->failures);
}

/* NULL if it ran to its end, or is as good a stretch of its target as the other recording. */
static const char *why_unfinished(const struct recording *recording, bool may_be_excerpt)
{
    if (!recording->finished && !(recording->info.flags & RECORDING_IMPORTED))
        return "the recorder was cut off";
    if (recording->info.flags & RECORDING_TAIL_ONLY)
        return "--last kept only its end";
    if (recording->info.ending == ENDING_FAILURE)
        return "recording ended early";
    if (may_be_excerpt)
        return NULL;
    switch (recording->info.ending) {
    case ENDING_TIME_LIMIT:
        return "a time limit ended it";
    case ENDING_INTERRUPTED:
        return "it was interrupted";
    case ENDING_SIZE_LIMIT:
        return "--max-size ended it";
    default:
        return NULL;
    }
}

static void check_completeness(struct gate *gate, const struct subject *const subjects[2],
                               const struct diff *diff)
{
    const struct recording *old = subjects[OLD]->recording, *new = subjects[NEW]->recording;
    bool are_excerpts = diff->by_rate && ending_is_excerpt(old) && ending_is_excerpt(new);
    size_t before = gate->failures.count;
    for (int side = NEW; side >= OLD; side--) {
        const char *reason = why_unfinished(subjects[side]->recording, are_excerpts);
        if (reason)
            FAIL(gate, "%s is unfinished: %s", subjects[side]->name, reason);
    }
    uint64_t untraced = recording_counter(new, COUNTER_RELEASED);
    if (untraced)
        FAIL(gate, "in %s, %s process%s ran on untraced", subjects[NEW]->name,
             text_count(untraced).text, untraced == 1 ? "" : "es");
    bool are_endings_known = old->info.ending && new->info.ending;
    if (gate->failures.count == before && !are_excerpts && are_endings_known &&
        old->info.ending != new->info.ending)
        FAIL(gate, "%s ends at another point of the run than %s", subjects[NEW]->name,
             subjects[OLD]->name);
}

static const char *event_name(const struct subject *subject)
{
    const struct recording *recording = subject->recording;
    uint16_t event = subject->filter->event;
    return recording_string(
        recording, event < recording->events.count ? recording->events.items[event].name : 0);
}

static void check_methods(struct gate *gate, const struct subject *const subjects[2],
                          const struct diff *diff)
{
    const struct recording_info *old = &subjects[OLD]->recording->info;
    const struct recording_info *new = &subjects[NEW]->recording->info;
    if ((old->flags ^ new->flags) & RECORDING_REPEATABLE)
        FAIL(gate, "only %s was recorded with --repeatable, which leaves out the loader",
             subjects[old->flags & RECORDING_REPEATABLE ? OLD : NEW]->name);
    bool are_own = !((old->flags | new->flags) & RECORDING_IMPORTED);
    if (!diff->exact && are_own &&
        strcmp(event_name(subjects[OLD]), event_name(subjects[NEW])) != 0)
        FAIL(gate, "%s samples %s, and %s samples %s", subjects[OLD]->name,
             event_name(subjects[OLD]), subjects[NEW]->name, event_name(subjects[NEW]));
}

static size_t count_killed(const struct recording *recording)
{
    size_t count = 0;
    vector_for_each(process, &recording->processes)
        count += ending_signal_of(process) == SIGKILL;
    return count;
}

/* A script or a test runner may hide the death of its child, so children count too. */
static void check_statuses(struct gate *gate, const struct subject *const subjects[2])
{
    struct recording *old = subjects[OLD]->recording, *new = subjects[NEW]->recording;
    const struct process *before = ending_first_process(old), *after = ending_first_process(new);
    const char *name = subjects[NEW]->name;
    AUTO(ending_deinit) struct ending old_ending;
    AUTO(ending_deinit) struct ending new_ending;
    ending_find(old, &old_ending);
    ending_find(new, &new_ending);
    if (after && ending_signal_of(after))
        FAIL(gate, "the program of %s was killed by %s", name,
             ending_signal_name(ending_signal_of(after)));
    else if (new_ending.crash_count > old_ending.crash_count)
        FAIL(gate, "in %s, %s", name, new_ending.crashes.items[0].summary);
    else if (count_killed(new) > count_killed(old))
        FAIL(gate, "in %s, a child was killed by SIGKILL", name);
    else if (before && ending_signal_of(before))
        FAIL(gate, "the program of %s was killed by %s", subjects[OLD]->name,
             ending_signal_name(ending_signal_of(before)));
    else if (before && after && (before->flags & after->flags & PROCESS_EXITED) &&
             before->wait_status != after->wait_status)
        FAIL(gate, "the program of %s ended with status %d, and that of %s with %d", name,
             WEXITSTATUS(after->wait_status), subjects[OLD]->name,
             WEXITSTATUS(before->wait_status));
}

/* Samples that NEW lost count as if they had fallen like the others. */
static void check_growth(struct gate *gate, const struct recording *new, const char *what,
                         const struct diff_amount *amount)
{
    double growth = diff_growth_percent(amount);
    double lost = percent_of(recording_counter(new, COUNTER_LOST), new->totals.samples);
    if (growth > gate->limit)
        FAIL(gate, "%s grew by %s, which is above %g%%", what, text_percent(growth, 3).text,
             gate->limit);
    else if (lost > 0 && (100 + growth) * (100 + lost) / 100 - 100 > gate->limit)
        FAIL(gate, "with the samples that were lost, %s may have grown by more than %g%%", what,
             gate->limit);
}

static void judge_function(struct gate *gate, const struct subject *const subjects[2],
                           const struct diff *diff, const char *name)
{
    bool is_found = false;
    vector_for_each(row, &diff->rows) {
        if (!diff_row_is_called(subjects, row, name))
            continue;
        is_found = true;
        const struct diff_amount *amount = diff->by_total ? &row->total : &row->self;
        AUTO_FREE char *what =
            string_format("the %s cost of %s%s%s", diff->by_total ? "total" : "own", row->label,
                          row->needs_module ? " in " : "", row->needs_module ? row->module : "");
        if (amount->count[OLD] && amount->count[NEW])
            check_growth(gate, subjects[NEW]->recording, what, amount);
        else
            FAIL(gate, "--function %s: %s has nothing of %s", name,
                 subjects[amount->count[NEW] ? OLD : NEW]->name, what);
    }
    if (!is_found)
        FAIL(gate, "--function %s matches nothing in either recording", name);
}

void gate_judge(struct gate *gate, const struct subject *const subjects[2], const struct diff *diff,
                const string_vector *functions)
{
    check_statuses(gate, subjects);
    check_completeness(gate, subjects, diff);
    check_methods(gate, subjects, diff);
    for (int side = OLD; side <= NEW; side++) {
        const struct filter *filter = subjects[side]->filter;
        if (!diff->whole.count[side])
            FAIL(gate, "%s nothing in %s",
                 filter->focus              ? "--focus matches"
                 : filter_is_active(filter) ? "the filters match"
                                            : "there is",
                 subjects[side]->name);
    }
    vector_for_each(name, functions)
        judge_function(gate, subjects, diff, *name);
    if (!functions->count && diff->whole.count[OLD])
        check_growth(gate, subjects[NEW]->recording, "the total", &diff->whole);
}
