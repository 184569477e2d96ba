#include "analysis/coverage/tally.h"

#include "analysis/coverage/branch_text.h"
#include "base/file.h"
#include "base/memory.h"
#include <string.h>

void tally_deinit(struct tally *tally)
{
    vector_for_each(file, &tally->files) {
        covered_file_deinit(&(*file)->covered);
        vector_deinit(&(*file)->lines);
        map_deinit(&(*file)->line_index);
        free(*file);
    }
    vector_deinit(&tally->files);
    map_deinit(&tally->by_path);
    map_deinit(&tally->by_digest);
    map_deinit(&tally->entered);
    map_deinit(&tally->folded);
}

static uint64_t digest_key(const char *path, const struct outline *outline)
{
    const char *name = file_base_name(path);
    return hash_pair(
        hash_bytes(name, strlen(name)),
        hash_bytes(outline->summary.items->digest, sizeof(outline->summary.items->digest)));
}

static bool is_here(const struct tally *tally, const char *path)
{
    AUTO_FREE char *now = source_path_now(tally->options, path);
    return access(now, F_OK) == 0;
}

/* The same file in the checkout of another CI job. */
static struct tally_file *find_twin(struct tally *tally, const char *path,
                                    const struct outline *outline)
{
    struct tally_file *twin =
        outline ? map_pointer(&tally->by_digest, digest_key(path, outline)) : NULL;
    if (!twin || !is_here(tally, path))
        return twin;
    if (is_here(tally, twin->covered.path))
        return NULL;
    free(twin->covered.path);
    twin->covered.path = string_copy(path);
    return twin;
}

/* Where a file is without links, or was if it is not here. The caller frees it. */
static char *resolve(const struct tally *tally, const char *path, const char *real_path)
{
    AUTO_FREE char *now = source_path_now(tally->options, path);
    return realpath(now, NULL) ?: string_copy(strcmp(now, path) == 0 ? real_path : now);
}

const struct tally_file *tally_find_file(const struct tally *tally, const char *path)
{
    AUTO_FREE char *real = resolve(tally, path, path);
    return map_pointer(&tally->by_path, hash_bytes(real, strlen(real)));
}

struct tally_file *tally_file(struct tally *tally, const char *path, const char *real_path,
                              const struct outline *outline)
{
    AUTO_FREE char *real = resolve(tally, path, real_path);
    uint64_t key = hash_bytes(real, strlen(real));
    struct tally_file *file = map_pointer(&tally->by_path, key);
    /* It goes by its own name rather than a link's, and by one that is here if there is any. */
    if (file && strcmp(path, real) == 0 && strcmp(path, file->covered.path) != 0 &&
        (is_here(tally, path) || !is_here(tally, file->covered.path))) {
        free(file->covered.path);
        file->covered.path = string_copy(path);
    }
    file = file ? file : find_twin(tally, path, outline);
    if (!file) {
        file = *vector_push(&tally->files, MEMORY_NEW(struct tally_file));
        file->covered = (struct covered_file){string_copy(path), .evidence.built_date = UINT64_MAX};
    }
    map_at(&tally->by_path, key)->pointer = file;
    if (outline && !file->outline) {
        file->outline = outline;
        map_at(&tally->by_digest, digest_key(path, outline))->pointer = file;
    }
    return file;
}

struct tally_line *tally_line(struct tally_file *file, uint32_t line)
{
    struct map_entry *index = map_at(&file->line_index, line);
    if (!index->value) {
        vector_push(&file->lines, (struct tally_line){line});
        index->value = file->lines.count;
    }
    return &file->lines.items[index->value - 1];
}

const struct tally_line *tally_find_line(const struct tally_file *file, uint32_t line)
{
    uint64_t index = map_value(&file->line_index, line);
    return index ? &file->lines.items[index - 1] : NULL;
}

static int compare_lines(const void *first, const void *second)
{
    return COMPARE(((const struct tally_line *)first)->line,
                   ((const struct tally_line *)second)->line);
}

static int compare_branches(const void *first, const void *second)
{
    const struct covered_branch *a = first, *b = second;
    return COMPARE(a->line, b->line) ?: COMPARE(a->identity, b->identity);
}

static int compare_functions(const void *first, const void *second)
{
    const struct covered_function *a = first, *b = second;
    return COMPARE(a->line, b->line) ?: strcmp(a->name, b->name);
}

/* One copy may jump where another falls through. */
static void add_branch(struct covered_branch *sum, struct covered_branch *branch)
{
    bool reversed = sum->sense && branch->sense && sum->sense != branch->sense;
    sum->taken += reversed ? branch->not_taken : branch->taken;
    sum->not_taken += reversed ? branch->taken : branch->not_taken;
    sum->sense = sum->sense ? sum->sense : branch->sense;
}

static void add_function(struct covered_function *sum, struct covered_function *function)
{
    sum->calls += function->calls;
    sum->last_line = MAX(sum->last_line, function->last_line);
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

/* Keeps those of counted lines. A line that ran and reached none of its branches has them only for
 * the compiler's own ends, as in the cleanup after an exception; lcov 2 refuses such a line, and
 * Jenkins takes it for one that did not run. */
static void select_branches(struct covered_file *file)
{
    size_t kept = 0, position = 0, count;
    vector_for_each(line, &file->lines) {
        const struct covered_branch *branches =
            coverage_line_branches(file, line->line, &position, &count);
        position += count;
        if (line->count && !branches_directions_run(branches, count))
            continue;
        for (size_t i = 0; i < count; i++)
            file->branches.items[kept++] =
                line->count ? branches[i]
                            : (struct covered_branch){line->line, branches[i].identity};
    }
    file->branches.count = kept;
}

static void drop_undecided_functions(struct tally_file *tallied)
{
    struct covered_file *file = &tallied->covered;
    size_t kept = 0;
    vector_for_each(function, &file->functions) {
        const struct tally_line *first = tally_find_line(tallied, function->line);
        if (function->calls || !first || first->count || !first->may_have_run)
            file->functions.items[kept++] = *function;
        else
            add_function(&(struct covered_function){0}, function);
    }
    file->functions.count = kept;
}

static void finish_file(struct tally_file *tallied)
{
    struct covered_file *file = &tallied->covered;
    AUTO(vector_deinit) VECTOR(struct tally_line) lines = {0};
    vector_for_each(line, &tallied->lines)
        if (line->has_code)
            vector_push(&lines, *line);
    vector_sort(&lines, compare_lines);
    vector_for_each(line, &lines) {
        if (line->count || !line->may_have_run)
            vector_push(&file->lines, (struct covered_line){line->line, line->count});
        else
            vector_push(&file->undecided, line->line);
        file->evidence.last_line = line->line;
    }
    MERGE(&file->branches, compare_branches, add_branch);
    MERGE(&file->functions, compare_functions, add_function);
    select_branches(file);
    drop_undecided_functions(tallied);
    covered_file_sum(file);
}

static int compare_files(const void *first, const void *second)
{
    return strcmp(((const struct covered_file *)first)->path,
                  ((const struct covered_file *)second)->path);
}

void tally_finish(struct tally *tally, struct coverage *coverage)
{
    vector_for_each(tallied, &tally->files) {
        struct covered_file *file = &(*tallied)->covered;
        if (!(*tallied)->counted)
            continue;
        finish_file(*tallied);
        coverage->undecided += file->undecided.count;
        if (!file->lines.count && !file->undecided.count)
            continue;
        coverage_totals_add(&coverage->totals, &file->totals);
        vector_push(&coverage->files, *file);
        *file = (struct covered_file){0};
    }
    vector_sort(&coverage->files, compare_files);
}
