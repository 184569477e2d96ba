/* The part of a report that compares its recording with a baseline. */
#pragma once

#include "formats/exporter.h"
#include "view/web/columns.h"

/* Puts the key `diff` and appends the baseline's columns. `columns` are the recording's own, and
 * have been appended. */
MUST_CHECK struct error *comparison_put(struct json_writer *json, struct buffer *bytes,
                                        const struct export_request *request,
                                        const struct columns *columns);
