#include "analysis/coverage/dropped_code.h"

#include "base/memory.h"
#include "base/sorted.h"

void dropped_code_add_lines(const struct mapped_binary *binary)
{
    vector_for_each(dropped, &binary->map.dropped_lines) {
        struct tally_file *file = binary->files.items[dropped->file];
        const struct outline_line *line =
            file->outline ? outline_line_at(file->outline, dropped->line) : NULL;
        if (!file->optimised || !file->outline || (line && (line->flags & LINE_HAS_CODE)))
            tally_line(file, dropped->line)->has_code = true;
    }
}

static bool has_code_between(const struct tally_file *file, uint32_t first, uint32_t last)
{
    const struct outline *outline = file->outline;
    for (size_t i = COUNT_AT_OR_BELOW(&outline->lines, line, first - 1);
         i < outline->lines.count && outline->lines.items[i].line <= last; i++) {
        const struct tally_line *line = tally_find_line(file, outline->lines.items[i].line);
        if (line && line->has_code)
            return true;
    }
    return false;
}

/* A condition holds if there is code under it anywhere. */
static void learn_conditions(const struct tally *tally, struct map *holding)
{
    vector_for_each(file, &tally->files) {
        if (!(*file)->outline)
            continue;
        vector_for_each(condition, &(*file)->outline->conditions)
            if (has_code_between(*file, condition->first_line, condition->last_line))
                map_at(holding, condition->text_hash);
    }
}

static bool is_compiled(const struct outline *outline, uint32_t line, const struct map *holding)
{
    vector_for_each(condition, &outline->conditions)
        if (line >= condition->first_line && line <= condition->last_line &&
            !map_find(holding, condition->text_hash))
            return false;
    return true;
}

static void add_companions(struct tally *tally, const struct outline_set *outlines,
                           const struct map *holding)
{
    for (bool grew = true; grew;) {
        grew = false;
        vector_for_each(outlined, &outlines->files) {
            const char *path = (*outlined)->path;
            const struct outline *outline = &(*outlined)->outline;
            if (!outline->companions.count || !tally_file(tally, path, path, outline)->in_program)
                continue;
            vector_for_each(companion, &outline->companions) {
                AUTO_FREE char *other = outline_companion_path(path, outline, companion);
                struct tally_file *file = tally_file(tally, other, other, NULL);
                if (!file->in_program && is_compiled(outline, companion->line, holding))
                    grew = file->in_program = true;
            }
        }
    }
}

static bool may_be_folded(const struct tally *tally, const struct outline_function *function)
{
    return map_find(&tally->folded, function->name_hash) &&
           !map_find(&tally->entered, function->name_hash);
}

/* What such a function calls may have been worked out with it. */
static void spread_folding(struct tally *tally)
{
    for (size_t known = 0; known != tally->folded.count;) {
        known = tally->folded.count;
        vector_for_each(file, &tally->files) {
            const struct outline *outline = (*file)->outline;
            for (size_t i = 0; outline && i < outline->calls.count; i++) {
                const struct outline_call *call = &outline->calls.items[i];
                const struct outline_function *caller = outline_function_at(outline, call->line);
                if (caller && may_be_folded(tally, caller))
                    map_at(&tally->folded, call->name_hash);
            }
        }
    }
}

static void add_function(struct tally_file *file, const struct outline_function *function,
                         bool folded, const struct map *holding)
{
    const struct outline *outline = file->outline;
    bool has_lines = has_code_between(file, function->first_line, function->last_line);
    for (size_t i = COUNT_AT_OR_BELOW(&outline->lines, line, function->first_line - 1);
         i < outline->lines.count && outline->lines.items[i].line <= function->last_line; i++) {
        const struct outline_line *outlined = &outline->lines.items[i];
        struct tally_line *line = tally_line(file, outlined->line);
        line->has_code |= !has_lines && (outlined->flags & LINE_STATEMENT) &&
                          (!holding || is_compiled(outline, outlined->line, holding));
        line->may_have_run |= folded;
    }
}

static void add_file(const struct tally *tally, struct tally_file *file, const struct map *holding)
{
    const struct outline *outline = file->outline;
    bool is_in_no_binary = file->is_listed && !has_code_between(file, 1, UINT32_MAX);
    AUTO(map_deinit) struct map compiled = {0}; /* functions that have a copy -> its calls */
    vector_for_each(function, &file->covered.functions)
        map_at(&compiled, (uintptr_t)outline_function_at(outline, function->line))->value |=
            function->calls;
    vector_for_each(function, &outline->functions) {
        /* Functions that share a line are judged together. */
        uintptr_t key = (uintptr_t)outline_function_at(outline, function->first_line);
        bool has_copy = map_find(&compiled, key);
        bool has_lines = has_code_between(file, function->first_line, function->last_line);
        if (map_value(&compiled, key) ||
            (!has_lines && !is_in_no_binary &&
             (function->on_demand || !is_compiled(outline, function->first_line, holding))))
            continue;
        bool folded = may_be_folded(tally, function);
        add_function(file, function, folded, is_in_no_binary ? NULL : holding);
        const char *name = packed_name(&outline->names, function->name);
        if (!has_copy && !folded)
            vector_push(&file->covered.functions,
                        (struct covered_function){string_copy(name), string_copy(name),
                                                  function->first_line, function->last_line});
    }
}

void dropped_code_add_functions(struct tally *tally, const struct outline_set *outlines)
{
    AUTO(map_deinit) struct map holding = {0};
    learn_conditions(tally, &holding);
    add_companions(tally, outlines, &holding);
    spread_folding(tally);
    vector_for_each(file, &tally->files)
        if ((*file)->outline && ((*file)->in_program || (*file)->is_listed))
            add_file(tally, *file, &holding);
}
