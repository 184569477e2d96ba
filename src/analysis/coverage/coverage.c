#include "analysis/coverage/coverage.h"

#include "analysis/coverage/by_code.h"
#include "analysis/coverage/by_source.h"
#include "analysis/coverage/dropped_code.h"
#include "analysis/coverage/source_files.h"
#include "analysis/source/file_choice.h"
#include "base/memory.h"
#include <string.h>

struct computation {
    const struct subject *const *subjects;
    size_t count;
    struct coverage *coverage;
    traced_binary_vector binaries;
    struct tally tally;
    struct source_files files;
    struct file_choice choice;
};

static void computation_deinit(struct computation *computation)
{
    traced_binaries_deinit(&computation->binaries);
    tally_deinit(&computation->tally);
    source_files_deinit(&computation->files);
    file_choice_deinit(&computation->choice);
}

static bool wants_foreign(void *context, const char *path)
{
    struct computation *computation = context;
    AUTO_FREE char *now = source_path_now(computation->tally.options, path);
    return file_choice_accepts(&computation->choice, now, false, false);
}

static void choose_files(struct computation *computation)
{
    vector_for_each(next, &computation->tally.files) {
        struct tally_file *file = *next;
        AUTO_FREE char *now = coverage_file_path(computation->tally.options, &file->covered);
        file->counted = file_choice_accepts(&computation->choice, now, file->own, file->own);
    }
}

static void start_choice(struct computation *computation)
{
    AUTO(vector_deinit) string_vector paths = {0};
    vector_for_each(file, &computation->tally.files)
        if ((*file)->own)
            vector_push(&paths, coverage_file_path(computation->tally.options, &(*file)->covered));
    file_choice_init(&computation->choice, computation->tally.options, &paths);
    vector_for_each(path, &paths)
        free((char *)*path);
    vector_for_each(traced, &computation->binaries)
        traced->is_excluded = !traced->has_map && traced->origin == ORIGIN_OWN &&
                              file_choice_excludes(&computation->choice, traced->path);
    choose_files(computation);
}

static struct error *find_files(struct computation *computation)
{
    struct source_files *files = &computation->files;
    source_files_init(files, computation->subjects, computation->count, &computation->tally);
    vector_for_each(traced, &computation->binaries)
        if (!traced->has_map && traced->origin != ORIGIN_SYSTEM)
            error_discard(traced_binary_read_map(traced, NULL, NULL)); /* see check_binaries() */
    source_files_add_binaries(files, &computation->binaries);
    vector_for_each(folder, &computation->tally.options->folders)
        TRY(source_files_add_folder(files, *folder));
    source_files_read_outlines(files);
    start_choice(computation);
    if (file_choice_looks_further(&computation->choice)) {
        vector_for_each(traced, &computation->binaries)
            error_discard(traced_binary_read_map(traced, wants_foreign, computation));
        source_files_add_binaries(files, &computation->binaries);
        source_files_read_outlines(files);
        choose_files(computation);
    }
    return file_choice_check(&computation->choice);
}

static struct error *count_lines(struct computation *computation)
{
    computation->tally.options = computation->subjects[0]->sources;
    TRY(find_files(computation));
    traced_binary_vector *binaries = &computation->binaries;
    vector_for_each(traced, binaries) {
        progress_update(computation->subjects[0]->progress, "counting lines",
                        (uint64_t)(traced - binaries->items), binaries->count);
        binary_cover_sources(&traced->mapped, &computation->tally);
    }
    vector_for_each(traced, binaries)
        dropped_code_add_lines(&traced->mapped);
    dropped_code_add_functions(&computation->tally, &computation->files.outlines);
    source_files_check(&computation->files, computation->coverage);
    tally_finish(&computation->tally, computation->coverage);
    return NULL;
}

static int compare_modules(const void *first, const void *second)
{
    return strcmp(((const struct covered_module *)first)->path,
                  ((const struct covered_module *)second)->path);
}

/* Counts the binaries that have no lines, and reports those of the user's that are not counted. */
static void check_binaries(struct computation *computation, bool all_modules)
{
    struct coverage *coverage = computation->coverage;
    /* If all that ran is the system's, as in `footfall record -- sqlite3`, that is the subject. */
    enum binary_origin subject = ORIGIN_SYSTEM;
    vector_for_each(traced, &computation->binaries)
        subject = MAX(subject, traced->has_map && traced->origin ? ORIGIN_OWN : traced->origin);
    vector_for_each(traced, &computation->binaries) {
        bool lacks_lines = traced->origin == subject && !traced->has_map && !traced->is_excluded;
        bool is_shown = all_modules || (lacks_lines && !computation->choice.has_includes);
        if (!is_shown && !(lacks_lines && subject == ORIGIN_OWN))
            continue;
        struct binary *binary;
        struct error *error = traced_binary_open(traced, &binary);
        if (error)
            coverage_add_problem(coverage, "%s; its code is not counted", error->message);
        else if (lacks_lines && subject == ORIGIN_OWN && coverage->files.count)
            coverage_add_problem(coverage,
                                 "%s has no debug information, so its lines are not counted: build "
                                 "it with -g, or leave it out with --exclude",
                                 traced->path);
        if (!error && is_shown)
            binary_cover_code(binary, &traced->mapped.heat,
                              vector_push(&coverage->modules,
                                          (struct covered_module){string_copy(traced->path)}));
        error_destroy(error);
    }
    vector_sort(&coverage->modules, compare_modules);
}

struct error *coverage_compute(const struct subject *const *subjects, size_t count,
                               bool all_modules, struct coverage *coverage)
{
    *coverage = (struct coverage){0};
    AUTO(computation_deinit) struct computation computation = {subjects, count, coverage};
    for (size_t i = 0; i < count; i++) {
        if (subjects[i]->recording->info.mode != MODE_TRACE)
            return error_remedy(
                error_create("%s holds samples, and coverage needs a trace", subjects[i]->name),
                "record one: footfall record --trace --counts -- COMMAND");
        if (!subjects[i]->recording->finished)
            coverage_add_problem(coverage, "%s is unfinished, so it may lack whole binaries",
                                 subjects[i]->name);
        AUTO(heat_deinit) struct heat heat = {0};
        TRY(heat_collect(subjects[i], &heat));
        traced_binaries_add(&computation.binaries, subjects[i], &heat);
    }
    TRY(count_lines(&computation));
    check_binaries(&computation, all_modules);
    return NULL;
}

struct error *coverage_compute_lines(const struct subject *subject, const struct heat *heat,
                                     struct coverage *coverage)
{
    *coverage = (struct coverage){0};
    AUTO(computation_deinit) struct computation computation = {&subject, 1, coverage};
    traced_binaries_add(&computation.binaries, subject, heat);
    return count_lines(&computation);
}
