/*
 * From addresses to names and back to run time, using only what the recording holds. The indexes
 * behind these are built on first use, which is why the recording is not const.
 */
#pragma once

#include "recording/model/recording.h"

#define MARKER_TRUNCATED "[truncated]"
#define MARKER_NOT_OBSERVED "[not observed]"
#define MARKER_ESTIMATED "[estimated]"

/* The span that covers an address of a module, or NULL. The pointer lasts until spans are added.
 * To add one, push it onto recording->spans; do so in batches, as the next lookup sorts again. */
const struct span *lookup_span(struct recording *recording, module_id module, uint64_t address);

/* Drops the spans of some modules, the map's keys, to name them afresh. Not while a writer is
 * attached. */
void lookup_forget_names(struct recording *recording, const struct map *modules);

/* The innermost frame at an address; follow `inlined_into` for the rest. Never none: an address
 * without a span gets a FUNCTION_NO_SYMBOL of its own, such as libfoo.so+0x1234. */
frame_id lookup_address(struct recording *recording, module_id module, uint64_t address);
frame_id lookup_location(struct recording *recording, location_id location);

/* The last of a chain of inlined frames: the function that the machine code belongs to. */
frame_id lookup_outermost(const struct recording *recording, frame_id frame);

/* The row that views count all copies of a function under: see function_identity.h. */
function_id lookup_canonical(struct recording *recording, function_id function);

/* Where analysis/function_names.c keeps what it has worked out, for as long as the ids hold. */
struct lookup_slot {
    void *data;
    void (*destroy)(void *data);
};

struct lookup_slot *lookup_label_slot(struct recording *recording);

static inline const struct function *lookup_function(const struct recording *recording,
                                                     frame_id frame)
{
    return &recording->functions.items[recording->frames.items[frame].function];
}

static inline const char *lookup_function_name(const struct recording *recording,
                                               function_id function)
{
    return recording_string(recording, recording->functions.items[function].name);
}

/* Whether a user means this function by a name: mangled, demangled, or without its parameters. */
bool lookup_function_is(const struct recording *recording, const struct function *function,
                        const char *wanted);

static inline const char *lookup_module_path(const struct recording *recording, module_id module)
{
    return recording_string(recording, recording->modules.items[module].path);
}

/* The file's name without its folder; "" for module 0. */
const char *lookup_module_name(const struct recording *recording, module_id module);

/* The mapping that put an address of a module into a process at some time, or NULL. */
const struct mapping *lookup_mapping(struct recording *recording, process_id process, uint64_t time,
                                     module_id module, uint64_t address);
/* Where a location that has an address was in a process at some time. */
uint64_t lookup_runtime_address(struct recording *recording, process_id process, uint64_t time,
                                const struct location *location);
