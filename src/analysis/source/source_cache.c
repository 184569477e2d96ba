#include "analysis/source/source_cache.h"

#include "base/memory.h"
#include "base/text.h"
#include "binary/source/source_file.h"
#include <errno.h>
#include <string.h>

enum {
    TAB_WIDTH = 8
};

struct cached_source {
    struct source_text text;
    char *path, *problem;
    VECTOR(char *) lines;
};

struct source_cache {
    const struct subject *subject;
    struct map files;   /* hash of the normal path -> struct cached_source */
    struct map digests; /* likewise -> the digest that the recording holds */
};

static uint64_t path_key(const char *path)
{
    AUTO_FREE char *normal = source_path_normalise(path);
    return hash_bytes(normal, strlen(normal));
}

struct source_cache *source_cache_create(const struct subject *subject)
{
    struct source_cache *cache = MEMORY_NEW(struct source_cache);
    cache->subject = subject;
    const struct recording *recording = subject->recording;
    vector_for_each(source, &recording->sources) {
        const struct blob *digest = &recording->strings.items[source->digest];
        if (digest->size == SOURCE_DIGEST_SIZE)
            map_at(&cache->digests, path_key(recording_string(recording, source->path)))->pointer =
                digest->bytes;
    }
    return cache;
}

void source_cache_destroy(struct source_cache *cache)
{
    if (!cache)
        return;
    map_for_each(entry, &cache->files) {
        struct cached_source *source = entry->pointer;
        vector_for_each(line, &source->lines)
            free(*line);
        vector_deinit(&source->lines);
        free(source->path);
        free(source->problem);
        free(source);
    }
    map_deinit(&cache->files);
    map_deinit(&cache->digests);
    free(cache);
}

/* NULL if no map applies. */
static char *source_map_apply(const struct source_options *options, const char *path)
{
    AUTO_FREE char *normal = source_path_normalise(path);
    for (size_t i = options->maps.count; i--;) {
        const char *map = options->maps.items[i];
        AUTO_FREE char *given = memory_copy(map, strcspn(map, "="));
        AUTO_FREE char *old = source_path_normalise(given);
        size_t length = strlen(old);
        /* An empty OLD, as "." becomes, stands for every relative path. */
        bool at_boundary = length ? text_starts_with(normal, old) &&
                                        (strchr("/", normal[length]) || old[length - 1] == '/')
                                  : *normal != '/';
        if (!at_boundary)
            continue;
        const char *new = map + strlen(given) + 1;
        AUTO_FREE char *joined =
            string_format("%s%s%s", *new ? new : ".", normal[length] ? "/" : "", normal + length);
        return source_path_normalise(joined);
    }
    return NULL;
}

char *source_path_now(const struct source_options *options, const char *path)
{
    return source_map_apply(options, path) ?: source_path_normalise(path);
}

static void split_lines(struct cached_source *source, const char *text)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    text += text_starts_with(text, byte_order_mark) ? strlen(byte_order_mark) : 0;
    AUTO(buffer_deinit) struct buffer line = {0};
    while (*text) {
        line.size = 0;
        for (; *text && *text != '\n' && *text != '\r'; text++) {
            if (*text == '\t')
                buffer_printf(&line, "%*s", TAB_WIDTH - (int)(line.size % TAB_WIDTH), "");
            else
                buffer_append_byte(&line, (uint8_t)*text);
        }
        vector_push(&source->lines, string_copy(buffer_string(&line)));
        text += text_starts_with(text, "\r\n") ? 2 : *text != '\0';
    }
}

/* Fills in the lines and the problem. Only a file that the user pointed to is taken on trust. */
static void load(struct cached_source *source, struct source_evidence evidence, bool mapped)
{
    AUTO(source_contents_deinit) struct source_contents contents = {0};
    struct error *error = source_file_read(source->path, &contents);
    if (error) {
        source->problem = string_format("%s %s", source->path, error->message);
        source->text.missing = error->number == ENOENT;
        error_destroy(error);
        return;
    }
    split_lines(source, buffer_string(&contents.text));
    bool unproven = !evidence.md5 && contents.modified_date > evidence.built_date;
    const char *problem = NULL;
    if (evidence.md5 ? !source_has_digest(&contents.text, evidence.md5)
                     : source->lines.count < evidence.last_line)
        problem = "has changed since it was compiled";
    else if (unproven && !mapped)
        problem = "has changed since it was compiled, going by its date (--source-map /=/ shows it "
                  "anyway)";
    else
        source->text.line_count = source->lines.count;
    if (!problem && unproven)
        problem = "is newer than the binary, and cannot be checked against it";
    source->problem = problem ? string_format("%s %s", source->path, problem) : NULL;
}

const struct source_text *source_cache_get(struct source_cache *cache, const char *path,
                                           struct source_evidence evidence)
{
    uint64_t key = path_key(path);
    struct cached_source *source = map_pointer(&cache->files, key);
    if (source)
        return &source->text;
    source = map_at(&cache->files, key)->pointer = MEMORY_NEW(struct cached_source);
    source->path = source_map_apply(cache->subject->sources, path);
    bool mapped = source->path != NULL;
    if (!mapped)
        source->path = source_path_normalise(path);
    if (!evidence.md5)
        evidence.md5 = map_pointer(&cache->digests, key);
    load(source, evidence, mapped);
    source->text.path = source->path;
    source->text.problem = source->problem;
    source->text.lines = source->lines.items;
    return &source->text;
}
