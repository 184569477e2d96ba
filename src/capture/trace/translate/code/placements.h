/*
 * Where the trace says that a module lies. Address randomisation puts a library somewhere else in
 * every process, which would give each its own rows for the same code. So the trace describes a
 * module at the place where it was first seen, and notes for each process how far off that is.
 */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "recording/model/recording.h"

typedef uint32_t placement_id; /* 0 is none: the code is described where it runs */

/* A module's first copy in an address space, or its second, and so on. */
struct placement {
    module_id module; /* none while it is only reserved */
    uint64_t bias;
    uint64_t identity; /* the same in every recording */
};

/* Those of a whole recording. Set that, and zero the rest. */
struct placements {
    const struct recording *recording;
    VECTOR(struct placement) all; /* by placement_id, less one */
    struct map by_copy, by_bias, by_identity;
};

void placements_deinit(struct placements *placements);

/* The id that a placement has, or will have if its module turns up. */
placement_id placements_reserve(struct placements *placements, uint64_t identity);

struct shifted_placement {
    placement_id placement;
    uint64_t shift; /* the bias at run time, less the placement's */
};

/* Those that one address space has ever had. */
struct placer {
    struct placements *placements;
    VECTOR(struct shifted_placement) placed;
    struct map by_bias, shifts, copies;
};

/* `parent` may be NULL. A child needs its parent's, as it inherits frames that refer to them. */
void placer_init(struct placer *placer, struct placements *placements, const struct placer *parent);
void placer_deinit(struct placer *placer);

/* Of a module with that bias at run time. */
struct shifted_placement placer_place(struct placer *placer, module_id module, uint64_t bias);

/* Has other code of a module described with a given shift. */
void placer_borrow_shift(struct placer *placer, module_id module, uint64_t bias, uint64_t shift);

static inline const struct placement *placer_placement(const struct placer *placer, placement_id id)
{
    return &placer->placements->all.items[id - 1];
}

/* The bias at run time. False if this address space has not had the placement. */
bool placer_find_bias(const struct placer *placer, placement_id id, uint64_t *bias);

/* What to add to the bias of a block that has run here. */
uint64_t placer_shift_of(const struct placer *placer, module_id module, uint64_t described_bias);
