#include "capture/perf/tally.h"

#include "base/clock.h"
#include "base/text.h"

#define NOTABLE_TIME (100 * NS_PER_MS)

void perf_tally_cut(struct perf_tally *tally, const struct recording *recording, module_id module)
{
    tally->cut_in_generated_code += recording->modules.items[module].kind == MODULE_ANONYMOUS;
}

/* Besides time in the kernel, this is what each thread runs after its last whole period. */
static void report_unseen_time(const struct perf_tally *tally, const struct event_set *events,
                               uint64_t running_ns, struct recording *recording)
{
    uint64_t period = event_set_period_ns(events);
    uint64_t sampled_ns = (tally->samples + recording_counter(recording, COUNTER_LOST)) * period;
    if (!period || running_ns <= sampled_ns || events->may_overlap || !events->attributes.inherit)
        return;
    uint64_t unseen = running_ns - sampled_ns;
    if (events->kernel_denied)
        recording_set_counter(recording, COUNTER_UNSEEN_CPU, unseen);
    else if (!events->attributes.exclude_kernel && !events->attributes.exclude_user &&
             !recording_counter(recording, COUNTER_THROTTLED) &&
             unseen > MAX(running_ns / 3, NOTABLE_TIME))
        recording_add_note(recording,
                           "%s of %s of CPU time has no samples, as happens when threads "
                           "are briefer than a period; raise -F, or use -a or --cgroup",
                           text_duration(unseen).text, text_duration(running_ns).text);
}

void perf_tally_report(const struct perf_tally *tally, const struct event_set *events,
                       uint64_t running_ns, struct recording *recording)
{
    if (recording->info.mode == MODE_CPU) /* --wall marks such time in its samples */
        report_unseen_time(tally, events, running_ns, recording);
    if (percent_of(tally->cut_in_generated_code, tally->samples) > 1)
        recording_add_note(recording, "stacks are cut in generated code that keeps no frame "
                                      "pointer; see whether its JIT has an option to keep one");
    if (events->rings_limited && recording_counter(recording, COUNTER_LOST))
        recording_add_note(recording, "the limit on locked memory kept the buffers for samples "
                                      "small; raise `ulimit -l`");
}
