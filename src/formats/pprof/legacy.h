/*
 * What the formats from before profile.proto share, which gperftools, jemalloc and Go still write:
 * stacks of run-time addresses, and after them a copy of /proc/self/maps.
 */
#pragma once

#include "formats/importer.h"
#include "recording/tracker/tracker.h"

struct legacy_process {
    struct recording *recording;
    struct tracker *tracker;
    struct tracked_thread *thread;
};

/* `maps` is any text; its lines that are mappings of code count. Without one, --image says where
 * the code is. Deinit the process whether or not this fails. */
MUST_CHECK struct error *legacy_process_init(struct legacy_process *process,
                                             const struct import_request *request,
                                             struct recording *recording, const uint8_t *maps,
                                             size_t size);
void legacy_process_deinit(struct legacy_process *process);

/* `addresses` run from the leaf up, and all but the leaf are return addresses. */
struct import_stack legacy_process_stack(struct legacy_process *process,
                                         const u64_vector *addresses, enum location_kind leaf);
