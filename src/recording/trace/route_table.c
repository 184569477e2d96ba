#include "recording/trace/route_table.h"

#include "base/memory.h"
#include <sys/mman.h>

_Static_assert(sizeof(struct prepared_route) == 64, "a route should fill one cache line");

void route_table_init(struct route_table *table, bool stack_pointers)
{
    *table = (struct route_table){.stack_pointers = stack_pointers};
    vector_resize(&table->transfers, 1); /* so that a route with none points somewhere */
}

void route_table_deinit(struct route_table *table)
{
    vector_deinit(&table->shapes);
    vector_deinit(&table->kinds);
    vector_deinit(&table->legs);
    vector_deinit(&table->rows);
    vector_deinit(&table->origins);
    vector_deinit(&table->forks);
    if (table->routes.items)
        munmap(table->routes.items, table->routes.capacity * sizeof(struct prepared_route));
    vector_deinit(&table->transfers);
    map_deinit(&table->return_addresses);
}

void route_table_add_shapes(struct route_table *table, const struct block_shape *shapes,
                            size_t count)
{
    for (size_t i = 0; i < count; i++) {
        vector_push(&table->shapes, shapes[i]);
        vector_push(&table->kinds, shapes[i].kind);
    }
}

void route_table_add_legs(struct route_table *table, const struct trace_leg *legs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        vector_push(&table->legs, legs[i]);
}

static void grow_routes(struct route_table *table, size_t capacity)
{
    size_t old_size = table->routes.capacity * sizeof(struct prepared_route);
    size_t size = capacity * sizeof(struct prepared_route);
    void *items =
        old_size ? mremap(table->routes.items, old_size, size, MREMAP_MAYMOVE)
                 : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (items == MAP_FAILED)
        memory_exhausted();
    large_table_advise(items, size);
    table->routes.items = items;
    table->routes.capacity = capacity;
}

void route_table_add_routes(struct route_table *table, const struct trace_route *routes,
                            size_t count)
{
    for (size_t i = 0; i < count; i++)
        vector_push(&table->rows, routes[i]);
    vector_resize(&table->origins, table->rows.count);
    if (table->rows.count > table->routes.capacity)
        grow_routes(table, (size_t)4 << (63 - __builtin_clzll(table->rows.count | 256)));
    table->routes.count = table->rows.count;
}

void route_table_copy_rows(struct route_table *table, const struct route_table *original)
{
    route_table_add_shapes(table, original->shapes.items, original->shapes.count);
    vector_append(&table->legs, &original->legs);
    vector_append(&table->forks, &original->forks);
    vector_append(&table->origins, &original->origins);
    route_table_add_routes(table, original->rows.items, original->rows.count);
}

static block_id first_block(const struct route_table *table, route_id id)
{
    const struct trace_route *route = &table->rows.items[id];
    if (!route->leg_count || route->first_leg >= table->legs.count)
        return 0;
    block_id block = table->legs.items[route->first_leg].block;
    return block < table->shapes.count ? block : 0;
}

void route_table_set_fork(struct route_table *table, fork_id fork, struct trace_fork row)
{
    if (fork >= table->forks.count)
        vector_resize(&table->forks, (size_t)fork + 1);
    if (!row.route_count || row.route_count > TRACE_FORK_ROUTE_LIMIT ||
        (uint64_t)row.first_route + row.route_count > table->rows.count)
        return;
    block_id block = first_block(table, row.first_route);
    table->forks.items[fork] = (struct prepared_fork){block, table->shapes.items[block].start};
    for (uint32_t i = 0; i < row.route_count; i++)
        table->origins.items[row.first_route + i] = (struct route_origin){fork, (uint8_t)i};
}

static bool route_is_sound(const struct route_table *table, const struct trace_route *row)
{
    if (row->leg_count > TRACE_ROUTE_LEG_LIMIT || row->next >= table->forks.count ||
        (uint64_t)row->first_leg + row->leg_count > table->legs.count)
        return false;
    for (uint32_t i = 0; i < row->leg_count; i++)
        if (table->legs.items[row->first_leg + i].block >= table->shapes.count)
            return false;
    return true;
}

/* At the route's end only the log knows the target. */
static void add_return(struct route_table *table, struct prepared_route *route, uint32_t target,
                       bool is_last)
{
    if (route->calls) {
        uint32_t paired = table->transfers.items[--table->transfers.count].address;
        route->calls--;
        route->unusual |= !is_last && paired != target;
        route->paired_address = paired;
        route->ending = is_last ? ENDING_PAIRED : ENDING_PLAIN;
    } else if (is_last) {
        route->ending = ENDING_RETURN;
    } else {
        vector_push(&table->transfers, (struct route_transfer){target});
        route->returns++;
    }
}

static void add_taken_leg(struct route_table *table, const struct trace_route *row, uint32_t index,
                          struct prepared_route *route)
{
    const struct trace_leg *leg = &table->legs.items[row->first_leg + index];
    const struct block_shape *shape = &table->shapes.items[leg->block];
    bool is_last = index + 1 == row->leg_count;
    route->branches++;
    route->leads = is_last && (shape->kind == INSTRUCTION_CALL || shape->kind == INSTRUCTION_JUMP);
    route->wants_targets = route->leads && !row->next;
    route->unusual |= shape->kind == INSTRUCTION_EXCEPTION_RETURN ||
                      route->calls + route->returns >= FAST_PATH_TRANSFERS;
    if (shape->kind == INSTRUCTION_CALL && !route->unusual) {
        vector_push(
            &table->transfers,
            (struct route_transfer){shape->end, frame_of_call(leg->block), 1U + route->length});
        route->calls++;
    } else if (shape->kind == INSTRUCTION_RETURN && !route->unusual) {
        add_return(table, route, is_last ? 0 : table->shapes.items[leg[1].block].start, is_last);
    } else if (is_last && shape->kind == INSTRUCTION_JUMP && shape->indirect && shape->function) {
        route->ending = ENDING_JUMP;
        route->function = shape->function;
    }
    if (shape->kind == INSTRUCTION_CALL && table->stack_pointers)
        route->length += route->length < 1 << LOG_LENGTH_BITS; /* then no head can name it */
}

bool route_table_prepare_route(struct route_table *table, route_id id)
{
    const struct trace_route *row = &table->rows.items[id];
    struct prepared_route *route = &table->routes.items[id];
    if (route->facts.successor)
        return true;
    if (!route_is_sound(table, row))
        return false;
    route->facts = route_facts_of(row, table->legs.items, table->kinds.items);
    route->next = row->next;
    route->fork = table->origins.items[id].fork;
    route->choice = table->origins.items[id].choice;
    route->first_transfer = (uint32_t)table->transfers.count;
    for (uint32_t i = 0; i < row->leg_count; i++) {
        struct trace_leg leg = trace_route_leg(table->legs.items, row, i);
        route->instructions += table->shapes.items[leg.block].count;
        if (leg.taken && trace_kind_branches(table->kinds.items[leg.block]))
            add_taken_leg(table, row, i, route);
    }
    route->length += !row->next;
    route->unusual |= route->instructions > FAST_PATH_INSTRUCTIONS;
    route->moves_stack = route->returns || route->calls || route->ending;
    return true;
}

bool route_table_is_return_address(struct route_table *table, uint32_t address)
{
    for (; table->listed_shapes < table->shapes.count; table->listed_shapes++)
        if (table->kinds.items[table->listed_shapes] == INSTRUCTION_CALL)
            map_at(&table->return_addresses, table->shapes.items[table->listed_shapes].end);
    return map_find(&table->return_addresses, address);
}
