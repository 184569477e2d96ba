/* The coverage that an export asks for. */
#pragma once

#include "analysis/coverage/coverage.h"
#include "formats/exporter.h"

/* Tells the user what could not be counted, and which sources no longer match. Fails if no source
 * is covered at all. */
MUST_CHECK struct error *coverage_of_request(const struct export_request *request,
                                             struct coverage *coverage);
