/* The Latency panel's part of the report. page/types.d.ts describes it. */
#pragma once

#include "analysis/subject.h"
#include "base/json.h"
#include "view/web/columns.h"

/* Writes the keys `latency` and `callSets`, which are empty without timed calls. */
MUST_CHECK struct error *latency_put(struct json_writer *json, const struct subject *subject,
                                     const struct columns *columns);
