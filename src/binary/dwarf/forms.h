/* The encodings of attributes, and what their values mean. */
#pragma once

#include "binary/dwarf/dwarf.h"

/* As it is stored: often an offset or an index, which the functions below follow. */
struct form_value {
    uint16_t form; /* 0 if the attribute is absent */
    union {
        uint64_t number;      /* for DW_FORM_exprloc, its first operation */
        const uint8_t *bytes; /* for DW_FORM_string and DW_FORM_data16 */
    };
};

enum {
    FORM_SIZE_VARIES = 0xff
};

/* Bytes, or FORM_SIZE_VARIES; also for a form that is not known. */
uint8_t form_size(const struct dwarf_unit *unit, uint64_t form);

/* A form that is not known fails the cursor. */
struct form_value form_read(const struct dwarf_unit *unit, struct cursor *cursor, uint64_t form);

/* NULL if it is absent, or not a string that can be reached. */
const char *form_string(const struct dwarf_unit *unit, struct form_value value);

bool form_is_address(struct form_value value);
uint64_t form_address(const struct dwarf_unit *unit, struct form_value value);
uint64_t form_indexed_address(const struct dwarf_unit *unit, uint64_t index);
