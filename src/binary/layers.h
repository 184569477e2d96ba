/* Flattens ranges that nest or overlap into boundaries that a binary search can use. */
#pragma once

#include "base/vector.h"
#include "binary/address_range.h"

#define NO_LAYER UINT32_MAX

struct layer {
    struct address_range range;
    uint32_t value;
};

/* `value` holds from here to the next boundary. */
struct boundary {
    uint64_t address;
    uint32_t value;
};

typedef VECTOR(struct layer) layer_vector;
typedef VECTOR(struct boundary) boundary_vector;

enum layer_winner {
    LOWEST_VALUE_WINS,
    HIGHEST_VALUE_WINS
};

/* Sorts `layers` as it goes. */
void layers_flatten(layer_vector *layers, enum layer_winner winner, boundary_vector *boundaries);

/* The value at an address, or NO_LAYER. Narrows `extent` to where that holds. */
uint32_t boundaries_find(const boundary_vector *boundaries, uint64_t address,
                         struct address_range *extent);
