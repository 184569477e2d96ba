/* Where a function's arguments are as it begins, by the System V ABI for x86-64. */
#pragma once

#include "binary/dwarf/signatures.h"
#include "recording/model/recording.h"

enum place_kind {
    PLACE_UNKNOWN,
    PLACE_INTEGER_REGISTER, /* `index` counts rdi, rsi, rdx, rcx, r8, r9 */
    PLACE_FLOAT_REGISTER,
    PLACE_STACK, /* `index` counts words above the return address */
};

struct argument_place {
    uint8_t kind;
    bool is_string;
    uint16_t index;
};

struct argument_places {
    struct argument_place arguments[TIMED_ARGUMENT_LIMIT];
    uint8_t count;
    uint8_t results; /* enum stamp_result */
    bool has_strings;
};

/* Also adds the function's values to the recording, and fills in those columns of its row. Without
 * a signature the values are the registers. */
void argument_places_find(const struct signature *signature, struct recording *recording,
                          struct timed_function *row, struct argument_places *places);
