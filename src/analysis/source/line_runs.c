#include "analysis/source/line_runs.h"

#include "analysis/coverage/coverage.h"
#include "base/sorted.h"

struct line_runs line_runs_of(const struct covered_file *file, uint32_t line)
{
    const struct covered_line *counted = covered_file_line(file, line);
    struct line_runs runs = {counted, covered_file_is_undecided(file, line),
                             counted ? counted->count : 0};
    size_t position = COUNT_AT_OR_BELOW(&file->branches, line, line - 1);
    runs.branches = coverage_line_branches(file, line, &position, &runs.branch_count);
    return runs;
}

void line_counter_deinit(struct line_counter *counter)
{
    coverage_deinit(&counter->coverage);
    map_deinit(&counter->files);
}

static const struct covered_file *file_of(struct line_counter *counter,
                                          const struct source_text *source)
{
    if (!counter->has_coverage) /* a pattern that matches nothing leaves no files */
        error_discard(coverage_compute_lines(counter->subject, counter->heat, &counter->coverage));
    counter->has_coverage = true;
    if (!map_find(&counter->files, (uintptr_t)source))
        map_add(&counter->files, (uintptr_t)source)->pointer =
            (void *)coverage_find_file(counter->subject->sources, &counter->coverage, source->path);
    return map_pointer(&counter->files, (uintptr_t)source);
}

bool line_counter_find(struct line_counter *counter, const struct source_text *source,
                       uint32_t line, struct line_runs *runs)
{
    const struct covered_file *file = file_of(counter, source);
    if (!file)
        return false;
    *runs = line_runs_of(file, line);
    return true;
}
