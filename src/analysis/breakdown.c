#include "analysis/breakdown.h"

#include "analysis/trace/trace_breakdown.h"

struct error *breakdown_compute(struct recording *recording, const struct filter *filter,
                                enum breakdown_key key, struct progress *progress,
                                struct breakdown *breakdown)
{
    if (key == BY_PROGRAM) {
        TRY(breakdown_compute(recording, filter, BY_PROCESS, progress, breakdown));
        breakdown_merge_runs(recording, breakdown);
        return NULL;
    }
    *breakdown = (struct breakdown){.key = key};
    if (recording->info.mode == MODE_TRACE)
        return trace_breakdown(recording, filter, key, progress, breakdown);
    AUTO(profile_deinit) struct profile profile = {0};
    TRY(profile_collect(recording, filter, DETAIL_ADDRESSES, progress, &profile));
    breakdown_of_profile(&profile, key, breakdown);
    return NULL;
}
