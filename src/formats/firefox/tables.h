/*
 * The stacks of a Firefox profile. Its versions move things about, so each is looked for wherever
 * some version has it: up to 59 a thread has its own tables, and from 60 all share them. A table of
 * the processed format has a list for each column; one of the Gecko format has a schema and rows.
 */
#pragma once

#include "formats/firefox/libraries.h"

/* Older files have return addresses as they were, so a caller is not the same stack as a leaf. */
struct firefox_stack {
    struct import_stack as_leaf, as_caller;
};

struct firefox_tables {
    struct firefox_libraries libraries;
    const json_t *library_list, *shared, *thread;
    bool has_return_addresses;
    u32_vector frames; /* location_id by the file's index */
    VECTOR(struct firefox_stack) stacks;
};

void firefox_tables_deinit(struct firefox_tables *tables);

/* Of the thread, or shared. */
const json_t *firefox_table(const struct firefox_tables *tables, const char *name);

/* How many rows a table has, going by one of its columns. */
size_t firefox_row_count(const json_t *table, const char *column);

/* NULL if there is none. */
const json_t *firefox_cell(const json_t *table, const char *column, size_t row);

/* Fills `stacks`. */
MUST_CHECK struct error *firefox_tables_read(struct firefox_tables *tables);
