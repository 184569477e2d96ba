/* Turns the instructions of a call frame entry into the rule for one address. */
#pragma once

#include "binary/dwarf/cfi_table.h"
#include "unwind/rule.h"

/* Runs the entry's instructions up to an address. Gives RULE_BAD if they make no sense. */
void cfi_rule_at(const struct cfi_table *table, const struct cfi_entry *entry, uint64_t address,
                 struct frame_rule *rule);

/* The expression that a term of one of this table's rules refers to. */
struct cursor cfi_expression(const struct cfi_table *table, struct term term);
