/*
 * The text of source files, given out only if it is source and, as far as can be told, the text
 * that the binary was built from.
 */
#pragma once

#include "analysis/subject.h"

struct source_text {
    const char *path;    /* after --source-map */
    const char *problem; /* why there are no lines, or a doubt about them; else NULL */
    bool missing;        /* that is the problem */
    size_t line_count;   /* 0 if it is missing or has changed */
    char *const *lines;  /* lines[0] is line 1; without line ends, and tabs are spaces */
};

/* What is known of the file that was compiled. Zeroes where nothing is. */
struct source_evidence {
    const uint8_t *md5;  /* 16 bytes */
    uint64_t built_date; /* of the binary, in nanoseconds since 1970 */
    uint32_t last_line;  /* it has at least this many lines */
};

struct source_cache;

struct source_cache *source_cache_create(const struct subject *subject);
void source_cache_destroy(struct source_cache *cache);

/* Never NULL; it lasts as long as the cache. `path` is as the debug information has it. */
const struct source_text *source_cache_get(struct source_cache *cache, const char *path,
                                           struct source_evidence evidence);

/* Where a file is now, by the last --source-map that applies. The caller frees it. */
char *source_path_now(const struct source_options *options, const char *path);
