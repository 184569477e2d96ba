#include "binary/layers.h"

#include "base/sorted.h"

/* A binary heap of the layers that have begun, with the winner on top. One that has ended is
 * dropped only when it gets there. */
struct heap {
    layer_vector layers;
    uint32_t flip; /* makes the winning value the highest */
};

static bool beats(const struct heap *heap, const struct layer *left, const struct layer *right)
{
    return (left->value ^ heap->flip) > (right->value ^ heap->flip);
}

static void heap_push(struct heap *heap, struct layer layer)
{
    vector_push(&heap->layers, layer);
    struct layer *items = heap->layers.items;
    size_t hole = heap->layers.count - 1;
    for (; hole && beats(heap, &layer, &items[(hole - 1) / 2]); hole = (hole - 1) / 2)
        items[hole] = items[(hole - 1) / 2];
    items[hole] = layer;
}

static void heap_pop(struct heap *heap)
{
    struct layer *items = heap->layers.items;
    size_t count = --heap->layers.count, hole = 0;
    for (size_t child = 1; child < count; child = 2 * hole + 1) {
        child += child + 1 < count && beats(heap, &items[child + 1], &items[child]);
        if (!beats(heap, &items[child], &items[count]))
            break;
        items[hole] = items[child];
        hole = child;
    }
    items[hole] = items[count];
}

void layers_flatten(layer_vector *layers, enum layer_winner winner, boundary_vector *boundaries)
{
    SORT_BY_ADDRESS(layers, range.start);
    struct heap heap = {.flip = winner == LOWEST_VALUE_WINS ? UINT32_MAX : 0};
    uint32_t current = NO_LAYER;
    for (size_t next = 0; next < layers->count || heap.layers.count;) {
        uint64_t address = next < layers->count ? layers->items[next].range.start : UINT64_MAX;
        if (heap.layers.count)
            address = MIN(address, heap.layers.items[0].range.end);
        for (; next < layers->count && layers->items[next].range.start == address; next++)
            heap_push(&heap, layers->items[next]);
        while (heap.layers.count && heap.layers.items[0].range.end <= address)
            heap_pop(&heap);
        uint32_t value = heap.layers.count ? heap.layers.items[0].value : NO_LAYER;
        if (value != current)
            vector_push(boundaries, (struct boundary){address, value});
        current = value;
    }
    vector_deinit(&heap.layers);
}

uint32_t boundaries_find(const boundary_vector *boundaries, uint64_t address,
                         struct address_range *extent)
{
    size_t below = COUNT_AT_OR_BELOW(boundaries, address, address);
    address_range_narrow(extent, below ? boundaries->items[below - 1].address : 0,
                         below < boundaries->count ? boundaries->items[below].address : UINT64_MAX);
    return below ? boundaries->items[below - 1].value : NO_LAYER;
}
