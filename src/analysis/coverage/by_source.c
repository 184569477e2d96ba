#include "analysis/coverage/by_source.h"

#include "analysis/coverage/line_counts.h"
#include "base/memory.h"
#include "base/sorted.h"
#include "binary/outline/tokens.h"
#include "binary/symbols/demangle.h"

/* What is kept while the copies of one routine are gone through, callers first. */
struct walk {
    struct tally *tally;
    const struct routine *routine;
    struct line_counts *counts; /* by copy, from the routine's first */
};

struct copy_walk {
    const struct map_copy *row;
    const struct map_function *function; /* or NULL */
    struct pieces pieces;
    struct tally_file *file; /* that has its lines, or NULL */
    enum line_verdict entered;
    struct guard_trials trials; /* unless `file` has no outline */
    struct line_counts *counts;
};

static const struct line_count *call_line_of(const struct walk *walk, const struct map_copy *copy)
{
    return line_counts_get(&walk->counts[copy->caller - walk->routine->first_copy],
                           walk->routine->binary->files.items[copy->call_file], copy->call_line);
}

static enum line_verdict was_entered(const struct walk *walk, const struct copy_walk *copy)
{
    bool ran = false, branched = false;
    for (size_t i = 0; i < copy->pieces.count; i++) {
        const struct piece *piece = &copy->pieces.items[i];
        const struct graph_block *block = piece_block(walk->routine, piece);
        ran |= block->count != 0;
        branched |= block->count && piece->ends_block && block->last;
    }
    if (ran && (routine_copy(walk->routine, walk->routine->first_copy)->flags & COPY_SHARED))
        return VERDICT_UNDECIDED;
    const struct line_count *call = copy->row->caller ? call_line_of(walk, copy->row) : NULL;
    if (!call || !(copy->row->flags & COPY_OPTIMISED))
        return ran ? VERDICT_RUN : VERDICT_NOT_RUN;
    bool may_skip = call->outlined && (call->outlined->flags & LINE_SKIPS);
    if (!ran)
        return call->verdict == VERDICT_RUN && !may_skip ? VERDICT_UNDECIDED : VERDICT_NOT_RUN;
    return may_skip && !branched ? MIN(call->verdict, VERDICT_UNDECIDED) : call->verdict;
}

static void add_lines(struct walk *walk, const struct copy_walk *copy)
{
    vector_for_each(line, &copy->counts->lines) {
        struct tally_line *sum = tally_line(line->file, line->line);
        bool optimised = copy->row->flags & COPY_OPTIMISED;
        line->file->optimised |= optimised;
        sum->has_code |= line->is_listed;
        sum->may_have_run |= line->verdict == VERDICT_UNDECIDED;
        /* A mark and its code can be filed under different copies, and are still one pass. */
        bool has_twin =
            !line->has_mark && map_find(&walk->routine->marked, line_key(line->file, line->line));
        if (line->is_listed)
            sum->count = has_twin ? MAX(sum->count, line->count) : sum->count + line->count;
    }
}

/* The line on which the outline has this copy's function or closure begin, or 0. */
static uint32_t body_of(const struct copy_walk *copy)
{
    uint32_t body = 0;
    bool is_closure = false;
    const struct outline_function *around =
        outline_function_at(copy->file->outline, copy->function->line);
    if (around && copy->function->declared)
        is_closure =
            around->name_hash != copy->row->name_hash && around->first_line != copy->function->line;
    vector_for_each(line, &copy->counts->lines)
        if (line->file == copy->file && line->outlined &&
            (!is_closure || line->outlined->body >= copy->function->line))
            body = body ? MIN(body, line->outlined->body) : line->outlined->body;
    return body;
}

static void note_folded_calls(struct walk *walk, const struct outline *outline, uint32_t line)
{
    for (size_t i = COUNT_AT_OR_BELOW(&outline->calls, line, line - 1);
         i < outline->calls.count && outline->calls.items[i].line == line; i++)
        if (!map_find(&walk->routine->callees, outline->calls.items[i].name_hash))
            map_at(&walk->tally->folded, outline->calls.items[i].name_hash);
}

/* A line can run without any code in this copy, and a call without a trace of its function. */
static void add_lines_without_code(struct walk *walk, const struct copy_walk *copy)
{
    const struct outline *outline = copy->file->outline;
    uint32_t body = copy->function ? body_of(copy) : 0;
    const struct outline_function *function = body ? outline_function_at(outline, body) : NULL;
    for (size_t i = function ? COUNT_AT_OR_BELOW(&outline->lines, line, body - 1) : SIZE_MAX;
         i < outline->lines.count && outline->lines.items[i].line <= function->last_line; i++) {
        const struct outline_line *line = &outline->lines.items[i];
        const struct line_count *counted = line_counts_get(copy->counts, copy->file, line->line);
        if (line->body != body || (counted ? counted->verdict == VERDICT_NOT_RUN
                                           : guard_trials_refute(&copy->trials, line->guard)))
            continue;
        tally_line(copy->file, line->line)->may_have_run |= !counted;
        /* A call through a pointer explains why no callee of that name is seen. */
        if (!map_find(&walk->routine->indirect, line_key(copy->file, line->line)))
            note_folded_calls(walk, outline, line->line);
    }
}

/* Go and Rust check bounds, overflows and the stack with branches that the source does not have. */
static bool is_in_source(const struct piece *piece)
{
    return !piece->file->outline || language_of_path(piece->file->covered.path) == LANGUAGE_C ||
           (piece->outlined && (piece->outlined->flags & LINE_DECIDES));
}

/* Copies agree on the order of a line's branches, which is in the high bits so that they sort by
 * it. An optimiser may turn a branch round, so there copies add up only if its sense is known; and
 * it may repeat a loop's test, so there all that decide are one. */
static void add_branches(const struct walk *walk, const struct copy_walk *copy)
{
    AUTO(map_deinit) struct map ordinals = {0};
    bool optimised = copy->row->flags & COPY_OPTIMISED;
    uint32_t place = (uint32_t)hash_pair(
        routine_copy(walk->routine, walk->routine->first_copy)->name_hash, copy->row->call_line);
    for (size_t i = 0; i < copy->pieces.count; i++) {
        const struct piece *piece = &copy->pieces.items[i];
        const struct graph_block *block = piece_block(walk->routine, piece);
        if (!piece->file || piece->kind != PIECE_CODE || !piece->ends_block ||
            !flow_block_ends_in(block, MAP_TRANSFER_CONDITIONAL) || !is_in_source(piece))
            continue;
        struct covered_branch branch = {piece->line, 0, block->passes[JUMPING],
                                        block->passes[FALLING_THROUGH],
                                        map_value(&copy->trials.senses, piece->block)};
        if (!optimised || !branch.sense)
            branch.identity =
                map_key((uint32_t)map_at(&ordinals, piece->line)->value++, optimised ? place : 0);
        vector_push(&piece->file->covered.branches, branch);
    }
}

static uint64_t calls_of(const struct walk *walk, const struct copy_walk *copy)
{
    const struct flow_graph *graph = &walk->routine->graph;
    uint32_t entry = flow_graph_find(graph, copy->row->entry);
    const struct graph_block *block = entry == NO_BLOCK ? NULL : &graph->blocks.items[entry];
    if (copy->entered != VERDICT_RUN)
        return 0;
    if (!copy->row->caller) /* its own code may jump back to its start */
        return block ? MAX(block->count - MIN(block->count, block->arrivals), 1) : 1;
    const struct line_count *call = call_line_of(walk, copy->row);
    uint64_t calls = block ? block->count : 0, passes = call ? call->count : 0;
    return calls && passes ? MIN(calls, passes) : MAX(calls + passes, 1);
}

static void add_function(const struct walk *walk, const struct copy_walk *copy)
{
    const char *name = packed_name(&walk->routine->binary->map.names, copy->function->name);
    struct covered_function function = {demangle(name), string_copy(name), copy->function->line,
                                        copy->function->line, calls_of(walk, copy)};
    vector_for_each(line, &copy->counts->lines)
        if (line->file == copy->file)
            function.last_line = MAX(function.last_line, line->line);
    const struct outline_function *around =
        copy->file->outline ? outline_function_at(copy->file->outline, function.line) : NULL;
    if (around && !copy->function->declared && around->name_hash == copy->row->name_hash)
        function.line = around->first_line;
    if (around && (around->first_line == function.line || around->last_line < function.last_line))
        function.last_line = around->last_line;
    vector_push(&copy->file->covered.functions, function);
    tally_line(copy->file, function.line)->may_have_run |= copy->entered == VERDICT_UNDECIDED;
    if (function.calls)
        map_at(&walk->tally->entered, copy->row->name_hash);
}

/* Rust's compiler files the `main` of a test program, and what `derive` writes, under one line that
 * is in no function. */
static bool is_generated(const struct copy_walk *copy)
{
    if (!copy->function || !copy->file->outline ||
        language_of_path(copy->file->covered.path) != LANGUAGE_RUST ||
        outline_function_at(copy->file->outline, copy->function->line))
        return false;
    for (const struct piece *piece = copy->pieces.items;
         piece < copy->pieces.items + copy->pieces.count; piece++)
        if (piece->file == copy->file && piece->line != copy->function->line)
            return false;
    return true;
}

static void add_copy(struct walk *walk, uint32_t reference)
{
    const struct routine *routine = walk->routine;
    struct copy_walk copy = {routine_copy(routine, reference),
                             .pieces = routine_pieces(routine, reference),
                             .counts = &walk->counts[reference - routine->first_copy]};
    if (copy.row->function) {
        copy.function = &routine->binary->map.functions.items[copy.row->function - 1];
        copy.file = routine->binary->files.items[copy.function->file];
    }
    for (size_t i = 0; i < copy.pieces.count && !copy.file; i++)
        copy.file = copy.pieces.items[i].file;
    if (is_generated(&copy))
        return;
    copy.entered = was_entered(walk, &copy);
    bool has_outline = copy.file && copy.file->outline;
    if (has_outline)
        guard_trials_hold(routine, copy.pieces, copy.file, copy.function ? copy.function->line : 0,
                          &copy.trials);
    line_counts_find(routine, reference, copy.entered, has_outline ? &copy.trials : NULL,
                     copy.counts);
    add_lines(walk, &copy);
    if (has_outline && copy.entered != VERDICT_NOT_RUN && (copy.row->flags & COPY_OPTIMISED))
        add_lines_without_code(walk, &copy);
    add_branches(walk, &copy);
    if (copy.function && copy.pieces.count)
        add_function(walk, &copy);
    guard_trials_deinit(&copy.trials);
}

void binary_cover_sources(const struct mapped_binary *binary, struct tally *tally)
{
    for (size_t row = 0; row < binary->map.rows.count;) {
        AUTO(routine_deinit) struct routine routine;
        routine_read(binary, &row, &routine);
        size_t count = routine.end_copy - routine.first_copy;
        struct walk walk = {tally, &routine, memory_allocate(count, sizeof(*walk.counts))};
        for (uint32_t copy = routine.first_copy; copy < routine.end_copy; copy++)
            add_copy(&walk, copy);
        for (size_t i = 0; i < count; i++)
            line_counts_deinit(&walk.counts[i]);
        free(walk.counts);
    }
}
