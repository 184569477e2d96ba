/* The entries of .debug_info, of which only the attributes that name code are kept. */
#pragma once

#include "binary/dwarf/forms.h"

enum attribute {
    ATTRIBUTE_IGNORED,
    ATTRIBUTE_NAME,
    ATTRIBUTE_LINKAGE_NAME,
    ATTRIBUTE_ORIGIN, /* an abstract origin or a specification */
    ATTRIBUTE_LOW_PC,
    ATTRIBUTE_HIGH_PC,
    ATTRIBUTE_ENTRY_PC,
    ATTRIBUTE_RANGES,
    ATTRIBUTE_DECLARED_FILE,
    ATTRIBUTE_DECLARED_LINE,
    ATTRIBUTE_DECLARED_COLUMN,
    ATTRIBUTE_EXTERNAL,
    ATTRIBUTE_CALL_FILE,
    ATTRIBUTE_CALL_LINE,
    ATTRIBUTE_CALL_DISCRIMINATOR,
    ATTRIBUTE_LOCATION,
    ATTRIBUTE_ALL_CALLS,
    ATTRIBUTE_MEMBER_OFFSET,
    ATTRIBUTE_SIZE,
    ATTRIBUTE_TYPE,
    ATTRIBUTE_ENCODING,
    ATTRIBUTE_CONSTANT,
    ATTRIBUTE_CONVENTION,
    ATTRIBUTE_PROTOTYPED,
    /* These are a root's. */
    ATTRIBUTE_PRODUCER,
    ATTRIBUTE_FOLDER,
    ATTRIBUTE_LANGUAGE,
    ATTRIBUTE_LINES,
    ATTRIBUTE_ADDRESSES_BASE,
    ATTRIBUTE_STRINGS_BASE,
    ATTRIBUTE_RANGE_LISTS_BASE,
    ATTRIBUTE_SPLIT_RANGES_BASE,
    ATTRIBUTE_SPLIT_NAME,
    ATTRIBUTE_SPLIT_ID,
    ATTRIBUTE_COUNT,
};

struct abbreviation {
    uint64_t code;
    uint32_t first_field, field_count;
    uint16_t tag;
    bool has_children;
    bool has_code; /* it has a low pc or ranges */
};

struct entry {
    struct dwarf_unit *unit;
    struct form_value values[ATTRIBUTE_COUNT];
};

/* Reads the unit's root, once. False if its entries cannot be read. */
bool dwarf_unit_open(struct dwarf_unit *unit);
/* Frees what opening a file's units has read. */
void dwarf_close_units(struct dwarf_file *file);

/* The rest of an open unit, from an offset in .debug_info. */
struct cursor entry_cursor(const struct dwarf_unit *unit, uint64_t offset);

/* The kind of the entry at the cursor. NULL at the end of a list of children, and on failure. It
 * must be followed by entry_read() or entry_skip(). */
const struct abbreviation *entry_begin(const struct dwarf_unit *unit, struct cursor *cursor);
void entry_read(struct dwarf_unit *unit, struct cursor *cursor, const struct abbreviation *kind,
                struct entry *entry);
void entry_skip(const struct dwarf_unit *unit, struct cursor *cursor,
                const struct abbreviation *kind);

bool entry_read_at(struct dwarf_unit *unit, uint64_t offset, struct entry *entry);

/* The unit of the entry that a reference points at, opened, and that entry's offset. Or NULL. */
struct dwarf_unit *form_reference(struct dwarf_unit *unit, struct form_value value,
                                  uint64_t *offset);
