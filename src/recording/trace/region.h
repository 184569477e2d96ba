/* The functions that --inside names, looked up in each module as its code first runs. */
#pragma once

#include "binary/search/binaries.h"
#include "recording/model/recording.h"

struct region;

/* NULL if there are no names. The arguments must outlive the result. */
struct region *region_create(struct recording *recording, struct binaries *binaries,
                             const string_vector *names);
void region_destroy(struct region *region);

/* Whether an address of a module is in one of the functions. */
bool region_holds(struct region *region, module_id module, uint64_t address);

/* Says that the function at an address ran. */
void region_note_entry(struct region *region, module_id module, uint64_t address);

/* At the end. Fails if no module had one of the names, or if none of the functions ran. */
MUST_CHECK struct error *region_check(struct region *region);
