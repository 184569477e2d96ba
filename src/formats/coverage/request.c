#include "formats/coverage/request.h"

struct error *coverage_of_request(const struct export_request *request, struct coverage *coverage)
{
    const struct subject *subject = request->subject;
    TRY(coverage_compute(request->traces ? request->traces : &subject,
                         request->traces ? request->trace_count : 1, false, coverage));
    vector_for_each(problem, &coverage->problems)
        progress_notice(subject->progress, "%s", *problem);
    AUTO_FREE char *undecided = coverage_describe_undecided(coverage);
    if (undecided)
        progress_notice(subject->progress, "%s", undecided);
    if (!coverage->files.count)
        return error_remedy(
            error_create("%s ran no code with source lines of your own", subject->name),
            "build with -g, or choose sources with --include");
    /* The reader of the export will lay these counts against whatever text it finds. */
    struct source_cache *sources = source_cache_create(subject);
    vector_for_each(file, &coverage->files) {
        const char *problem = source_cache_get(sources, file->path, file->evidence)->problem;
        if (problem)
            progress_notice(subject->progress, "%s", problem);
    }
    source_cache_destroy(sources);
    return NULL;
}
