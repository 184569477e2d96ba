/* What `doctor` reports. Each capture tries for itself what it needs of this machine. */
#pragma once

#include "base/registry.h"
#include "base/vector.h"

enum verdict {
    VERDICT_WORKS,
    VERDICT_LIMITED,
    VERDICT_UNAVAILABLE
};

struct finding {
    const char *topic; /* "CPU sampling" */
    enum verdict verdict;
    char *detail;
    char *remedy; /* or NULL */
};

typedef VECTOR(struct finding) finding_vector;

void finding_vector_deinit(finding_vector *findings);

/* Copies `remedy`, which may be NULL. */
void finding_add(finding_vector *findings, const char *topic, enum verdict verdict,
                 const char *remedy, const char *detail_format, ...) PRINTF_LIKE(5);

struct checkup {
    int order; /* lowest first: cpu 10, wall 20, trace 30, remote 40, names 50 */
    void (*run)(finding_vector *findings);
};

/* REGISTRY_ADD(checkup, cpu_checkup); */
REGISTRY_DECLARE(checkup);
