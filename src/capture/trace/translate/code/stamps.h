/*
 * The code that times calls for --timed. It logs a stamp where a timed function begins, and where
 * such a call returns to. Stamping the caller's side makes tail calls end the call too.
 *
 * A path never runs into a timed function, so its entry always begins a superblock. Nor does a path
 * go on through a return whose call it does not hold, so a timed call always returns by a lookup.
 * The entry's code looks for its return address in a table of those that are known to be stamped,
 * and asks the recorder if it is not there. It also asks to have string arguments read, since a
 * fault in the target cannot always be undone.
 */
#pragma once

#include "capture/trace/translate/code/generator.h"
#include "capture/trace/translate/code/stamp_sites.h"

/* From now on a return to the address is stamped. */
void stamps_add_return(struct stamp_sites *sites, struct code_cache *cache, uint64_t address);

/* Says in a finished plan which stamps it gets. `sites` may be NULL. */
void stamps_plan(const struct stamp_sites *sites, struct superblock_plan *plan, bool looked_up);

/* These need all of the program's registers live and no route begun. They keep the flags, and end
 * with a test for a full log. */
void stamps_write_at_start(struct generator *generator);
void stamps_write_moment(struct generator *generator);
