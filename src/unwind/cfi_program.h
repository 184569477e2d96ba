/*
 * Call frame information, as .eh_frame and .debug_frame hold it (DWARF 5 section 6.4, and the Linux
 * Standard Base for the differences). It is read in place and allocates nothing a lookup. libdw is
 * not used because it cannot tell a register that a rule calls undefined from one that no rule
 * mentions, and the first is how a stack's end is marked.
 */
#pragma once

#include "base/vector.h"
#include "binary/binary.h"
#include "unwind/rule.h"

struct cfi_index_entry {
    uint64_t start;
    size_t offset; /* of the description in the section */
};

/* Set the first group of fields and zero the rest. */
struct cfi_table {
    const struct arch *arch;
    bool big_endian;
    enum rule_origin origin; /* RULE_EH_FRAME or RULE_DEBUG_FRAME */
    struct section frames;
    struct section header; /* .eh_frame_hdr, if there is one */

    bool indexed;
    const uint8_t *sorted; /* the header's table */
    size_t sorted_count;
    VECTOR(struct cfi_index_entry) index; /* built where there is no such table */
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

/* Reads an address in a DW_EH_PE_* encoding from a cursor within table->frames. */
uint64_t cfi_read_pointer(const struct cfi_table *table, struct cursor *cursor, uint8_t encoding);

/* Runs the entry's instructions up to an address. Gives RULE_BAD if they make no sense. */
void cfi_rule_at(const struct cfi_table *table, const struct cfi_entry *entry, uint64_t address,
                 struct frame_rule *rule);

/* The expression that a term of one of this table's rules refers to. */
struct cursor cfi_expression(const struct cfi_table *table, struct term term);
