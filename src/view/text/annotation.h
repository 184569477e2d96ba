/* One function of `annotate`: disassembly interleaved with source, or the source alone. */
#pragma once

#include "analysis/source/annotation.h"
#include "view/text/output.h"

struct annotation_layout {
    bool source_only;
    bool fold; /* leave out long stretches that have no heat */
};

void annotation_print(const struct output *output, const struct recording *recording,
                      const struct heat *heat, const struct annotation *annotation,
                      struct annotation_layout layout);
