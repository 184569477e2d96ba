/* A format that footfall writes. Each is one file, which ends in REGISTRY_ADD(exporter, ...). */
#pragma once

#include "analysis/subject.h"
#include "base/registry.h"
#include <stdio.h>

struct export_request {
    const struct subject *subject;
    const struct subject *baseline; /* the old side of a comparison, or NULL */
    /* For a format that merges traces itself: each file, `subject` first. Or NULL for it alone. */
    const struct subject *const *traces;
    size_t trace_count;
    FILE *output;       /* the caller checks it for errors */
    const char *module; /* the binary that an optimiser's profile is of, or NULL */
    bool by_thread;
    bool no_source;
};

struct exporter {
    const char *name;
    const char *description;
    const char *suffixes[4]; /* of file names; the longest match among all formats wins */
    bool binary;             /* not for a terminal */
    bool compares;           /* takes a baseline */
    bool merges_traces;      /* takes several files apart, in `traces` */
    bool takes_module;       /* is of one binary */
    bool functions_only;     /* shows no files or lines */
    bool shows_weights;      /* beside the counts */
    struct error *(*write)(const struct export_request *request);
};

REGISTRY_DECLARE(exporter);

/* By `name`, or if that is NULL by the end of `path`. */
MUST_CHECK struct error *exporter_find(const char *name, const char *path,
                                       const struct exporter **exporter);

/* Writes to `path`, which a failure leaves as it was, or to standard output if it is NULL or "-".
 * request.output is ignored. */
MUST_CHECK struct error *exporter_run(const struct exporter *exporter,
                                      struct export_request request, const char *path);
