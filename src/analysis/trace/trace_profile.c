#include "analysis/trace/trace_profile.h"

struct error *trace_collect_profile(const struct filter *filter, enum profile_detail detail,
                                    struct progress *progress, struct profile *profile)
{
    return error_create("this version cannot read traces");
}

struct error *trace_breakdown(struct recording *recording, const struct filter *filter,
                              enum breakdown_key key, struct progress *progress,
                              struct breakdown *breakdown)
{
    return error_create("this version cannot read traces");
}
