/* What a row of a breakdown is about. */
#pragma once

#include "analysis/breakdown.h"

/* Whatever its key does not determine is none. */
struct row_identity {
    const char *name, *label; /* for JSON and for text */
    module_id module;
    const struct function *function;
    string_id file;
    uint32_t line;
    const struct location *location;
    const struct thread *thread;
    const struct process *process;
    const char *program; /* its path, or "" */
};

struct row_identity report_identify(struct recording *recording, enum breakdown_key key,
                                    uint32_t id);

static inline bool row_has_address(const struct row_identity *identity)
{
    return identity->location && identity->location->kind != LOCATION_NAMED;
}
