#include "analysis/coverage/flow_graph.h"

#include "base/sorted.h"
#include "binary/address_range.h"

struct boundary_address {
    uint64_t address;
};

typedef VECTOR(struct boundary_address) address_vector;
typedef VECTOR(struct address_range) range_vector;

size_t transfers_from(const struct code_map *map, uint64_t address)
{
    return address ? COUNT_AT_OR_BELOW(&map->transfers, address, address - 1) : 0;
}

static bool comes_back(const struct map_transfer *transfer)
{
    return transfer->kind == MAP_TRANSFER_CALL || transfer->kind == MAP_TRANSFER_INDIRECT_CALL;
}

static bool has_target(const struct map_transfer *transfer)
{
    return transfer->kind == MAP_TRANSFER_CONDITIONAL || transfer->kind == MAP_TRANSFER_JUMP;
}

static void find_ranges(const struct map_row *rows, size_t count, range_vector *ranges)
{
    for (const struct map_row *row = rows; row < rows + count; row++) {
        if (ranges->count && row->start <= vector_last(ranges)->end)
            vector_last(ranges)->end = MAX(vector_last(ranges)->end, row->end);
        else if (row->end > row->start)
            vector_push(ranges, (struct address_range){row->start, row->end});
    }
}

static void add_boundary(address_vector *boundaries, uint64_t address)
{
    vector_push(boundaries, (struct boundary_address){address});
}

static void find_boundaries(const struct code_map *map, struct address_range range,
                            const struct heat *heat, address_vector *boundaries)
{
    add_boundary(boundaries, range.end);
    for (size_t i = transfers_from(map, range.start);
         i < map->transfers.count && map->transfers.items[i].address < range.end; i++) {
        const struct map_transfer *transfer = &map->transfers.items[i];
        if (!comes_back(transfer))
            add_boundary(boundaries, transfer->address + transfer->length);
        if (has_target(transfer))
            add_boundary(boundaries, transfer->target);
    }
    struct heat_range points = heat_between(heat, 0, range.start, range.end);
    for (size_t i = 0; i < points.count; i++) {
        const struct heat_point *point = &points.items[i];
        if (!i || point[-1].address + point[-1].length != point->address ||
            point[-1].count != point->count)
            add_boundary(boundaries, point->address);
        if (i + 1 == points.count || point->address + point->length != point[1].address)
            add_boundary(boundaries, point->address + point->length);
    }
}

static struct heat_point point_at(const struct heat *heat, uint64_t address)
{
    struct heat_range found = heat_between(heat, 0, address, address + 1);
    return found.count ? *found.items : (struct heat_point){0};
}

static void add_block(struct flow_graph *graph, const struct code_map *map, const struct heat *heat,
                      uint64_t start, uint64_t end)
{
    struct graph_block block = {start, end, point_at(heat, start).count,
                                .next = {NO_BLOCK, NO_BLOCK}};
    size_t before = transfers_from(map, end);
    const struct map_transfer *last = before ? &map->transfers.items[before - 1] : NULL;
    if (last && last->address >= start && !comes_back(last))
        block.last = last;
    if (block.last && has_target(last))
        block.passes[JUMPING] = last->kind == MAP_TRANSFER_JUMP
                                    ? block.count
                                    : MIN(point_at(heat, last->address).taken, block.count);
    vector_push(&graph->blocks, block);
}

static void connect(struct flow_graph *graph, struct graph_block *from, int side, uint64_t address)
{
    uint32_t index = from->next[side] = flow_graph_find(graph, address);
    if (index == NO_BLOCK)
        return;
    struct graph_block *to = &graph->blocks.items[index];
    if (side == FALLING_THROUGH && !from->last)
        from->passes[side] = MIN(from->count, to->count - MIN(to->count, to->arrivals));
    to->arrivals += from->passes[side];
    to->predecessors++;
}

void flow_graph_build(const struct code_map *map, const struct map_row *rows, size_t row_count,
                      const struct heat *heat, struct flow_graph *graph)
{
    *graph = (struct flow_graph){0};
    AUTO(vector_deinit) range_vector ranges = {0};
    AUTO(vector_deinit) address_vector boundaries = {0};
    find_ranges(rows, row_count, &ranges);
    vector_for_each(range, &ranges)
        find_boundaries(map, *range, heat, &boundaries);
    SORT_BY_ADDRESS(&boundaries, address);
    vector_for_each(range, &ranges) {
        for (uint64_t start = range->start, end; start < range->end; start = end) {
            end = boundaries.items[COUNT_AT_OR_BELOW(&boundaries, address, start)].address;
            add_block(graph, map, heat, start, end);
        }
    }
    /* Jumps are counted, so they come first. What they leave unexplained fell through. */
    vector_for_each(block, &graph->blocks)
        if (block->last && has_target(block->last))
            connect(graph, block, JUMPING, block->last->target);
    vector_for_each(block, &graph->blocks) {
        if (flow_block_ends_in(block, MAP_TRANSFER_CONDITIONAL))
            block->passes[FALLING_THROUGH] = block->count - block->passes[JUMPING];
        if (!block->last || flow_block_ends_in(block, MAP_TRANSFER_CONDITIONAL))
            connect(graph, block, FALLING_THROUGH, block->end);
    }
}

void flow_graph_deinit(struct flow_graph *graph)
{
    vector_deinit(&graph->blocks);
}

uint32_t flow_graph_find(const struct flow_graph *graph, uint64_t address)
{
    size_t count = COUNT_AT_OR_BELOW(&graph->blocks, start, address);
    return count && address < graph->blocks.items[count - 1].end ? (uint32_t)count - 1 : NO_BLOCK;
}
