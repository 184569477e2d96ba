/* The processor's inner loop: the route records of a raw log, hundreds of millions of them. */
#pragma once

#include "recording/trace/log_processor.h"

/* What is left of a raw log. */
struct log_words {
    const uint32_t *next, *end;
};

/* Takes at least one record, and stops at an event; with a path, also after processor->stretch
 * words. False if the first is not valid. */
bool log_processor_take_routes(struct log_processor *processor, struct processed_thread *thread,
                               struct log_words *log);

/* One route by its id. */
bool log_processor_take_route(struct log_processor *processor, struct processed_thread *thread,
                              route_id route, const uint32_t *stack_pointers, fork_id next);
