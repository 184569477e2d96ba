#include "binary/dwarf/optimisation.h"

#include "base/text.h"
#include "binary/dwarf/entries.h"
#include <dwarf.h>
#include <string.h>

struct signs {
    bool describes_calls;
    size_t on_stack, in_registers; /* variables */
};

static void note_variable(struct form_value location, struct signs *signs)
{
    bool is_expression = location.form == DW_FORM_exprloc;
    uint64_t operation = is_expression ? location.number : 0;
    if (operation == DW_OP_fbreg || (operation >= DW_OP_breg0 && operation <= DW_OP_breg31))
        signs->on_stack++;
    else if (location.form && operation != DW_OP_addr && operation != DW_OP_addrx)
        signs->in_registers++;
}

static struct signs read_signs(struct dwarf_unit *unit)
{
    struct signs signs = {0};
    struct cursor cursor = entry_cursor(unit, unit->root_offset);
    while (cursor_remaining(&cursor) && !signs.describes_calls) {
        const struct abbreviation *kind = entry_begin(unit, &cursor);
        if (!kind)
            continue;
        if (kind->tag != DW_TAG_subprogram && kind->tag != DW_TAG_variable &&
            kind->tag != DW_TAG_formal_parameter) {
            entry_skip(unit, &cursor, kind);
            continue;
        }
        struct entry entry;
        entry_read(unit, &cursor, kind, &entry);
        signs.describes_calls = entry.values[ATTRIBUTE_ALL_CALLS].form;
        note_variable(entry.values[ATTRIBUTE_LOCATION], &signs);
    }
    return signs;
}

/* GCC lists its options, of which the last -O counts. At link time they are not each function's. */
static bool gcc_optimised(const char *producer)
{
    const char *level = "0";
    for (const char *next = producer; (next = strstr(next, " -O"));)
        level = next += strlen(" -O");
    return *level != '0' || !strstr(producer, " -") || text_starts_with(producer, "GNU GIMPLE");
}

bool unit_is_optimised(struct dwarf_unit *unit)
{
    struct entry root;
    const char *producer = entry_read_at(unit, unit->root_offset, &root)
                               ? form_string(unit, root.values[ATTRIBUTE_PRODUCER])
                               : NULL;
    if (!producer)
        return true;
    if (text_starts_with(producer, "GNU AS"))
        return false;
    if (text_starts_with(producer, "GNU "))
        return gcc_optimised(producer);
    if (text_starts_with(producer, "Go "))
        return !strstr(producer, " -N");
    /* Clang describes calls only when it optimises. Rust's compiler, which calls itself "clang LLVM
     * (rustc...)", and the others keep variables on the stack until they do. */
    struct signs signs = read_signs(unit);
    if (signs.describes_calls || (strstr(producer, "clang version") && unit->version >= 4))
        return signs.describes_calls;
    return signs.on_stack <= 2 * signs.in_registers;
}
