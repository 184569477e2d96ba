#include "analysis/coverage/routine.h"

#include "base/sorted.h"

static void add_piece(struct routine *routine, struct piece piece, uint32_t file)
{
    piece.file = piece.line ? routine->binary->files.items[file] : NULL;
    if (piece.file && piece.file->outline)
        piece.outlined = outline_line_at(piece.file->outline, piece.line);
    vector_push(&routine->pieces, piece);
    map_at(&routine->callees, routine_copy(routine, (uint32_t)piece.copy)->name_hash);
    if (piece.is_statement && piece.file)
        map_at(&routine->marked, line_key(piece.file, piece.line));
}

static void add_row(struct routine *routine, const struct map_row *row, uint32_t index)
{
    const struct graph_block *block = &routine->graph.blocks.items[index];
    bool is_mark = row->start == row->end;
    struct piece piece = {.copy = row->copy,
                          .block = index,
                          .line = row->line,
                          .kind = is_mark ? PIECE_MARK : PIECE_CODE,
                          .is_statement = row->is_statement && row->start >= block->start,
                          .ends_block = !is_mark && row->end >= block->end,
                          .on_edge =
                              is_mark && row->start == block->start && flow_block_is_join(block)};
    piece.is_marked = piece.is_statement;
    add_piece(routine, piece, row->file);
    for (const struct map_copy *copy = routine_copy(routine, row->copy); copy->caller && !is_mark;
         copy = routine_copy(routine, copy->caller))
        add_piece(routine,
                  (struct piece){copy->caller, index, copy->call_line, .kind = PIECE_CALLEE,
                                 .is_marked = piece.is_statement, .ends_block = piece.ends_block},
                  copy->call_file);
}

static void note_calls(struct routine *routine, const struct map_row *row)
{
    const struct code_map *map = &routine->binary->map;
    for (size_t i = transfers_from(map, row->start);
         i < map->transfers.count && map->transfers.items[i].address < row->end; i++) {
        const struct map_transfer *transfer = &map->transfers.items[i];
        if (transfer->kind == MAP_TRANSFER_CALL || transfer->kind == MAP_TRANSFER_TAIL_CALL)
            map_at(&routine->callees, transfer->target);
        else if (transfer->kind == MAP_TRANSFER_INDIRECT_CALL)
            map_at(&routine->indirect,
                   line_key(routine->binary->files.items[row->file], row->line));
    }
}

static uint64_t place_of(const struct piece *piece)
{
    return hash_pair(line_key(piece->file, piece->line),
                     map_key((uint32_t)piece->copy, piece->block));
}

static void spread_marks(struct routine *routine)
{
    AUTO(map_deinit) struct map marked = {0};
    vector_for_each(piece, &routine->pieces)
        if (piece->is_marked)
            map_at(&marked, place_of(piece));
    vector_for_each(piece, &routine->pieces)
        piece->is_marked = map_find(&marked, place_of(piece));
}

void routine_read(const struct mapped_binary *binary, size_t *row, struct routine *routine)
{
    const struct code_map *map = &binary->map;
    const struct map_row *rows = &map->rows.items[*row];
    *routine = (struct routine){binary, rows->copy, rows->copy + 1};
    while (routine_copy(routine, routine->first_copy)->caller)
        routine->first_copy = routine_copy(routine, routine->first_copy)->caller;
    while (routine->end_copy <= map->copies.count &&
           routine_copy(routine, routine->end_copy)->caller)
        routine->end_copy++;
    size_t count = 0;
    while (*row + count < map->rows.count && rows[count].copy < routine->end_copy)
        count++;
    *row += count;

    struct flow_graph *graph = &routine->graph;
    flow_graph_build(map, rows, count, &binary->heat, graph);
    for (const struct map_row *next = rows; next < rows + count; next++) {
        note_calls(routine, next);
        if (next->start == next->end && !next->is_statement)
            continue;
        for (uint32_t index = flow_graph_find(graph, next->start);
             index < graph->blocks.count &&
             graph->blocks.items[index].start < MAX(next->end, next->start + 1);
             index++)
            add_row(routine, next, index);
    }
    spread_marks(routine);
    SORT_BY_ADDRESS(&routine->pieces, copy);
}

void routine_deinit(struct routine *routine)
{
    flow_graph_deinit(&routine->graph);
    vector_deinit(&routine->pieces);
    map_deinit(&routine->callees);
    map_deinit(&routine->marked);
    map_deinit(&routine->indirect);
}

struct pieces routine_pieces(const struct routine *routine, uint32_t copy)
{
    static const struct piece none; /* so that its end can be worked out */
    size_t first = COUNT_AT_OR_BELOW(&routine->pieces, copy, copy - 1);
    size_t count = COUNT_AT_OR_BELOW(&routine->pieces, copy, copy) - first;
    return (struct pieces){count ? &routine->pieces.items[first] : &none, count};
}
