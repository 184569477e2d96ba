#include "analysis/coverage/subtraction.h"

#include "analysis/coverage/branch_text.h"
#include "base/sorted.h"
#include <string.h>

static bool may_have_run(const struct covered_file *file, uint32_t number)
{
    const struct covered_line *line = covered_file_line(file, number);
    return line ? line->count : covered_file_is_undecided(file, number);
}

static void subtract_lines(struct covered_file *file, const struct covered_file *other)
{
    size_t kept = 0;
    vector_for_each(line, &file->lines)
        if (line->count && !may_have_run(other, line->line))
            file->lines.items[kept++] = *line;
    file->lines.count = file->totals.lines.run = kept;
    file->undecided.count = 0;
}

static void subtract_branches(struct covered_file *file, const struct covered_file *other)
{
    size_t kept = 0, position = 0;
    vector_for_each(branch, &file->branches) {
        size_t count;
        const struct covered_branch *twin =
            coverage_line_branches(other, branch->line, &position, &count);
        for (; count; count--, twin++) {
            if (twin->identity != branch->identity)
                continue;
            bool reversed = twin->sense && branch->sense && twin->sense != branch->sense;
            branch->taken *= !(reversed ? twin->not_taken : twin->taken);
            branch->not_taken *= !(reversed ? twin->taken : twin->not_taken);
        }
        if ((branch->taken || branch->not_taken) && !covered_file_is_undecided(other, branch->line))
            file->branches.items[kept++] = *branch;
    }
    file->branches.count = kept;
    file->totals.branches.run = branches_directions_run(file->branches.items, kept);
}

static bool was_called(const struct covered_file *file, const struct covered_function *function)
{
    for (size_t i = COUNT_AT_OR_BELOW(&file->functions, line, function->line);
         i-- && file->functions.items[i].line == function->line;)
        if (strcmp(file->functions.items[i].name, function->name) == 0)
            return file->functions.items[i].calls;
    return covered_file_is_undecided(file, function->line);
}

static void subtract_functions(struct covered_file *file, const struct covered_file *other)
{
    size_t kept = 0;
    vector_for_each(function, &file->functions) {
        if (function->calls && !was_called(other, function)) {
            file->functions.items[kept++] = *function;
        } else {
            free(function->name);
            free(function->linkage_name);
        }
    }
    file->functions.count = file->totals.functions.run = kept;
}

void coverage_subtract(const struct source_options *options, struct coverage *coverage,
                       const struct coverage *other)
{
    static const struct covered_file nothing = {0};
    size_t kept = 0;
    coverage->totals.lines.run = coverage->totals.functions.run = coverage->totals.branches.run = 0;
    vector_for_each(file, &coverage->files) {
        AUTO_FREE char *path = coverage_file_path(options, file);
        const struct covered_file *twin = coverage_find_file(options, other, path) ?: &nothing;
        subtract_lines(file, twin);
        subtract_branches(file, twin);
        subtract_functions(file, twin);
        coverage->totals.lines.run += file->totals.lines.run;
        coverage->totals.functions.run += file->totals.functions.run;
        coverage->totals.branches.run += file->totals.branches.run;
        if (file->lines.count || file->branches.count || file->functions.count)
            coverage->files.items[kept++] = *file;
        else
            covered_file_deinit(file);
    }
    coverage->files.count = kept;
    vector_for_each(module, &coverage->modules)
        free(module->path);
    coverage->modules.count = 0;
    vector_for_each(problem, &other->problems)
        coverage_add_problem(coverage, "%s", *problem);
}
