#include "binary/outline/outline.h"

#include "base/sorted.h"

static const struct packed_table tables[] = {
    PACKED_TABLE(struct outline, summary),    PACKED_TABLE(struct outline, functions),
    PACKED_TABLE(struct outline, guards),     PACKED_TABLE(struct outline, lines),
    PACKED_TABLE(struct outline, conditions), PACKED_TABLE(struct outline, calls),
    PACKED_TABLE(struct outline, companions),
};

void outline_deinit(struct outline *outline)
{
    buffer_deinit(&outline->names);
    packed_tables_deinit(outline, tables, COUNT_OF(tables));
}

void outline_pack(const struct outline *outline, struct buffer *bytes)
{
    packed_write(&outline->names, outline, tables, COUNT_OF(tables), bytes);
}

bool outline_unpack(const void *bytes, size_t size, struct outline *outline)
{
    *outline = (struct outline){0};
    bool sound = packed_read(bytes, size, &outline->names, outline, tables, COUNT_OF(tables)) &&
                 outline->summary.count == 1;
    vector_for_each(function, &outline->functions)
        sound &= function->name < outline->names.size;
    vector_for_each(companion, &outline->companions)
        sound &= companion->path < outline->names.size;
    vector_for_each(guard, &outline->guards)
        sound &= guard->parent <= (size_t)(guard - outline->guards.items);
    vector_for_each(line, &outline->lines)
        sound &= line->guard <= outline->guards.count;
    return sound;
}

/* FNV-1a: it is stored, so it must not change with the hash tables' own function. */
uint32_t outline_hash(const char *text, size_t length)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (uint8_t)text[i]) * 16777619U;
    return hash;
}

const struct outline_line *outline_line_at(const struct outline *outline, uint32_t line)
{
    size_t count = COUNT_AT_OR_BELOW(&outline->lines, line, line);
    return count && outline->lines.items[count - 1].line == line ? &outline->lines.items[count - 1]
                                                                 : NULL;
}

const struct outline_function *outline_function_at(const struct outline *outline, uint32_t line)
{
    for (size_t i = COUNT_AT_OR_BELOW(&outline->functions, first_line, line); i--;)
        if (line <= outline->functions.items[i].last_line)
            return &outline->functions.items[i];
    return NULL;
}
