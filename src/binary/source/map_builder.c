#include "binary/source/map_builder.h"

#include "arch/disassembly.h"
#include "base/map.h"
#include "base/sorted.h"
#include "base/text.h"
#include "binary/source/origin.h"
#include "binary/source/source.h"
#include "binary/source/source_file.h"
#include "binary/symbols/go_table.h"
#include "binary/symbols/symbols.h"
#include <string.h>

#define NOT_WANTED UINT64_MAX

struct builder {
    struct binary *binary;
    bool own;
    foreign_file_test *wants;
    void *context;
    char *go_root;
    struct code_map *map;
    struct map files, paths; /* a struct source_file, or its path -> its reference or NOT_WANTED */
    struct map functions;    /* a struct source_function -> its reference */
    struct map hashes;       /* a name -> code_map_name_hash() */
    struct map entries;      /* the entry of an outermost copy -> its reference */
    struct map seen;         /* functions and dropped lines, which several units can claim */
};

/* A row of a unit, and the copy that it belongs to. */
struct owned_row {
    uint64_t outermost, address; /* to sort by; the first is 0 if it is in no function */
    const struct source_line *line;
    const struct source_instance *owner;
};

typedef VECTOR(struct owned_row) owned_row_vector;

enum isa binary_isa_at(struct binary *binary, uint64_t address)
{
    const struct binary_info *info = binary_info(binary);
    if (info->isa != ISA_ARM)
        return info->isa;
    const struct symbol *symbol = binary_function_at(binary, address);
    return (symbol ? symbol->thumb : info->entry & 1) ? ISA_THUMB : ISA_ARM;
}

static uint64_t add_file(struct builder *builder, const char *path, const uint8_t *md5)
{
    bool own = builder->own && origin_is_own_source(path, builder->go_root);
    if (!own && !(builder->wants && builder->wants(builder->context, path)))
        return NOT_WANTED;
    struct code_map *map = builder->map;
    struct map_file file = {packed_add_name(&map->names, path), .own = own, .has_digest = !!md5};
    AUTO_FREE char *real = *path == '/' ? realpath(path, NULL) : NULL;
    file.real_path =
        real && strcmp(real, path) != 0 ? packed_add_name(&map->names, real) : file.path;
    if (md5)
        memcpy(file.digest, md5, sizeof(file.digest));
    vector_push(&map->files, file);
    return map->files.count;
}

static uint32_t file_of(struct builder *builder, const struct source_file *file)
{
    if (!file || !file->path)
        return 0;
    struct map_entry *known = map_at(&builder->files, (uintptr_t)file);
    if (!known->value) {
        AUTO_FREE char *path = source_path_normalise(file->path);
        struct map_entry *same = map_at(&builder->paths, hash_bytes(path, strlen(path)));
        known->value = same->value = same->value ?: add_file(builder, path, file->md5);
    }
    return known->value == NOT_WANTED ? 0 : (uint32_t)known->value;
}

static uint32_t hash_of(struct builder *builder, const char *name)
{
    struct map_entry *known = map_at(&builder->hashes, (uintptr_t)name);
    return (uint32_t)(known->value = known->value ?: code_map_name_hash(name, builder->go_root));
}

/* g++ gives a local function no linkage name, and a lambda no line. `first` is the first row of the
 * copy, or NULL. */
static uint32_t function_of(struct builder *builder, const struct source_instance *instance,
                            const struct source_line *first)
{
    const struct source_function *function = instance->function;
    struct map_entry *known = map_at(&builder->functions, (uintptr_t)function);
    bool declared = function->file && function->line;
    if (known->value || !*function->name || (!declared && !first))
        return (uint32_t)known->value;
    uint32_t file = file_of(builder, declared ? function->file : first->file);
    if (!file)
        return 0;
    const struct symbol *symbol =
        declared || instance->caller ? NULL : binary_function_at(builder->binary, instance->entry);
    struct code_map *map = builder->map;
    vector_push(
        &map->functions,
        (struct map_function){packed_add_name(&map->names, symbol ? symbol->name : function->name),
                              file, declared ? function->line : first->line, declared});
    return (uint32_t)(known->value = map->functions.count);
}

/* How likely a row belongs to a function that surrounds its address. Code is the innermost one's. A
 * mark may stand at the edge of another's code, and goes to the nearest function above its line. */
static uint64_t claim_on(const struct source_instance *instance, const struct source_line *row)
{
    const struct source_function *function = instance->function;
    if (!row->line || !function->line)
        return row->range.end > row->range.start ? UINT64_MAX : !instance->caller;
    bool above = function->file && row->file && function->line <= row->line &&
                 strcmp(function->file->path, row->file->path) == 0;
    return above ? 2 + (uint64_t)function->line : !instance->caller;
}

static void claim_rows(const struct source_instance *instance, uint32_t outermost,
                       struct address_range range, bool marks_only, owned_row_vector *rows)
{
    for (size_t i = range.start ? COUNT_AT_OR_BELOW(rows, address, range.start - 1) : 0;
         i < rows->count && rows->items[i].address < range.end; i++) {
        struct owned_row *row = &rows->items[i];
        uint64_t claim = claim_on(instance, row->line);
        if (marks_only ? row->outermost == outermost && row->line->range.end == row->address &&
                             claim > claim_on(row->owner, row->line)
                       : !row->owner || claim >= claim_on(row->owner, row->line) ||
                             (instance->caller && claim_on(row->owner, row->line) == UINT64_MAX))
            *row = (struct owned_row){outermost, row->address, row->line, instance};
    }
}

static void find_owners(const struct source_unit *unit, owned_row_vector *rows)
{
    vector_for_each(line, &unit->lines)
        vector_push(rows, (struct owned_row){0, line->range.start, line});
    SORT_BY_ADDRESS(rows, address);
    for (int marks_only = 0; marks_only <= 1; marks_only++) {
        uint32_t outermost = 0;
        vector_for_each(instance, &unit->instances) {
            outermost = instance->caller ? outermost : instance->copy;
            struct address_range edges[] = {{instance->entry, instance->entry + 1},
                                            {instance->range.end, instance->range.end + 1}};
            if (!marks_only)
                claim_rows(instance, outermost, instance->range, false, rows);
            for (size_t i = 0; marks_only && outermost && i < COUNT_OF(edges); i++)
                claim_rows(instance, outermost, edges[i], true, rows);
        }
    }
    SORT_BY_ADDRESS(rows, outermost);
}

static void describe_transfer(struct builder *builder, const struct instruction *instruction,
                              uint64_t entry, struct map_transfer *transfer)
{
    bool is_call = instruction->kind == INSTRUCTION_CALL;
    if (!is_call && instruction->kind != INSTRUCTION_JUMP) {
        transfer->kind = MAP_TRANSFER_RETURN;
    } else if (instruction->indirect) {
        transfer->kind = is_call ? MAP_TRANSFER_INDIRECT_CALL : MAP_TRANSFER_INDIRECT_JUMP;
    } else {
        const struct symbol *callee = binary_function_at(builder->binary, instruction->target);
        bool leaves = callee && callee->address == instruction->target &&
                      callee->address != entry && !strstr(callee->name, ".cold");
        transfer->kind = is_call  ? MAP_TRANSFER_CALL
                         : leaves ? MAP_TRANSFER_TAIL_CALL
                                  : MAP_TRANSFER_JUMP;
        if (is_call || leaves)
            transfer->target = callee ? hash_of(builder, callee->name) : 0;
    }
}

static void add_transfers(struct builder *builder, struct address_range range, uint64_t entry)
{
    struct code_run run = {.isa = binary_isa_at(builder->binary, range.start),
                           .address = range.start};
    run.bytes = binary_bytes_at(builder->binary, run.address, &run.size);
    run.size = run.bytes ? MIN(run.size, range.end - range.start) : 0;
    unsigned guarded = 0;
    for (size_t offset = 0; offset < run.size;) {
        struct instruction instruction = code_run_decode(&run, offset);
        struct map_transfer transfer = {run.address + offset, instruction.target,
                                        instruction.length, MAP_TRANSFER_CONDITIONAL};
        offset += instruction.length;
        bool conditional = instruction.conditional || guarded;
        guarded = guarded ? guarded - 1 : instruction.guards;
        if (instruction.kind == INSTRUCTION_PLAIN || instruction.kind == INSTRUCTION_SYSTEM_CALL ||
            (instruction.kind == INSTRUCTION_TRAP && !instruction.undefined))
            continue;
        if (!conditional)
            describe_transfer(builder, &instruction, entry, &transfer);
        vector_push(&builder->map->transfers, transfer);
    }
}

/* False for a function that an earlier unit had too, as with one from a header. */
static bool is_new(struct builder *builder, const struct owned_row *first)
{
    const struct source_line *line = first->line;
    uint64_t place = map_key(file_of(builder, line->file), line->line);
    return !map_at(&builder->seen, hash_pair(first->address, place))->value++;
}

static void note_sharing(struct builder *builder, uint32_t reference)
{
    struct map_copy *copies = builder->map->copies.items;
    struct map_entry *earlier = map_at(&builder->entries, copies[reference - 1].entry);
    if (earlier->value) {
        copies[earlier->value - 1].flags |= COPY_SHARED;
        copies[reference - 1].flags |= COPY_SHARED;
    }
    earlier->value = reference;
}

/* Adds the copies of the outermost one that `rows` belong to. */
static void add_copies(struct builder *builder, const struct source_unit *unit,
                       const struct owned_row *rows, size_t count)
{
    struct code_map *map = builder->map;
    uint32_t outermost = (uint32_t)rows->outermost, first = (uint32_t)map->copies.count + 1;
    if (!outermost) { /* as in assembly */
        vector_push(&map->copies, (struct map_copy){rows->address,
                                                    .flags = unit->optimised ? COPY_OPTIMISED : 0});
        return;
    }
    AUTO(map_deinit) struct map first_lines = {0}; /* by copy */
    for (size_t i = count; i--;)
        if (rows[i].line->line)
            map_at(&first_lines, rows[i].owner->copy)->pointer = (void *)rows[i].line;
    for (size_t i = COUNT_AT_OR_BELOW(&unit->instances, copy, outermost - 1);
         i < unit->instances.count; i++) {
        const struct source_instance *instance = &unit->instances.items[i];
        if (instance->copy != outermost && !instance->caller)
            break;
        if (instance->copy - outermost + first <= map->copies.count)
            continue;
        vector_push(&map->copies,
                    (struct map_copy){
                        instance->entry,
                        function_of(builder, instance, map_pointer(&first_lines, instance->copy)),
                        hash_of(builder, instance->function->name),
                        instance->caller ? MAX(instance->caller, outermost) - outermost + first : 0,
                        file_of(builder, instance->call_file), instance->call_line,
                        unit->optimised ? COPY_OPTIMISED : 0});
    }
    note_sharing(builder, first);
}

static void add_routine(struct builder *builder, const struct source_unit *unit,
                        const struct owned_row *rows, size_t count)
{
    bool is_wanted = false;
    for (size_t i = 0; i < count && !is_wanted; i++)
        is_wanted = rows[i].line->line && file_of(builder, rows[i].line->file);
    if (!is_wanted || !is_new(builder, rows))
        return;
    struct code_map *map = builder->map;
    uint32_t first = (uint32_t)map->copies.count + 1;
    add_copies(builder, unit, rows, count);
    for (const struct owned_row *row = rows; row < rows + count; row++) {
        const struct source_line *line = row->line;
        uint32_t copy = first + (row->owner ? row->owner->copy - (uint32_t)row->outermost : 0);
        vector_push(&map->rows,
                    (struct map_row){line->range.start, line->range.end, copy,
                                     file_of(builder, line->file), line->line, line->is_statement});
        add_transfers(builder, line->range, map->copies.items[first - 1].entry);
    }
}

static void add_unit(struct builder *builder, const struct source_unit *unit)
{
    AUTO(vector_deinit) owned_row_vector rows = {0};
    find_owners(unit, &rows);
    for (size_t first = 0, end = 0; first < rows.count; first = end) {
        while (end < rows.count && rows.items[end].outermost == rows.items[first].outermost)
            end++;
        add_routine(builder, unit, &rows.items[first], end - first);
    }
    vector_for_each(line, &unit->dropped_lines) {
        struct map_dropped_line dropped = {file_of(builder, line->file), line->line};
        if (dropped.file && dropped.line &&
            !map_at(&builder->seen, map_key(dropped.file, dropped.line))->value++)
            vector_push(&builder->map->dropped_lines, dropped);
    }
}

static void add_dwarf(struct builder *builder)
{
    for (size_t number = 0; number < binary_unit_count(builder->binary); number++) {
        size_t count = 0;
        const struct source_file *files = binary_unit_files(builder->binary, number, &count);
        bool is_wanted = false;
        for (size_t i = 0; i < count; i++)
            is_wanted |= file_of(builder, &files[i]) != 0;
        if (!is_wanted)
            continue;
        AUTO(source_unit_deinit) struct source_unit unit;
        binary_read_unit(builder->binary, number, &unit);
        add_unit(builder, &unit);
    }
}

static void add_go_table(struct builder *builder)
{
    struct symbol symbol;
    struct source_place place;
    for (size_t i = 0; go_table_function(go_table_of(builder->binary), i, &symbol); i++) {
        if (!binary_source_at(builder->binary, symbol.address, &place) ||
            !file_of(builder, place.frames[place.depth - 1].file))
            continue;
        AUTO(source_unit_deinit) struct source_unit unit;
        binary_read_go_function(
            builder->binary, (struct address_range){symbol.address, symbol.address + symbol.size},
            &unit);
        add_unit(builder, &unit);
    }
}

bool map_builder_can_read(struct binary *binary)
{
    return binary_unit_count(binary) || go_table_of(binary);
}

void map_builder_read(struct binary *binary, bool own, foreign_file_test *wants, void *context,
                      struct code_map *map)
{
    *map = (struct code_map){0};
    vector_push(&map->summary, (struct map_summary){binary_info(binary)->modified_date});
    struct builder builder = {binary, own, wants, context, origin_go_root(binary), map};
    if (binary_unit_count(binary))
        add_dwarf(&builder);
    else if (go_table_of(binary))
        add_go_table(&builder);
    SORT_BY_ADDRESS(&map->transfers, address);
    free(builder.go_root);
    map_deinit(&builder.files);
    map_deinit(&builder.paths);
    map_deinit(&builder.functions);
    map_deinit(&builder.hashes);
    map_deinit(&builder.entries);
    map_deinit(&builder.seen);
}
