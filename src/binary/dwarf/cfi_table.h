/*
 * Call frame information, as .eh_frame and .debug_frame hold it (DWARF 5 section 6.4, and the Linux
 * Standard Base for the differences). It is read in place and allocates nothing a lookup. libdw is
 * not used because it cannot tell a register that a rule calls undefined from one that no rule
 * mentions, and the first is how a stack's end is marked.
 */
#pragma once

#include "base/cursor.h"
#include "binary/binary.h"

struct cfi_index_entry {
    uint64_t start;
    size_t offset; /* of the description in the section */
};

/* Set the first group of fields and zero the rest. */
struct cfi_table {
    uint8_t word_size;
    bool big_endian;
    bool is_debug_frame;
    struct section frames;
    struct section header; /* .eh_frame_hdr, if there is one */

    bool indexed;
    const uint8_t *sorted;                /* the header's table */
    VECTOR(struct cfi_index_entry) index; /* built where there is no such table */
    size_t row_count;                     /* of whichever is used */
};

void cfi_table_deinit(struct cfi_table *table);

/* A frame description entry with its common entry: all about one function. */
struct cfi_entry {
    uint64_t start, end;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_column;
    uint8_t pointer_encoding;
    bool is_signal_frame;
    struct cursor initial_instructions, instructions;
};

bool cfi_find_entry(struct cfi_table *table, uint64_t address, struct cfi_entry *entry);

/* The range of the entry that covers an address. If none does the result is false, and `bounds` is
 * the gap between entries. */
bool cfi_find_bounds(struct cfi_table *table, uint64_t address, struct address_range *bounds);

/* The address of .eh_frame that table->header gives, or 0. */
uint64_t cfi_frames_address(const struct cfi_table *table);

/* A cursor from an offset in table->frames to its end. */
struct cursor cfi_cursor(const struct cfi_table *table, uint64_t offset);

/* Reads an address in a DW_EH_PE_* encoding from a cursor within table->frames. */
uint64_t cfi_read_pointer(const struct cfi_table *table, struct cursor *cursor, uint8_t encoding);
