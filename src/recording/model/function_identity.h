/*
 * What a function is: its binary, its linkage name, and for a local one its file. The copies that
 * were inlined, and those that the compiler specialised or split off, are the same function.
 *
 * A name counts as it reads when demangled, so the variants of a constructor are one. Where no
 * linkage name is known, the name in the debug information and the line stand in for it.
 */
#pragma once

#include "binary/symbols/demangle.h"
#include "recording/model/recording.h"

struct function_identity {
    module_id module;
    uint64_t name;     /* a hash */
    string_id file;    /* none for a function that is known to be global */
    uint32_t line;     /* of a local one: tells overloads apart that have no linkage names */
    uint64_t instance; /* the hash in a Rust name, where nothing better is known */
};

struct function_identity function_identity_of(const struct recording *recording,
                                              const struct function *function);

/* Which copy a row is, and how much of its name is the function's. */
struct name_stem function_stem(const struct recording *recording, const struct function *function);

/* Whether it is part of a PLT. */
bool function_is_stub(const struct recording *recording, const struct function *function);

/* Sorts a recording's rows into functions, as they are added. All zeroes is ready for use. */
struct function_index {
    u32_vector canonical; /* by function_id */
    struct map first;     /* the hash of an identity -> the row that stands for it */
    struct map original;  /* the same -> its first row that is out of line and whole */
};

void function_index_deinit(struct function_index *index);
void function_index_update(struct function_index *index, const struct recording *recording);
