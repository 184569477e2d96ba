/* Interning: an equal row that exists is found, else one is added. */
#pragma once

#include "recording/model/tables.h"

string_id recording_intern_bytes(struct recording *recording, const void *bytes, size_t size);
string_id recording_intern_string(struct recording *recording, const char *string); /* or NULL */
module_id recording_intern_module(struct recording *recording, const struct module *module);
function_id recording_intern_function(struct recording *recording, const struct function *function);
frame_id recording_intern_frame(struct recording *recording, const struct frame *frame);
location_id recording_intern_location(struct recording *recording, module_id module,
                                      uint64_t address, enum location_kind kind);
stack_id recording_intern_stack(struct recording *recording, stack_id caller, location_id location);
/* A location that is only a name, for formats without addresses and for markers. */
location_id recording_intern_named(struct recording *recording, module_id module, const char *name,
                                   enum function_flags flags);

/* Finds or adds a row of a table without blobs, comparing all columns, and gives its id. */
uint32_t recording_intern_row(struct recording *recording, enum table table, const void *row);
