#include "analysis/coverage/covered.h"

#include "analysis/source/file_choice.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/sorted.h"
#include "base/text.h"
#include <string.h>

void covered_file_deinit(struct covered_file *file)
{
    vector_for_each(function, &file->functions) {
        free(function->name);
        free(function->linkage_name);
    }
    vector_deinit(&file->lines);
    vector_deinit(&file->branches);
    vector_deinit(&file->functions);
    vector_deinit(&file->undecided);
    free((void *)file->evidence.md5);
    free(file->path);
}

void coverage_deinit(struct coverage *coverage)
{
    vector_for_each(file, &coverage->files)
        covered_file_deinit(file);
    vector_for_each(module, &coverage->modules)
        free(module->path);
    vector_for_each(problem, &coverage->problems)
        free(*problem);
    vector_deinit(&coverage->files);
    vector_deinit(&coverage->modules);
    vector_deinit(&coverage->problems);
}

void coverage_add_problem(struct coverage *coverage, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *problem = string_format_list(format, arguments);
    va_end(arguments);
    vector_for_each(other, &coverage->problems)
        if (strcmp(*other, problem) == 0)
            return;
    vector_push(&coverage->problems, TAKE(problem));
}

char *coverage_describe_undecided(const struct coverage *coverage)
{
    if (!coverage->undecided)
        return NULL;
    struct coverage_ratio lines = coverage->totals.lines;
    return string_format(
        "optimisation hides whether %s more line%s ran, so that with them the total is between "
        "%.1f%% and %.1f%%; an unoptimised build counts every line",
        text_count(coverage->undecided).text, text_plural(coverage->undecided),
        percent_of(lines.run, lines.all + coverage->undecided),
        percent_of(lines.run + coverage->undecided, lines.all + coverage->undecided));
}

char *coverage_file_path(const struct source_options *options, const struct covered_file *file)
{
    return source_path_now(options, file->path);
}

char *coverage_root(const struct source_options *options, const struct coverage *coverage)
{
    AUTO(vector_deinit) string_vector paths = {0};
    vector_for_each(file, &coverage->files)
        vector_push(&paths, coverage_file_path(options, file));
    char *root = paths_common_folder(&paths);
    vector_for_each(path, &paths)
        free((char *)*path);
    return root;
}

const struct covered_file *coverage_find_file(const struct source_options *options,
                                              const struct coverage *coverage, const char *path)
{
    AUTO_FREE char *wanted = realpath(path, NULL);
    vector_for_each(file, &coverage->files) {
        AUTO_FREE char *now = coverage_file_path(options, file);
        if (strcmp(now, path) == 0)
            return file;
        AUTO_FREE char *real = wanted && strcmp(file_base_name(now), file_base_name(wanted)) == 0
                                   ? realpath(now, NULL)
                                   : NULL;
        if (real && strcmp(real, wanted) == 0)
            return file;
    }
    return NULL;
}

const struct covered_line *covered_file_line(const struct covered_file *file, uint32_t line)
{
    size_t count = COUNT_AT_OR_BELOW(&file->lines, line, line);
    return count && file->lines.items[count - 1].line == line ? &file->lines.items[count - 1]
                                                              : NULL;
}

bool covered_file_is_undecided(const struct covered_file *file, uint32_t line)
{
    return file->undecided.count &&
           bsearch(&line, file->undecided.items, file->undecided.count, sizeof(line), compare_u32);
}

const struct covered_branch *coverage_line_branches(const struct covered_file *file, uint32_t line,
                                                    size_t *position, size_t *count)
{
    while (*position < file->branches.count && file->branches.items[*position].line < line)
        ++*position;
    *count = 0;
    while (*position + *count < file->branches.count &&
           file->branches.items[*position + *count].line == line)
        ++*count;
    return *count ? &file->branches.items[*position] : NULL;
}

static void count_one(struct coverage_ratio *ratio, uint64_t runs)
{
    ratio->run += runs > 0;
    ratio->all++;
}

static struct coverage_totals sum_lines(const struct covered_file *file, uint32_t first,
                                        uint32_t last)
{
    struct coverage_totals totals = {0};
    uint32_t before = MAX(first, 1) - 1;
    for (size_t i = COUNT_AT_OR_BELOW(&file->lines, line, before);
         i < file->lines.count && file->lines.items[i].line <= last; i++)
        count_one(&totals.lines, file->lines.items[i].count);
    for (size_t i = COUNT_AT_OR_BELOW(&file->branches, line, before);
         i < file->branches.count && file->branches.items[i].line <= last; i++) {
        count_one(&totals.branches, file->branches.items[i].taken);
        count_one(&totals.branches, file->branches.items[i].not_taken);
    }
    return totals;
}

void covered_file_sum(struct covered_file *file)
{
    file->totals = sum_lines(file, 1, UINT32_MAX);
    vector_for_each(function, &file->functions) {
        function->totals = sum_lines(file, function->line, function->last_line);
        count_one(&function->totals.functions, function->calls);
        count_one(&file->totals.functions, function->calls);
    }
}

static void add_ratio(struct coverage_ratio *sum, struct coverage_ratio ratio)
{
    sum->run += ratio.run;
    sum->all += ratio.all;
}

void coverage_totals_add(struct coverage_totals *sum, const struct coverage_totals *totals)
{
    add_ratio(&sum->lines, totals->lines);
    add_ratio(&sum->functions, totals->functions);
    add_ratio(&sum->branches, totals->branches);
}
