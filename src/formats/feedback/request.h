/* What the profiles for optimisers share. */
#pragma once

#include "analysis/feedback/code_counts.h"
#include "formats/exporter.h"

static inline struct error *code_counts_of_request(const struct export_request *request,
                                                   struct code_counts *counts)
{
    return code_counts_collect(request->traces ?: &request->subject,
                               request->traces ? request->trace_count : 1, request->module, counts);
}
