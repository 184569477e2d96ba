/* The functions that --timed names, looked up in each module as its code first runs. */
#pragma once

#include "capture/session.h"
#include "capture/trace/argument_places.h"

struct timed_symbols;

struct timed_symbol {
    struct timed_symbols *owner;
    module_id module;
    uint64_t address; /* in the module */
    bool is_clone;    /* the compiler may have changed its arguments */
    uint32_t row;     /* of the recording's timed functions; 0 until it is described */
    struct argument_places places;
};

typedef VECTOR(struct timed_symbol) timed_symbol_vector;

/* NULL without --timed. */
struct timed_symbols *timed_symbols_create(struct session *session);
void timed_symbols_destroy(struct timed_symbols *symbols);

/* They last as long as `symbols`. */
timed_symbol_vector *timed_symbols_of(struct timed_symbols *symbols, module_id module);

/* Fills in `row` and `places`, if that has not been done. It may read DWARF. */
void timed_symbol_describe(struct timed_symbol *symbol);

/* At the end. Fails if no module had one of the names. */
MUST_CHECK struct error *timed_symbols_check(const struct timed_symbols *symbols);
