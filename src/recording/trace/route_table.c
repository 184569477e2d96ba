#include "recording/trace/route_table.h"

#include "base/memory.h"
#include <sys/mman.h>

_Static_assert(sizeof(struct plan_route) == 64, "a route should fill one cache line");

void plan_deinit(struct plan *plan)
{
    vector_deinit(&plan->shapes);
    vector_deinit(&plan->kinds);
    vector_deinit(&plan->legs);
    vector_deinit(&plan->rows);
    vector_deinit(&plan->origins);
    vector_deinit(&plan->forks);
    if (plan->routes.items)
        munmap(plan->routes.items, plan->routes.capacity * sizeof(struct plan_route));
    vector_deinit(&plan->transfers);
    map_deinit(&plan->return_addresses);
}

void plan_add_shapes(struct plan *plan, const struct block_shape *shapes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        vector_push(&plan->shapes, shapes[i]);
        vector_push(&plan->kinds, shapes[i].kind);
    }
}

void plan_add_legs(struct plan *plan, const struct trace_leg *legs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        vector_push(&plan->legs, legs[i]);
}

static void grow_routes(struct plan *plan, size_t capacity)
{
    size_t old_size = plan->routes.capacity * sizeof(struct plan_route);
    size_t size = capacity * sizeof(struct plan_route);
    void *items =
        old_size ? mremap(plan->routes.items, old_size, size, MREMAP_MAYMOVE)
                 : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (items == MAP_FAILED)
        memory_exhausted();
    route_table_advise(items, size);
    plan->routes.items = items;
    plan->routes.capacity = capacity;
}

void plan_add_routes(struct plan *plan, const struct trace_route *routes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        vector_push(&plan->rows, routes[i]);
    vector_resize(&plan->origins, plan->rows.count);
    if (plan->rows.count > plan->routes.capacity)
        grow_routes(plan, (size_t)4 << (63 - __builtin_clzll(plan->rows.count | 256)));
    plan->routes.count = plan->rows.count;
}

static block_id first_block(const struct plan *plan, route_id id)
{
    const struct trace_route *route = &plan->rows.items[id];
    if (!route->leg_count || route->first_leg >= plan->legs.count)
        return 0;
    block_id block = plan->legs.items[route->first_leg].block;
    return block < plan->shapes.count ? block : 0;
}

void plan_set_fork(struct plan *plan, fork_id fork, struct trace_fork row)
{
    if (fork >= plan->forks.count)
        vector_resize(&plan->forks, (size_t)fork + 1);
    if (!row.route_count || row.route_count > TRACE_FORK_ROUTE_LIMIT ||
        (uint64_t)row.first_route + row.route_count > plan->rows.count)
        return;
    block_id block = first_block(plan, row.first_route);
    plan->forks.items[fork] = (struct plan_fork){block, plan->shapes.items[block].start};
    for (uint32_t i = 0; i < row.route_count; i++)
        plan->origins.items[row.first_route + i] = (struct plan_origin){fork, (uint8_t)i};
}

static bool route_is_sound(const struct plan *plan, const struct trace_route *row)
{
    if (row->leg_count > TRACE_ROUTE_LEG_LIMIT || row->next >= plan->forks.count ||
        (uint64_t)row->first_leg + row->leg_count > plan->legs.count)
        return false;
    for (uint32_t i = 0; i < row->leg_count; i++)
        if (plan->legs.items[row->first_leg + i].block >= plan->shapes.count)
            return false;
    return true;
}

/* At the route's end only the log knows the target. */
static void add_return(struct plan *plan, struct plan_route *route, uint32_t target, bool is_last)
{
    if (route->calls) {
        uint32_t paired = plan->transfers.items[--plan->transfers.count].address;
        route->calls--;
        route->unusual |= !is_last && paired != target;
        route->paired_address = paired;
        route->ending = is_last ? ENDING_PAIRED : ENDING_PLAIN;
    } else if (is_last) {
        route->ending = ENDING_RETURN;
    } else {
        vector_push(&plan->transfers, (struct plan_transfer){target});
        route->returns++;
    }
}

static void add_taken_leg(struct plan *plan, const struct trace_route *row, uint32_t index,
                          struct plan_route *route)
{
    const struct trace_leg *leg = &plan->legs.items[row->first_leg + index];
    const struct block_shape *shape = &plan->shapes.items[leg->block];
    bool is_last = index + 1 == row->leg_count;
    route->branches++;
    route->wants_targets = is_last && !row->next &&
                           (shape->kind == INSTRUCTION_CALL || shape->kind == INSTRUCTION_JUMP);
    route->unusual |= shape->kind == INSTRUCTION_EXCEPTION_RETURN ||
                      route->calls + route->returns >= PLAN_QUICK_TRANSFERS;
    if (shape->kind == INSTRUCTION_CALL && !route->unusual) {
        vector_push(&plan->transfers, (struct plan_transfer){shape->end, frame_of_call(leg->block),
                                                             1U + route->length});
        route->calls++;
    } else if (shape->kind == INSTRUCTION_RETURN && !route->unusual) {
        add_return(plan, route, is_last ? 0 : plan->shapes.items[leg[1].block].start, is_last);
    }
    if (shape->kind == INSTRUCTION_CALL && plan->stack_pointers)
        route->length += route->length < 1 << LOG_LENGTH_BITS; /* then no head can name it */
}

bool plan_prepare_route(struct plan *plan, route_id id)
{
    const struct trace_route *row = &plan->rows.items[id];
    struct plan_route *route = &plan->routes.items[id];
    if (route->facts.successor)
        return true;
    if (!route_is_sound(plan, row))
        return false;
    route->facts = route_facts_of(row, plan->legs.items, plan->kinds.items);
    route->next = row->next;
    route->fork = plan->origins.items[id].fork;
    route->choice = plan->origins.items[id].choice;
    route->first_transfer = (uint32_t)plan->transfers.count;
    for (uint32_t i = 0; i < row->leg_count; i++) {
        struct trace_leg leg = trace_route_leg(plan->legs.items, row, i);
        route->instructions += plan->shapes.items[leg.block].count;
        if (leg.taken && trace_kind_branches(plan->kinds.items[leg.block]))
            add_taken_leg(plan, row, i, route);
    }
    route->length += !row->next;
    route->unusual |= route->instructions > PLAN_QUICK_INSTRUCTIONS;
    route->moves_stack = route->returns || route->calls || route->ending;
    return true;
}

bool plan_is_return_address(struct plan *plan, uint32_t address)
{
    for (; plan->listed_shapes < plan->shapes.count; plan->listed_shapes++)
        if (plan->kinds.items[plan->listed_shapes] == INSTRUCTION_CALL)
            map_at(&plan->return_addresses, plan->shapes.items[plan->listed_shapes].end);
    return map_find(&plan->return_addresses, address);
}
