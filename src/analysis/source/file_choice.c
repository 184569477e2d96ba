#include "analysis/source/file_choice.h"

#include "base/memory.h"
#include "base/text.h"
#include "binary/source/source_file.h"
#include <fnmatch.h>
#include <string.h>

char *paths_common_folder(const string_vector *paths)
{
    char *folder = string_copy(paths->count ? paths->items[0] : "");
    vector_for_each(path, paths) {
        size_t kept = 0;
        for (size_t i = 0; folder[i] && folder[i] == (*path)[i]; i++)
            kept = folder[i] == '/' ? i + 1 : kept;
        folder[kept] = '\0';
    }
    return folder;
}

static char *anchor(const char *folder, const char *pattern)
{
    AUTO_FREE char *real = realpath(pattern, NULL);
    AUTO(buffer_deinit) struct buffer glob = {0};
    for (const char *next = real ? real : *pattern == '/' ? "" : folder; *next; next++)
        buffer_printf(&glob, "%s%c", strchr("*?[\\", *next) ? "\\" : "", *next);
    buffer_append_string(&glob, real ? "" : pattern);
    return source_path_normalise(buffer_string(&glob));
}

static bool matches_anchored(const struct file_pattern *pattern, const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    return strcmp(pattern->anchored, "/") == 0 ||
           fnmatch(pattern->anchored, real ? real : path, FNM_LEADING_DIR) == 0;
}

/* A folder stands for all that is in it. Outside the project, a bare name must be the file's. */
static bool matches_end(const struct file_choice *choice, const struct file_pattern *pattern,
                        const char *path)
{
    AUTO_FREE char *glob = source_path_normalise(pattern->given);
    if (strchr("*/", *glob))
        return *glob && fnmatch(glob, path, FNM_LEADING_DIR) == 0;
    const char *top = text_starts_with(path, choice->folder) && strcmp(choice->folder, "/") != 0
                          ? choice->folder
                          : choice->above;
    bool in_project = text_starts_with(path, top);
    AUTO_FREE char *inner = string_format("/%s", in_project ? path + strlen(top) : path);
    AUTO_FREE char *ending = string_format("*/%s", glob);
    return fnmatch(ending, inner, in_project || strchr(glob, '/') ? FNM_LEADING_DIR : 0) == 0;
}

static bool matches(const struct file_choice *choice, const struct file_pattern *pattern,
                    const char *path, bool own)
{
    if (!own && pattern->reach != REACH_ALL)
        return false;
    return matches_anchored(pattern, path) ||
           (pattern->reach != REACH_FOLDER && matches_end(choice, pattern, path));
}

static void add_pattern(struct file_choice *choice, const char *given, bool includes,
                        const string_vector *own_paths)
{
    struct file_pattern pattern = {given, anchor(choice->folder, given), includes};
    pattern.reach = !includes || strcmp(given, "*") == 0 ? REACH_ALL
                    : *given == '*'                      ? REACH_OWN
                                                         : REACH_FOLDER;
    for (;; pattern.reach++) {
        vector_for_each(path, own_paths)
            pattern.matched = pattern.matched || matches(choice, &pattern, *path, true);
        if (pattern.matched || pattern.reach == REACH_ALL)
            break;
    }
    vector_push(&choice->patterns, pattern);
}

void file_choice_init(struct file_choice *choice, const struct source_options *options,
                      const string_vector *own_paths)
{
    AUTO_FREE char *folder = getcwd(NULL, 0);
    *choice = (struct file_choice){
        .has_includes = options->include.count,
        .folder = string_format("%s/", folder && strcmp(folder, "/") != 0 ? folder : ""),
        .above = paths_common_folder(own_paths)};
    size_t length = strlen(choice->above);
    char *slash = length > 1 ? memrchr(choice->above, '/', length - 1) : NULL;
    choice->above[slash ? slash + 1 - choice->above : 0] = '\0';
    vector_for_each(given, &options->include)
        add_pattern(choice, *given, true, own_paths);
    vector_for_each(given, &options->exclude)
        add_pattern(choice, *given, false, own_paths);
}

void file_choice_deinit(struct file_choice *choice)
{
    vector_for_each(pattern, &choice->patterns)
        free(pattern->anchored);
    vector_deinit(&choice->patterns);
    free(choice->folder);
    free(choice->above);
}

static bool any_matches(struct file_choice *choice, bool includes, const char *path, bool own)
{
    bool any = false;
    vector_for_each(pattern, &choice->patterns)
        if (pattern->includes == includes && matches(choice, pattern, path, own))
            any = pattern->matched = true;
    return any;
}

bool file_choice_excludes(struct file_choice *choice, const char *path)
{
    return any_matches(choice, false, path, false);
}

bool file_choice_accepts(struct file_choice *choice, const char *path, bool own, bool by_default)
{
    bool included = choice->has_includes ? any_matches(choice, true, path, own) : by_default;
    return !file_choice_excludes(choice, path) && included;
}

bool file_choice_looks_further(const struct file_choice *choice)
{
    vector_for_each(pattern, &choice->patterns)
        if (!pattern->matched || (pattern->includes && pattern->reach == REACH_ALL))
            return true;
    return false;
}

struct error *file_choice_check(const struct file_choice *choice)
{
    vector_for_each(pattern, &choice->patterns)
        if (!pattern->matched)
            return error_remedy(error_create("--%s %s matches no source file",
                                             pattern->includes ? "include" : "exclude",
                                             pattern->given),
                                "`footfall coverage` lists the files of a trace; --source-map "
                                "says where they are now");
    return NULL;
}
