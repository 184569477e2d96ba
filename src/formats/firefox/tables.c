#include "formats/firefox/tables.h"

#include "base/memory.h"
#include "formats/lines.h"
#include <string.h>

void firefox_tables_deinit(struct firefox_tables *tables)
{
    firefox_libraries_deinit(&tables->libraries);
    vector_deinit(&tables->frames);
    vector_deinit(&tables->stacks);
}

const json_t *firefox_table(const struct firefox_tables *tables, const char *name)
{
    return json_object_get(tables->thread, name) ?: json_object_get(tables->shared, name);
}

size_t firefox_row_count(const json_t *table, const char *column)
{
    return json_array_size(
        json_object_get(table, json_object_get(table, "schema") ? "data" : column));
}

const json_t *firefox_cell(const json_t *table, const char *column, size_t row)
{
    const json_t *schema = json_object_get(table, "schema");
    if (!schema)
        return json_array_get(json_object_get(table, column), row);
    return json_array_get(json_array_get(json_object_get(table, "data"), row),
                          json_file_index(json_object_get(schema, column)));
}

/* From version 71 for frames and 75 for functions, an empty cell is 0, and has its flag clear. */
static const struct {
    const char *table, *column;
    unsigned flag;
} flagged_columns[] = {{"frameTable", "address", 2},
                       {"frameTable", "lib", 2},
                       {"frameTable", "line", 16},
                       {"funcTable", "resource", 4},
                       {"funcTable", "source", 8}};

/* SIZE_MAX for an empty cell. */
static size_t index_at(const struct firefox_tables *tables, const char *table, const char *column,
                       size_t row)
{
    const json_t *rows = firefox_table(tables, table), *flags = firefox_cell(rows, "flags", row);
    for (size_t i = 0; flags && i < COUNT_OF(flagged_columns); i++)
        if (!(json_file_index(flags) & flagged_columns[i].flag) &&
            strcmp(flagged_columns[i].table, table) == 0 &&
            strcmp(flagged_columns[i].column, column) == 0)
            return SIZE_MAX;
    return json_file_index(firefox_cell(rows, column, row));
}

static const char *text_at(const struct firefox_tables *tables, const char *table,
                           const char *column, size_t row)
{
    const json_t *strings =
        firefox_table(tables, "stringArray") ?: firefox_table(tables, "stringTable");
    return json_string_value(json_array_get(strings, index_at(tables, table, column, row)));
}

static uint32_t line_at(const struct firefox_tables *tables, size_t frame)
{
    size_t line = index_at(tables, "frameTable", "line", frame);
    return line <= UINT32_MAX ? (uint32_t)line : 0;
}

static const json_t *library_list(const struct firefox_tables *tables)
{
    return json_object_get(tables->thread, "libs") ?: tables->library_list;
}

/* A function that has no name yet is called after its address. */
static bool is_address(const char *name, uint64_t *address)
{
    return name && text_starts_with(name, "0x") &&
           (name += 2, lines_take_number(&name, 16, address)) && !*name;
}

static location_id read_processed_frame(struct firefox_tables *tables, size_t frame)
{
    size_t function = index_at(tables, "frameTable", "func", frame);
    size_t resource = index_at(tables, "funcTable", "resource", function);
    size_t own = index_at(tables, "frameTable", "lib", frame); /* from 70 */
    const json_t *library =
        json_array_get(library_list(tables),
                       own != SIZE_MAX ? own : index_at(tables, "resourceTable", "lib", resource));
    const char *name = text_at(tables, "funcTable", "name", function);
    size_t offset = index_at(tables, "frameTable", "address", frame);
    if (library && offset != SIZE_MAX && is_address(name, &(uint64_t){0}))
        return firefox_libraries_locate(&tables->libraries, library, offset);
    size_t source = index_at(tables, "funcTable", "source", function); /* from 58 */
    const char *file = text_at(tables, "sources", "filename", source)
                           ?: text_at(tables, "funcTable", "fileName", function);
    return import_named(tables->libraries.recording, firefox_library_path(library), name, file,
                        line_at(tables, frame));
}

/* Cuts ":12" off the end of a text. */
static bool cut_number(char *text, uint64_t *number)
{
    char *colon = strrchr(text, ':');
    const char *next = colon ? colon + 1 : "";
    if (!lines_take_number(&next, 10, number) || *next)
        return false;
    *colon = '\0';
    return true;
}

/* Its text is an address, "name (in library) + 12", "name (url:line:column)[source]" or a label. */
static location_id read_gecko_frame(struct firefox_tables *tables, size_t frame)
{
    struct recording *recording = tables->libraries.recording;
    const char *whole = text_at(tables, "frameTable", "location", frame) ?: "";
    uint64_t number = 0;
    if (is_address(whole, &number))
        return firefox_libraries_find(&tables->libraries, library_list(tables), number);
    AUTO_FREE char *name = string_copy(whole);
    char *library = strstr(name, " (in "), *end = library ? strchr(library, ')') : NULL;
    if (end) {
        *library = *end = '\0';
        return import_named(recording, library + strlen(" (in "), name, NULL,
                            line_at(tables, frame));
    }
    char *file = NULL;
    for (char *next = name; (next = strstr(next, " (")); next++)
        file = next;
    if (file && (end = strrchr(file, ')')) && (*end = '\0', cut_number(file, &number))) {
        cut_number(file, &number); /* then the first was the column */
        *file = '\0';
        return import_named(recording, NULL, *name ? name : "(anonymous)", file + strlen(" ("),
                            line_at(tables, frame) ?: (uint32_t)number);
    }
    return import_named(recording, NULL, whole, NULL, line_at(tables, frame));
}

/* From version 66 a stack gives the distance back to its caller, or 0 if it has none. */
static size_t caller_of(const json_t *table, size_t stack)
{
    const json_t *offset = firefox_cell(table, "prefixOffset", stack);
    if (!offset)
        return json_file_index(firefox_cell(table, "prefix", stack));
    size_t distance = json_file_index(offset);
    return distance ? stack - (distance <= stack ? distance : 0) : SIZE_MAX;
}

static struct firefox_stack push_frame(const struct firefox_tables *tables,
                                       struct import_stack caller, location_id id)
{
    struct recording *recording = tables->libraries.recording;
    struct location location = recording->locations.items[id];
    struct import_stack leaf = import_stack_push(recording, caller, id);
    if (!tables->has_return_addresses || location.kind != LOCATION_EXACT)
        return (struct firefox_stack){leaf, leaf};
    id = recording_intern_location(recording, location.module, location.address, LOCATION_RETURN);
    return (struct firefox_stack){leaf, import_stack_push(recording, caller, id)};
}

struct error *firefox_tables_read(struct firefox_tables *tables)
{
    const json_t *frames = firefox_table(tables, "frameTable");
    const json_t *stacks = firefox_table(tables, "stackTable");
    bool is_gecko = json_object_get(stacks, "schema");
    if (!is_gecko && !json_object_get(stacks, "prefix") && !json_object_get(stacks, "prefixOffset"))
        return error_create("it has no table of stacks in a form that footfall knows");
    tables->frames.count = tables->stacks.count = 0;
    for (size_t i = 0; i < firefox_row_count(frames, "func"); i++)
        vector_push(&tables->frames,
                    is_gecko ? read_gecko_frame(tables, i) : read_processed_frame(tables, i));
    for (size_t i = 0; i < firefox_row_count(stacks, "frame"); i++) {
        size_t frame = json_file_index(firefox_cell(stacks, "frame", i));
        size_t caller = caller_of(stacks, i);
        if (frame >= tables->frames.count || (caller != SIZE_MAX && caller >= i))
            return error_create("its stack %zu refers to a frame or a caller that is missing", i);
        vector_push(&tables->stacks, push_frame(tables,
                                                caller < i ? tables->stacks.items[caller].as_caller
                                                           : (struct import_stack){0},
                                                tables->frames.items[frame]));
    }
    return NULL;
}
