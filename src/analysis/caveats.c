#include "analysis/caveats.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include <math.h>

/* Less kernel time than this changes no conclusion; `info` still shows it. */
#define UNSEEN_WORTH_SAYING (10 * NS_PER_MS)

enum {
    SHORT_LIST = 5
};

#define ADD(caveats, ...) vector_push(caveats, string_format(__VA_ARGS__))

/* "3 stacks (1.5%)", or where a file counts something other than samples, only their share. */
static char *describe_share(const struct recording *recording, uint64_t count, const char *noun,
                            int decimals)
{
    double share = percent_of(count, recording->totals.samples);
    if (recording->info.flags & RECORDING_COUNTS_IN_UNIT)
        return string_format("%s of the %s", text_percent(share, decimals).text,
                             recording_unit(recording));
    return string_format("%s %s%s (%s)", text_count(count).text, noun, text_plural(count),
                         text_percent(share, decimals).text);
}

static void add_cut_stacks(const struct recording *recording, caveat_vector *caveats)
{
    const struct recording_totals *totals = &recording->totals;
    uint64_t cut = recording_totals_cut(totals);
    if (!cut)
        return;
    unsigned commonest = STACK_COPY_ENDED;
    for (unsigned end = commonest; end <= STACK_END_COUNT; end++)
        if (totals->by_end[end] > totals->by_end[commonest])
            commonest = end;
    AUTO_FREE char *share = describe_share(recording, cut, "stack", 2);
    ADD(caveats, "%s cut and marked " MARKER_TRUNCATED "; %s%s", share,
        totals->by_end[commonest] == cut ? "cause: " : "mostly: ",
        stack_end_description(commonest));
}

static void add_share(const struct recording *recording, caveat_vector *caveats, uint64_t count,
                      const char *what)
{
    AUTO_FREE char *share = describe_share(recording, count, "sample", 1);
    if (count)
        ADD(caveats, "%s %s", share, what);
}

static void add_losses(const struct recording *recording, caveat_vector *caveats)
{
    uint64_t lost = recording_counter(recording, COUNTER_LOST);
    if (lost)
        ADD(caveats, "%s sample%s (%s) lost; a lower -F loses fewer", text_count(lost).text,
            text_plural(lost),
            text_percent(percent_of(lost, lost + recording->totals.samples), 1).text);
    uint64_t records = recording_counter(recording, COUNTER_LOST_RECORDS);
    if (records)
        ADD(caveats, "%s record%s of processes and mappings lost; some frames may have no name",
            text_count(records).text, text_plural(records));
    uint64_t throttled = recording_counter(recording, COUNTER_THROTTLED);
    if (throttled)
        ADD(caveats, "the kernel paused sampling %s time%s; a lower -F avoids that",
            text_count(throttled).text, text_plural(throttled));
    uint64_t unseen = recording_counter(recording, COUNTER_UNSEEN_CPU);
    if (unseen >= UNSEEN_WORTH_SAYING)
        ADD(caveats,
            "%s of CPU time went unseen, in the kernel or in very brief threads: only user mode "
            "could be sampled",
            text_duration(unseen).text);
}

void caveats_collect(const struct recording *recording, caveat_vector *caveats)
{
    if (!recording->finished && !(recording->info.flags & RECORDING_IMPORTED))
        ADD(caveats, "the recording was cut off; this is what had been saved");
    add_losses(recording, caveats);
    add_cut_stacks(recording, caveats);
    add_share(recording, caveats, recording->totals.by_end[STACK_NOT_OBSERVED],
              "without a stack, marked " MARKER_NOT_OBSERVED);
    add_share(recording, caveats, recording->totals.estimated,
              "with frames from another moment, marked " MARKER_ESTIMATED);
    add_share(recording, caveats, recording_counter(recording, COUNTER_UNREAD_INTERPRETER_STACKS),
              "with an interpreter's frames missing, marked [... frames not read]");
    vector_for_each(note, &recording->notes)
        ADD(caveats, "%s", recording_string(recording, note->text));
}

void caveats_deinit(caveat_vector *caveats)
{
    vector_for_each(caveat, caveats)
        free(*caveat);
    vector_deinit(caveats);
}

void caveats_shorten(caveat_vector *caveats)
{
    if (caveats->count <= SHORT_LIST + 1)
        return;
    size_t rest = caveats->count - SHORT_LIST;
    while (caveats->count > SHORT_LIST)
        free(caveats->items[--caveats->count]);
    ADD(caveats, "%zu more notes: see `footfall info`", rest);
}

bool caveats_complete_percent(const struct recording_totals *totals, double *percent)
{
    uint64_t complete = totals->by_end[STACK_COMPLETE];
    uint64_t walked = complete + recording_totals_cut(totals);
    *percent = floor(10 * percent_of(complete, walked)) / 10;
    return walked && !totals->by_end[STACK_AS_IMPORTED];
}
