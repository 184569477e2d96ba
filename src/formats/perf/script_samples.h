/* Makes samples of the headers and frames that `perf script` text gives, one after another. */
#pragma once

#include "formats/importer.h"
#include "formats/perf/script_frame.h"

struct pending_frame {
    uint64_t address;
    string_id symbol, module, file;
    uint32_t line;
    bool has_symbol_field, inlined;
};

/* Set the first field and zero the rest. */
struct script_samples {
    struct recording *recording;
    struct import_threads threads;
    struct map named;
    struct map functions; /* by symbol and module */
    bool is_open, has_had_frames;
    struct sample sample;
    VECTOR(struct pending_frame) frames; /* of the open sample, from the leaf up */
};

void script_samples_deinit(struct script_samples *samples);

/* Ends the sample that is open, if there is one. */
MUST_CHECK struct error *script_samples_end(struct script_samples *samples);
/* The same, and opens another. */
MUST_CHECK struct error *script_samples_begin(struct script_samples *samples,
                                              const struct script_header *header);

void script_samples_add_frame(struct script_samples *samples, const struct script_frame *frame);

/* Gives the last frame its line. */
void script_samples_set_source(struct script_samples *samples, struct script_text file,
                               uint32_t line, bool inlined);
