#include "binary/outline/tags.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/subprocess.h"
#include "base/text.h"
#include <string.h>

enum tag_column {
    COLUMN_LINE,
    COLUMN_SCOPE_KIND,
    COLUMN_PROPERTIES, /* C's, C++'s, and the parameters of a template */
    COLUMN_SCOPE,
    COLUMN_NAME,
    COLUMN_COUNT, /* the path follows */
};

static bool run_ctags(const char *program, const struct buffer *list, struct buffer *output)
{
    static const char format[] = "--_xformat=%n\t%{scopeKind}\t%{C.properties}"
                                 "%{C++.properties}%{C++.template}\t%{scope}\t%N\t%F";
    const char *arguments[] = {program,
                               "--options=NONE", /* a project's own .ctags.d has no say */
                               "--languages=C,C++,Go,Rust",
                               "--langmap=C++:+.ipp.tpp.tcc.ino",
                               "--kinds-C=f",
                               "--kinds-C++=f",
                               "--kinds-Go=f",
                               "--kinds-Rust=fP",
                               "--fields-C=+{properties}",
                               "--fields-C++=+{properties}{template}",
                               "--sort=no",
                               "-x",
                               format,
                               "-L",
                               "-",
                               NULL};
    return subprocess_filter(arguments, list->bytes, list->size, output);
}

static void add_tag(char *row, const struct map *files, tag_vector *tags)
{
    char *columns[COLUMN_COUNT];
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        columns[i] = strsep(&row, "\t");
    const struct map_entry *file = row ? map_find(files, hash_bytes(row, strlen(row))) : NULL;
    if (!file || text_starts_with(columns[COLUMN_NAME], "__anon")) /* a lambda */
        return;
    const char *properties = columns[COLUMN_PROPERTIES], *scope_kind = columns[COLUMN_SCOPE_KIND];
    vector_push(tags,
                (struct tag){file->value, (uint32_t)strtoul(columns[COLUMN_LINE], NULL, 10),
                             string_copy(columns[COLUMN_SCOPE]), string_copy(columns[COLUMN_NAME]),
                             strstr(properties, "inline") || strchr(properties, '<') ||
                                 strcmp(scope_kind, "function") == 0});
}

static int compare_tags(const void *first, const void *second)
{
    const struct tag *a = first, *b = second;
    return a->file != b->file ? COMPARE(a->file, b->file) : COMPARE(a->line, b->line);
}

void tags_parse(char *output, const string_vector *paths, tag_vector *tags)
{
    AUTO(map_deinit) struct map files = {0};
    for (size_t i = 0; i < paths->count; i++)
        map_at(&files, hash_bytes(paths->items[i], strlen(paths->items[i])))->value = i;
    for (char *row; (row = strsep(&output, "\n"));)
        add_tag(row, &files, tags);
    vector_sort(tags, compare_tags);
}

struct error *tags_find(const string_vector *paths, tag_vector *tags)
{
    AUTO(buffer_deinit) struct buffer list = {0}, output = {0};
    vector_for_each(path, paths)
        buffer_printf(&list, "%s\n", *path);
    /* Debian gives the plain name to whichever ctags the user prefers, such as Emacs's. */
    if (paths->count && !run_ctags("ctags-universal", &list, &output) &&
        !run_ctags("ctags", &list, &output))
        return error_create(
            "Universal Ctags cannot be run, or did not finish (install universal-ctags)");
    tags_parse(buffer_string(&output), paths, tags);
    return NULL;
}

void tags_deinit(tag_vector *tags)
{
    vector_for_each(tag, tags) {
        free(tag->scope);
        free(tag->name);
    }
    vector_deinit(tags);
}
