#include "analysis/coverage/source_files.h"

#include "base/memory.h"
#include "base/text.h"
#include "binary/outline/companions.h"
#include "binary/outline/tokens.h"
#include "binary/source/source_file.h"
#include <errno.h>
#include <fts.h>
#include <string.h>

static void take_kept_outlines(struct source_files *files, const struct recording *recording)
{
    vector_for_each(kept, &recording->outlines) {
        const char *path = recording_string(recording, kept->path);
        const struct blob *bytes = &recording->strings.items[kept->outline];
        AUTO(outline_deinit) struct outline outline;
        if (!outline_unpack(bytes->bytes, bytes->size, &outline))
            continue;
        const struct outline *earlier = outline_set_find(&files->outlines, path);
        if (!earlier)
            outline_set_put(&files->outlines, path, &outline);
        else if (memcmp(earlier->summary.items->digest, outline.summary.items->digest,
                        SOURCE_DIGEST_SIZE) != 0)
            map_at(&files->mixed, (uintptr_t)earlier);
    }
}

void source_files_init(struct source_files *files, const struct subject *const *subjects,
                       size_t count, struct tally *tally)
{
    *files = (struct source_files){tally, source_cache_create(subjects[0])};
    for (size_t i = 0; i < count; i++)
        take_kept_outlines(files, subjects[i]->recording);
}

void source_files_deinit(struct source_files *files)
{
    source_cache_destroy(files->texts);
    outline_set_deinit(&files->outlines);
    map_deinit(&files->mixed);
    free(files->ctags_failure);
}

static char *locate(void *context, const char *path)
{
    struct source_files *files = context;
    const struct tally_file *file = tally_find_file(files->tally, path);
    struct source_evidence evidence =
        file ? file->covered.evidence : (struct source_evidence){.built_date = UINT64_MAX};
    const struct source_text *text = source_cache_get(files->texts, path, evidence);
    return text->line_count ? string_copy(text->path) : NULL;
}

/* Go's own tools do not count tests either. */
static bool is_own(const char *path, const struct outline *outline)
{
    return !text_ends_with(path, "_test.go") && !(outline && outline->summary.items->generated);
}

static void read_outlines(struct source_files *files, const string_vector *paths)
{
    struct error *error = outline_set_read(&files->outlines, paths, locate, files);
    if (error && !files->ctags_failure)
        files->ctags_failure = TAKE(error->message);
    error_destroy(error);
    vector_for_each(outlined, &files->outlines.files) {
        const char *path = (*outlined)->path;
        const struct outline *outline = &(*outlined)->outline;
        struct tally_file *file = tally_file(files->tally, path, path, outline);
        file->own = (file->in_program ? file->own : origin_is_own_source(path, NULL)) &&
                    is_own(path, outline);
        if (!file->covered.evidence.md5)
            file->covered.evidence.md5 =
                memory_copy(outline->summary.items->digest, SOURCE_DIGEST_SIZE);
    }
}

/* Hidden folders, and those that build tools fill. */
static bool is_skipped(const FTSENT *folder)
{
    AUTO_FREE char *tag = string_format("%s/CACHEDIR.TAG", folder->fts_path);
    return folder->fts_level && (*folder->fts_name == '.' || access(tag, F_OK) == 0 ||
                                 word_is_among(folder->fts_name, folder->fts_namelen,
                                               "CMakeFiles meson-private node_modules testdata"));
}

static bool is_source(const char *path)
{
    enum language language = language_of_path(path);
    return language != LANGUAGE_OTHER && origin_is_own_source(path, NULL) &&
           (language != LANGUAGE_GO || go_file_is_built(path));
}

struct error *source_files_add_folder(struct source_files *files, const char *folder)
{
    AUTO_FREE char *real = realpath(folder, NULL);
    FTS *walk = real ? fts_open((char *[]){real, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL) : NULL;
    if (!walk)
        return error_errno(errno, "cannot read %s", folder);
    struct error *error = NULL;
    AUTO(vector_deinit) string_vector paths = {0};
    for (FTSENT *entry; !error && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D && is_skipped(entry))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR)
            error = error_errno(entry->fts_errno, "cannot read %s", entry->fts_path);
        if (entry->fts_info == FTS_F && is_source(entry->fts_path))
            vector_push(&paths, string_copy(entry->fts_path));
    }
    fts_close(walk);
    read_outlines(files, &paths); /* first, since they tell which are those of another checkout */
    vector_for_each(path, &paths) {
        struct tally_file *file = tally_file(files->tally, *path, *path, NULL);
        file->own |= !file->in_program && is_own(*path, file->outline);
        file->is_listed = true;
        free((char *)*path);
    }
    return error || paths.count ? error
                                : error_create("%s holds no C, C++, Go or Rust sources", folder);
}

static void add_map_files(struct source_files *files, struct mapped_binary *binary)
{
    const struct code_map *map = &binary->map;
    binary->files.count = 0;
    vector_push(&binary->files, NULL);
    vector_for_each(row, &map->files) {
        const char *path = packed_name(&map->names, row->path);
        struct tally_file *file =
            tally_file(files->tally, path, packed_name(&map->names, row->real_path),
                       outline_set_find(&files->outlines, path));
        file->in_program = true;
        file->own = row->own && is_own(path, file->outline);
        struct source_evidence *evidence = &file->covered.evidence;
        evidence->built_date = MIN(evidence->built_date, map->summary.items->built_date);
        if (row->has_digest && !evidence->md5)
            evidence->md5 = memory_copy(row->digest, sizeof(row->digest));
        vector_push(&binary->files, file);
    }
}

void source_files_add_binaries(struct source_files *files, traced_binary_vector *binaries)
{
    vector_for_each(traced, binaries)
        if (traced->has_map)
            add_map_files(files, &traced->mapped);
}

void source_files_read_outlines(struct source_files *files)
{
    AUTO(vector_deinit) string_vector paths = {0};
    vector_for_each(file, &files->tally->files)
        if (!(*file)->outline)
            vector_push(&paths, string_copy((*file)->covered.path));
    read_outlines(files, &paths);
    vector_for_each(path, &paths)
        free((char *)*path);
}

/* Unoptimised C and C++ have all that is needed in their debug information. */
static bool needs_outline(const struct tally_file *file)
{
    enum language language = language_of_path(file->covered.path);
    return language == LANGUAGE_C ? file->optimised || (file->is_listed && !file->lines.count)
                                  : language != LANGUAGE_OTHER && file->own;
}

void source_files_check(struct source_files *files, struct coverage *coverage)
{
    const struct tally_file *first = NULL;
    size_t count = 0;
    vector_for_each(next, &files->tally->files) {
        const struct tally_file *file = *next;
        if (file->counted && map_find(&files->mixed, (uintptr_t)file->outline))
            coverage_add_problem(coverage,
                                 "%s changed between the traces, so its lines are mixed up",
                                 file->covered.path);
        if (file->counted && file->outline && file->outline->summary.items->too_deep &&
            needs_outline(file))
            coverage_add_problem(coverage,
                                 "%s nests its statements too deeply at line %u, so its counts may "
                                 "miss dropped code and be misled by optimisation",
                                 file->covered.path, file->outline->summary.items->too_deep);
        if (file->counted && !file->outline && needs_outline(file) && !count++)
            first = file;
    }
    if (!first)
        return;
    const char *cause =
        source_cache_get(files->texts, first->covered.path, first->covered.evidence)->problem;
    coverage_add_problem(coverage,
                         "%s, so the counts of %zu file%s may miss dropped code and be misled by "
                         "optimisation",
                         files->ctags_failure ?: cause ?: "a source is empty", count, text_plural(count));
}
