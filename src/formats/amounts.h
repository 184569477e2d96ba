/*
 * For formats that give each stack a number which may have a fraction or a sign. A sample's count
 * is a whole number, so what to do with those is settled once all of them are known.
 */
#pragma once

#include "formats/importer.h"

struct amount_kind {
    string_id name, unit;
    bool has_negatives;
};

struct amount {
    long double value;
    struct import_stack stack;
    thread_id thread;
    uint16_t kind;
    uint64_t time;
};

/* Set the first field and zero the rest. */
struct amounts {
    struct recording *recording;
    VECTOR(struct amount_kind) kinds;
    VECTOR(struct amount) items;
};

void amounts_deinit(struct amounts *amounts);

/* Finds or adds a kind, which becomes an event. Plain counts have the unit "samples". */
MUST_CHECK struct error *amounts_kind(struct amounts *amounts, const char *name, const char *unit,
                                      uint16_t *kind);

void amounts_add(struct amounts *amounts, struct amount amount);

/* Adds the events and the samples. Counts with fractions are counted in thousandths or less. A kind
 * with negative values is left out with a note, and refused if there is no other. */
MUST_CHECK struct error *amounts_finish(struct amounts *amounts);
