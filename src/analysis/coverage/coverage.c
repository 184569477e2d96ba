#include "analysis/coverage/coverage.h"

#include "analysis/coverage/binary_coverage.h"
#include "analysis/source/own_code.h"
#include "base/memory.h"
#include "recording/model/lookup.h"
#include "recording/naming/module_binary.h"
#include <string.h>

typedef VECTOR(struct covered_binary) covered_binary_vector;

static void covered_binaries_deinit(covered_binary_vector *binaries)
{
    vector_for_each(covered, binaries)
        heat_deinit(&covered->heat);
    vector_deinit(binaries);
}

static void add_problem(struct coverage *coverage, const char *cause)
{
    AUTO_FREE char *problem = string_format("%s; its code is not counted", cause);
    vector_for_each(other, &coverage->problems)
        if (strcmp(*other, problem) == 0)
            return;
    vector_push(&coverage->problems, TAKE(problem));
}

static struct covered_binary *find_or_add(covered_binary_vector *binaries, struct binary *binary,
                                          const struct recording *recording, module_id module)
{
    const char *build_id = binary_info(binary)->build_id;
    vector_for_each(covered, binaries)
        if (covered->binary == binary ||
            (*build_id && strcmp(binary_info(covered->binary)->build_id, build_id) == 0))
            return covered;
    return vector_push(binaries,
                       (struct covered_binary){binary, lookup_module_path(recording, module),
                                               own_code_has_module(recording, module)});
}

/* Every module that was mapped counts, even one in which nothing ran. */
static struct error *add_subject(const struct subject *subject, struct binaries *files,
                                 covered_binary_vector *binaries, struct coverage *coverage)
{
    const struct recording *recording = subject->recording;
    if (recording->info.mode != MODE_TRACE)
        return error_remedy(
            error_create("%s holds samples, and coverage needs a trace", subject->name),
            "record one: footfall record --trace --counts -- COMMAND");
    AUTO(heat_deinit) struct heat heat = {0};
    TRY(heat_collect(subject, &heat));
    for (module_id module = 1; module < recording->modules.count; module++) {
        if (recording->modules.items[module].kind != MODULE_FILE ||
            lookup_module_path(recording, module)[0] == '[')
            continue;
        struct binary *binary;
        struct error *error = module_open_binary(recording, files, module, &binary);
        if (error) {
            add_problem(coverage, error->message);
            error_destroy(error);
            continue;
        }
        struct covered_binary *covered = find_or_add(binaries, binary, recording, module);
        struct heat_range points = heat_between(&heat, module, 0, UINT64_MAX);
        for (size_t i = 0; i < points.count; i++)
            vector_push(&covered->heat.points, points.items[i])->module = 0;
        heat_merge_points(&covered->heat);
    }
    return NULL;
}

static int compare_modules(const void *first, const void *second)
{
    return strcmp(((const struct covered_module *)first)->path,
                  ((const struct covered_module *)second)->path);
}

static void add_module(const struct covered_binary *covered, struct coverage *coverage)
{
    struct covered_module module = {string_copy(covered->path)};
    binary_cover_code(covered, &module);
    vector_push(&coverage->modules, module);
}

struct error *coverage_compute(const struct subject *const *subjects, size_t count,
                               bool all_modules, struct coverage *coverage)
{
    *coverage = (struct coverage){0};
    const struct subject *first = subjects[0];
    AUTO(covered_binaries_deinit) covered_binary_vector binaries = {0};
    for (size_t i = 0; i < count; i++)
        TRY(add_subject(subjects[i], first->binaries, &binaries, coverage));

    /* Where all that ran is the system's, as in `footfall record -- sqlite3`, that is the subject.
     */
    bool any_own = coverage->problems.count;
    vector_for_each(covered, &binaries)
        any_own |= covered->own;
    AUTO(tally_deinit) struct tally tally = {.coverage = coverage, .options = first->sources};
    bool chosen = first->sources->include.count;
    vector_for_each(covered, &binaries) {
        progress_update(first->progress, "reading debug information",
                        (uint64_t)(covered - binaries.items), binaries.count);
        if (covered->own || chosen)
            binary_cover_sources(covered, &tally);
        bool lacks_sources = covered->own ? !binary_unit_count(covered->binary) : !any_own;
        if (all_modules || (lacks_sources && !chosen))
            add_module(covered, coverage);
    }
    tally_finish(&tally);
    vector_sort(&coverage->modules, compare_modules);
    return NULL;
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

char *coverage_file_path(const struct source_options *options, const struct covered_file *file)
{
    char *mapped = source_map_apply(options, file->path);
    return mapped ? mapped : string_copy(file->path);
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

char *coverage_root(const struct source_options *options, const struct coverage *coverage)
{
    char *root = NULL;
    vector_for_each(file, &coverage->files) {
        AUTO_FREE char *path = coverage_file_path(options, file);
        root = root ? root : string_copy(path);
        size_t kept = 0;
        for (size_t i = 0; root[i] && root[i] == path[i]; i++)
            kept = root[i] == '/' ? i + 1 : kept;
        root[kept] = '\0';
    }
    return root ? root : string_copy("");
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
