#include "binary/source/code_map.h"

#include "binary/outline/outline.h"
#include "binary/symbols/demangle.h"
#include <string.h>

static const struct packed_table tables[] = {
    PACKED_TABLE(struct code_map, summary),       PACKED_TABLE(struct code_map, files),
    PACKED_TABLE(struct code_map, functions),     PACKED_TABLE(struct code_map, copies),
    PACKED_TABLE(struct code_map, rows),          PACKED_TABLE(struct code_map, transfers),
    PACKED_TABLE(struct code_map, dropped_lines),
};

void code_map_deinit(struct code_map *map)
{
    buffer_deinit(&map->names);
    packed_tables_deinit(map, tables, COUNT_OF(tables));
}

void code_map_pack(const struct code_map *map, struct buffer *bytes)
{
    packed_write(&map->names, map, tables, COUNT_OF(tables), bytes);
}

/* Also that each copy's caller, and each row's copy, is of the outermost copy at hand. */
static bool copies_are_sound(const struct code_map *map)
{
    size_t outermost = 0, next_row = 0;
    for (size_t number = 1; number <= map->copies.count; number++) {
        const struct map_copy *copy = &map->copies.items[number - 1];
        if (copy->function > map->functions.count || copy->call_file > map->files.count ||
            (copy->caller && (copy->caller < outermost || copy->caller >= number)))
            return false;
        outermost = copy->caller ? outermost : number;
        if (number < map->copies.count && copy[1].caller)
            continue;
        for (uint64_t address = 0; next_row < map->rows.count; next_row++) {
            const struct map_row *row = &map->rows.items[next_row];
            if (row->copy > number)
                break;
            if (row->copy < outermost || row->file > map->files.count || row->start < address ||
                row->end < row->start)
                return false;
            address = row->start;
        }
    }
    return next_row == map->rows.count;
}

bool code_map_unpack(const void *bytes, size_t size, struct code_map *map)
{
    *map = (struct code_map){0};
    bool sound = packed_read(bytes, size, &map->names, map, tables, COUNT_OF(tables)) &&
                 map->summary.count == 1 && copies_are_sound(map);
    vector_for_each(file, &map->files)
        sound &= file->path < map->names.size && file->real_path < map->names.size;
    vector_for_each(function, &map->functions)
        sound &= function->name < map->names.size && function->file - 1 < map->files.count;
    vector_for_each(dropped, &map->dropped_lines)
        sound &= dropped->file - 1 < map->files.count;
    return sound;
}

uint32_t code_map_name_hash(const char *symbol, bool is_go)
{
    AUTO_FREE char *name = demangle_without_parameters(symbol);
    const char *start = name, *end = NULL;
    size_t depth = 0;
    for (const char *next = name; *next; next++) {
        if (!depth && !end && strchr(is_go ? "[" : "<[.@", *next))
            end = next;
        depth += *next == '<' || *next == '[';
        depth -= depth && (*next == '>' || *next == ']');
        if (!depth && *next == (is_go ? '.' : ':') && next[1] != ':' && next[1] != '<') {
            start = next + 1;
            end = NULL;
        }
    }
    return outline_hash(start, end ? (size_t)(end - start) : strlen(start));
}
