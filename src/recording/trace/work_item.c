#include "recording/trace/work_item.h"

void work_item_add_rows(const struct work_item *item, const void *payload,
                        struct route_table *table)
{
    size_t size = item->payload_size;
    if (item->kind == WORK_SHAPES)
        route_table_add_shapes(table, payload, size / sizeof(struct block_shape));
    else if (item->kind == WORK_LEGS)
        route_table_add_legs(table, payload, size / sizeof(struct trace_leg));
    else if (item->kind == WORK_ROUTES)
        route_table_add_routes(table, payload, size / sizeof(struct trace_route));
    else if (item->kind == WORK_FORKS)
        for (uint32_t i = 0; i < size / sizeof(struct trace_fork); i++)
            route_table_set_fork(table, item->id + i, ((const struct trace_fork *)payload)[i]);
}
