/* The crashes of a recording, which its views say first. Without one, these print no text. */
#pragma once

#include "base/json.h"
#include "recording/model/recording.h"
#include "view/text/output.h"

/* A line for each, and the top of the first one's stack. `prefix` names the recording where there
 * are two, or is NULL. */
void crash_print(const struct output *output, struct recording *recording, const char *prefix);

/* Each with its whole stack. */
void crash_print_in_full(const struct output *output, struct recording *recording);

/* The keys "crash_count" and "crashes" of an open object. */
void crash_put_json(struct json_writer *json, struct recording *recording);

/* A stack's frames, given innermost first. Of more than `limit`, the middle is left out. */
void crash_print_stack(FILE *file, struct recording *recording, const u32_vector *frames,
                       bool is_cut, size_t limit);
