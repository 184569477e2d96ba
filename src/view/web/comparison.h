/* The part of a report that compares its recording with a baseline. */
#pragma once

#include "formats/exporter.h"
#include "view/web/columns.h"

/* Puts the key `diff`. Appends the recording's own `columns`, then those of the baseline. */
MUST_CHECK struct error *comparison_put(struct json_writer *json, struct buffer *bytes,
                                        const struct export_request *request,
                                        struct columns *columns);
