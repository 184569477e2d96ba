/* The namespaces, classes and functions that the entries of a unit are declared in. */
#pragma once

#include "binary/dwarf/dwarf.h"

struct container {
    uint64_t offset, end; /* of its entry, and just after its children */
    uint32_t parent;      /* an index + 1, or 0 */
    uint32_t ordinal;     /* of a class without a name among those beside it, from 1; else 0 */
    uint16_t tag;
};

void container_table_destroy(struct container_table *table);

/* The innermost around an entry, or NULL. The unit is indexed on first use. */
const struct container *container_around(struct dwarf_unit *unit, uint64_t offset);
