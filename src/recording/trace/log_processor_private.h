/* The digest's inner loop: the route records of a raw log, hundreds of millions of them. */
#pragma once

#include "recording/trace/log_processor.h"

/* What is left of a raw log. */
struct log_words {
    const uint32_t *next, *end;
};

/* Takes at least one record, and stops at an event; with a path, also after digest->stretch words.
 * False if the first is not valid. */
bool routes_take(struct digest *digest, struct digest_thread *thread, struct log_words *log);

/* One route by its id. */
bool routes_take_one(struct digest *digest, struct digest_thread *thread, route_id route,
                     const uint32_t *stack_pointers, fork_id next);
