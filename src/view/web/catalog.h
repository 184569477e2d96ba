/*
 * The functions, modules, source files and causes of waiting that a page mentions, numbered from 1
 * in the order of their first use. Nothing that the user's filters left out gets into the page. A
 * recording and its baseline share one catalog, so the same function has one number in both.
 */
#pragma once

#include "analysis/source/annotation.h"
#include "base/json.h"

/* Distinct strings, which it borrows. Number 0 is "". */
struct string_set {
    string_vector strings;
    struct hash_index index;
};

struct catalog_function {
    const char *name, *full_name;
    uint32_t module, file, line;
    bool marker;
};

struct catalog {
    struct string_set modules, files, causes;
    struct map kernel_modules;
    struct map sources; /* the number of a file -> its struct source_text */
    VECTOR(struct catalog_function) functions;
};

/* One recording's way into a catalog. */
struct cataloguer {
    struct catalog *catalog;
    struct recording *recording;
    struct annotator *annotator; /* NULL for a baseline, whose sources are not shown */
    struct map functions;        /* canonical function_id -> its number */
    struct map files;            /* the string_id of a path -> its number */
    struct cataloguer *newer;    /* of a baseline: that of the recording that it is compared with */
    u32_vector matches;          /* of a baseline: from function_match() */
};

void catalog_init(struct catalog *catalog);
void catalog_deinit(struct catalog *catalog);
void cataloguer_deinit(struct cataloguer *cataloguer);

uint32_t string_set_add(struct string_set *set, const char *string);
uint32_t cataloguer_function(struct cataloguer *cataloguer, function_id function);
/* The file that a function, or a frame of it, names. */
uint32_t cataloguer_file(struct cataloguer *cataloguer, function_id function, string_id path);

uint32_t catalog_source(struct catalog *catalog, const struct source_text *source); /* or NULL */

/* The keys `modules`, `functions` and `causes` of the report. */
void catalog_put(struct json_writer *json, const struct catalog *catalog);
