/*
 * A line can be in a binary many times: in each copy of an inline function or a template, and in
 * several pieces within one copy. Pieces of one copy are the same passes through the line, so the
 * most that any ran is the copy's count; copies add up.
 *
 * Optimised code needs two witnesses. The mark where a statement begins can have no code of its own
 * and then shares an address with whatever follows; a line's instructions can be hoisted above the
 * test that guards it. So a line has run only as often as both say, unless the compiler left it
 * only one of the two.
 */
#include "analysis/coverage/binary_coverage.h"

#include "analysis/source/module_code.h"
#include "base/memory.h"
#include "binary/symbols/demangle.h"
#include "binary/symbols/symbols.h"
#include <string.h>

/* One line in one copy of a function. */
struct line_copy {
    const struct source_file *file;
    uint32_t line;
    uint64_t line_key;
    bool has_mark, has_code;
    uint64_t mark_runs, code_runs;
};

struct unit_walk {
    const struct covered_binary *covered;
    struct tally *tally;
    struct map seen;     /* rows and copies of functions, which several units can claim */
    struct map ordinals; /* line and function -> how many of its branches have been seen */

    source_line_vector rows; /* by address */
    source_instance_vector instances;
    VECTOR(const struct source_instance *) owners; /* by row; NULL if it is in no function */
    VECTOR(struct line_copy) copies;
    struct map copy_index;
    struct map marked; /* the lines that have a mark in any copy */
    struct map loops;  /* a function's entry -> how often its own code jumped back there */
};

static struct covered_file *file_of(struct unit_walk *walk, const struct source_file *file)
{
    return tally_file(walk->tally, file, walk->covered->binary, walk->covered->own);
}

static bool first_time(struct unit_walk *walk, uint64_t address, const struct covered_file *file,
                       uint64_t detail)
{
    uint64_t index = (uint64_t)(file - walk->tally->coverage->files.items);
    return map_at(&walk->seen, hash_pair(hash_pair(address, index), detail))->value++ == 0;
}

static struct heat_point point_at(const struct unit_walk *walk, uint64_t address)
{
    struct heat_range found = heat_between(&walk->covered->heat, 0, address, address + 1);
    return found.count ? *found.items : (struct heat_point){0};
}

static int compare_rows(const void *first, const void *second)
{
    const struct source_line *a = first, *b = second;
    return a->range.start != b->range.start ? COMPARE(a->range.start, b->range.start)
                                            : COMPARE(a->range.end, b->range.end);
}

static size_t first_row_from(const struct unit_walk *walk, uint64_t address)
{
    size_t low = 0;
    for (size_t high = walk->rows.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (walk->rows.items[middle].range.start < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* How likely a row belongs to a function that surrounds its address: the nearest above it wins. */
static uint64_t claim_on(const struct source_instance *instance, const struct source_line *row)
{
    const struct source_function *function = instance->function;
    bool above = function->file && row->file && function->line <= row->line &&
                 strcmp(function->file->path, row->file->path) == 0;
    return above ? 2 + (uint64_t)function->line : !instance->inlined;
}

static void find_owners(struct unit_walk *walk)
{
    walk->owners.count = 0;
    vector_resize(&walk->owners, walk->rows.count);
    vector_for_each(instance, &walk->instances) {
        for (size_t i = first_row_from(walk, instance->range.start);
             i < walk->rows.count && walk->rows.items[i].range.start < instance->range.end; i++) {
            const struct source_instance **owner = &walk->owners.items[i];
            const struct source_line *row = &walk->rows.items[i];
            if (!*owner || claim_on(instance, row) >= claim_on(*owner, row))
                *owner = instance;
        }
    }
}

static void add_to_copy(struct unit_walk *walk, const struct source_line *row, uint64_t line_key,
                        const struct source_instance *owner)
{
    struct map_entry *index =
        map_at(&walk->copy_index, hash_pair(line_key, owner ? owner->entry : 0));
    if (!index->value) {
        vector_push(&walk->copies, (struct line_copy){row->file, row->line, line_key});
        index->value = walk->copies.count;
    }
    struct line_copy *copy = &walk->copies.items[index->value - 1];
    struct heat_range points = heat_between(&walk->covered->heat, 0, row->range.start,
                                            MAX(row->range.end, row->range.start + 1));
    uint64_t runs = 0;
    for (size_t i = 0; i < points.count; i++)
        runs = MAX(runs, points.items[i].count);
    if (row->is_statement) {
        copy->has_mark = true;
        map_at(&walk->marked, line_key);
        copy->mark_runs = MAX(copy->mark_runs, runs);
    }
    if (row->range.end > row->range.start) {
        copy->has_code = true;
        copy->code_runs = MAX(copy->code_runs, runs);
    }
}

/* Branches are told apart by their order in a line of a function, which two binaries built from one
 * object agree on. The order is in the high bits, so that they sort by it. */
static uint64_t branch_identity(struct unit_walk *walk, uint64_t line_key,
                                const struct symbol *function)
{
    uint64_t name = function ? hash_bytes(function->name, strlen(function->name)) : 0;
    uint64_t ordinal = map_at(&walk->ordinals, hash_pair(line_key, name))->value++;
    return map_key((uint32_t)ordinal, (uint32_t)name);
}

static void add_branches(struct unit_walk *walk, const struct source_line *row, uint64_t line_key)
{
    struct binary *binary = walk->covered->binary;
    struct code_run run = {.isa = module_code_isa(binary, row->range.start),
                           .address = row->range.start};
    run.bytes = binary_bytes_at(binary, run.address, &run.size);
    run.size = run.bytes ? MIN(run.size, row->range.end - row->range.start) : 0;
    unsigned guarded = 0;
    for (size_t offset = 0; offset < run.size;) {
        uint64_t address = run.address + offset;
        struct instruction instruction = code_run_decode(&run, offset);
        offset += instruction.length;
        bool conditional = instruction.conditional || guarded;
        guarded = guarded ? guarded - 1 : instruction.guards;
        if (!trace_kind_branches(instruction.kind) ||
            (!conditional && instruction.kind != INSTRUCTION_JUMP))
            continue;
        struct heat_point point = point_at(walk, address);
        const struct symbol *function = binary_function_at(binary, address);
        if (function && instruction.kind == INSTRUCTION_JUMP &&
            instruction.target == function->address)
            map_at(&walk->loops, function->address)->value += point.taken;
        if (conditional)
            vector_push(&file_of(walk, row->file)->branches,
                        (struct covered_branch){row->line,
                                                branch_identity(walk, line_key, function),
                                                point.taken, point.count - point.taken});
    }
}

static void add_lines(struct unit_walk *walk)
{
    walk->copies.count = 0;
    map_clear(&walk->copy_index);
    for (size_t i = 0; i < walk->rows.count; i++) {
        const struct source_line *row = &walk->rows.items[i];
        const struct covered_file *file = row->line ? file_of(walk, row->file) : NULL;
        uint64_t shape = hash_pair(row->range.end, map_key(row->line, row->is_statement));
        if (!file || !first_time(walk, row->range.start, file, shape))
            continue;
        uint64_t line_key =
            map_key((uint32_t)(file - walk->tally->coverage->files.items), row->line);
        add_to_copy(walk, row, hash_number(line_key), walk->owners.items[i]);
        add_branches(walk, row, hash_number(line_key));
    }
    vector_for_each(copy, &walk->copies) {
        uint64_t runs = MIN(copy->has_mark ? copy->mark_runs : UINT64_MAX,
                            copy->has_code ? copy->code_runs : UINT64_MAX);
        if (copy->has_mark || (copy->has_code && !map_find(&walk->marked, copy->line_key)))
            vector_push(&file_of(walk, copy->file)->lines, (struct covered_line){copy->line, runs});
    }
}

static void add_functions(struct unit_walk *walk)
{
    vector_for_each(instance, &walk->instances) {
        const struct source_function *function = instance->function;
        struct covered_file *file = *function->name ? file_of(walk, function->file) : NULL;
        if (!file || !first_time(walk, instance->entry, file,
                                 hash_bytes(function->name, strlen(function->name))))
            continue;
        uint64_t calls = point_at(walk, instance->entry).count;
        if (!instance->inlined)
            calls -= MIN(calls, map_value(&walk->loops, instance->entry));
        vector_push(&file->functions,
                    (struct covered_function){demangle(function->name), string_copy(function->name),
                                              function->line, calls});
    }
}

static bool unit_is_wanted(struct unit_walk *walk, size_t unit)
{
    size_t count = 0;
    const struct source_file *files = binary_unit_files(walk->covered->binary, unit, &count);
    for (size_t i = 0; i < count; i++)
        if (files[i].path && file_of(walk, &files[i]))
            return true;
    return false;
}

void binary_cover_sources(const struct covered_binary *covered, struct tally *tally)
{
    struct unit_walk walk = {.covered = covered, .tally = tally};
    for (size_t unit = 0; unit < binary_unit_count(covered->binary); unit++) {
        if (!unit_is_wanted(&walk, unit))
            continue;
        walk.rows.count = walk.instances.count = 0;
        binary_unit_lines(covered->binary, unit, &walk.rows);
        binary_unit_functions(covered->binary, unit, &walk.instances);
        vector_sort(&walk.rows, compare_rows);
        find_owners(&walk);
        add_lines(&walk);
        add_functions(&walk);
    }
    map_deinit(&walk.seen);
    map_deinit(&walk.ordinals);
    map_deinit(&walk.copy_index);
    map_deinit(&walk.marked);
    map_deinit(&walk.loops);
    vector_deinit(&walk.rows);
    vector_deinit(&walk.instances);
    vector_deinit(&walk.owners);
    vector_deinit(&walk.copies);
}
