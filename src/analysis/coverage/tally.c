#include "analysis/coverage/tally.h"

#include "analysis/source/own_code.h"
#include "binary/source/source_file.h"
#include <string.h>

#define TALLY_LEFT_OUT UINT64_MAX

void tally_deinit(struct tally *tally)
{
    map_deinit(&tally->by_path);
    map_deinit(&tally->by_source);
}

static uint64_t admit_file(struct tally *tally, const struct source_file *file,
                           const struct binary *binary, bool own_binary)
{
    AUTO_FREE char *path = source_path_normalise(file->path);
    AUTO_FREE char *mapped = source_map_apply(tally->options, path);
    const char *shown = mapped ? mapped : path;
    if (!own_code_accepts(tally->options, shown, own_binary && own_code_has_source(path)))
        return TALLY_LEFT_OUT;
    struct map_entry *entry = map_at(&tally->by_path, hash_bytes(shown, strlen(shown)));
    if (!entry->value) {
        vector_push(&tally->coverage->files,
                    (struct covered_file){.path = TAKE(path), .evidence.built_date = UINT64_MAX});
        entry->value = tally->coverage->files.count;
    }
    struct source_evidence *evidence = &tally->coverage->files.items[entry->value - 1].evidence;
    evidence->md5 = evidence->md5 ? evidence->md5 : file->md5;
    evidence->built_date = MIN(evidence->built_date, binary_info(binary)->modified_date);
    return entry->value;
}

struct covered_file *tally_file(struct tally *tally, const struct source_file *file,
                                const struct binary *binary, bool own_binary)
{
    if (!file)
        return NULL;
    struct map_entry *entry = map_at(&tally->by_source, (uintptr_t)file);
    if (!entry->value)
        entry->value = admit_file(tally, file, binary, own_binary);
    return entry->value == TALLY_LEFT_OUT ? NULL : &tally->coverage->files.items[entry->value - 1];
}

static int compare_lines(const void *first, const void *second)
{
    return COMPARE(((const struct covered_line *)first)->line,
                   ((const struct covered_line *)second)->line);
}

static int compare_branches(const void *first, const void *second)
{
    const struct covered_branch *a = first, *b = second;
    return a->line != b->line ? COMPARE(a->line, b->line) : COMPARE(a->identity, b->identity);
}

static int compare_functions(const void *first, const void *second)
{
    const struct covered_function *a = first, *b = second;
    return a->line != b->line ? COMPARE(a->line, b->line) : strcmp(a->name, b->name);
}

static void add_line(struct covered_line *sum, struct covered_line *line)
{
    sum->count += line->count;
}

static void add_branch(struct covered_branch *sum, struct covered_branch *branch)
{
    sum->taken += branch->taken;
    sum->not_taken += branch->not_taken;
}

static void add_function(struct covered_function *sum, struct covered_function *function)
{
    sum->calls += function->calls;
    free(function->name);
    free(function->linkage_name);
}

/* Sorts a vector, and folds each run of equal items into its first. */
#define MERGE(vector, compare, add) \
    do { \
        vector_sort(vector, compare); \
        size_t kept = 0; \
        vector_for_each(item, vector) { \
            if (kept && compare(&(vector)->items[kept - 1], item) == 0) \
                add(&(vector)->items[kept - 1], item); \
            else \
                (vector)->items[kept++] = *item; \
        } \
        (vector)->count = kept; \
    } while (0)

static void count_one(struct coverage_ratio *ratio, uint64_t runs)
{
    ratio->run += runs > 0;
    ratio->all++;
}

/* Where the next lines and branches of a file are. */
struct position {
    size_t line, branch;
};

static struct coverage_totals sum_until(const struct covered_file *file, struct position *at,
                                        uint64_t end_line)
{
    struct coverage_totals totals = {0};
    for (; at->line < file->lines.count && file->lines.items[at->line].line < end_line; at->line++)
        count_one(&totals.lines, file->lines.items[at->line].count);
    for (; at->branch < file->branches.count && file->branches.items[at->branch].line < end_line;
         at->branch++) {
        count_one(&totals.branches, file->branches.items[at->branch].taken);
        count_one(&totals.branches, file->branches.items[at->branch].not_taken);
    }
    return totals;
}

static void sum_file(struct covered_file *file)
{
    file->totals = sum_until(file, &(struct position){0}, UINT64_MAX);
    struct position at = {0};
    for (size_t first = 0, end = 0; first < file->functions.count; first = end) {
        struct covered_function *functions = file->functions.items;
        while (end < file->functions.count && functions[end].line == functions[first].line)
            end++;
        sum_until(file, &at, functions[first].line);
        struct coverage_totals totals =
            sum_until(file, &at, end < file->functions.count ? functions[end].line : UINT64_MAX);
        for (size_t i = first; i < end; i++) {
            functions[i].totals = totals;
            count_one(&functions[i].totals.functions, functions[i].calls);
            count_one(&file->totals.functions, functions[i].calls);
        }
    }
}

static int compare_files(const void *first, const void *second)
{
    return strcmp(((const struct covered_file *)first)->path,
                  ((const struct covered_file *)second)->path);
}

void tally_finish(struct tally *tally)
{
    struct coverage *coverage = tally->coverage;
    size_t files = 0;
    vector_for_each(file, &coverage->files) {
        if (!file->lines.count) {
            covered_file_deinit(file);
            continue;
        }
        MERGE(&file->lines, compare_lines, add_line);
        MERGE(&file->branches, compare_branches, add_branch);
        MERGE(&file->functions, compare_functions, add_function);
        file->evidence.last_line = vector_last(&file->lines)->line;
        sum_file(file);
        coverage_totals_add(&coverage->totals, &file->totals);
        coverage->files.items[files++] = *file;
    }
    coverage->files.count = files;
    vector_sort(&coverage->files, compare_files);
}

void covered_file_deinit(struct covered_file *file)
{
    vector_for_each(function, &file->functions) {
        free(function->name);
        free(function->linkage_name);
    }
    vector_deinit(&file->lines);
    vector_deinit(&file->branches);
    vector_deinit(&file->functions);
    free(file->path);
}
