/* Which binary a profile for an optimiser is of. */
#pragma once

#include "analysis/feedback/run_counts.h"
#include "binary/binary.h"

/* `wanted` is a file, or the name of a module. With NULL it is the busiest, and the user's own code
 * comes before the system's. Fails unless each recording ran that very build. */
MUST_CHECK struct error *binary_choose(const struct run_counts *runs, size_t count,
                                       const char *wanted, struct binary **binary);

bool binary_is_module(const struct binary *binary, const struct recording *recording,
                      module_id module);
