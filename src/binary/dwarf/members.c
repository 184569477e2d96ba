#include "binary/dwarf/members.h"

#include "binary/dwarf/entries.h"
#include "binary/dwarf/unit_index.h"
#include <dwarf.h>
#include <string.h>

static bool is_named(const struct entry *entry, const char *name)
{
    return !strcmp(form_string(entry->unit, entry->values[ATTRIBUTE_NAME]) ?: "", name);
}

/* DWARF 2 gives an offset as an expression. */
static bool is_constant(struct form_value value)
{
    return value.form == DW_FORM_data1 || value.form == DW_FORM_data2 ||
           value.form == DW_FORM_data4 || value.form == DW_FORM_udata ||
           value.form == DW_FORM_sdata || value.form == DW_FORM_implicit_const;
}

static bool find_in_unit(struct dwarf_unit *unit, const char *structure, const char *member,
                         uint64_t *offset, uint64_t *size)
{
    struct cursor cursor = entry_cursor(unit, unit->root_offset);
    int64_t depth = 0, members_depth = -1;
    while (cursor_remaining(&cursor)) {
        const struct abbreviation *kind = entry_begin(unit, &cursor);
        struct entry entry;
        if (!kind) {
            members_depth = depth-- == members_depth ? -1 : members_depth;
            continue;
        }
        entry_read(unit, &cursor, kind, &entry);
        if (kind->tag == DW_TAG_member && depth == members_depth && is_named(&entry, member)) {
            *offset = entry.values[ATTRIBUTE_MEMBER_OFFSET].number;
            return is_constant(entry.values[ATTRIBUTE_MEMBER_OFFSET]);
        }
        depth += kind->has_children;
        if (kind->tag == DW_TAG_structure_type && kind->has_children &&
            is_named(&entry, structure)) {
            members_depth = depth;
            *size = entry.values[ATTRIBUTE_SIZE].number;
        }
    }
    return false;
}

bool binary_find_member(struct binary *binary, const char *structure, const char *member,
                        uint64_t *offset, uint64_t *size)
{
    struct dwarf *dwarf = dwarf_of(binary);
    if (!dwarf)
        return false;
    vector_for_each(unit, &dwarf->main->units)
        if (dwarf_unit_open(unit) && find_in_unit(unit, structure, member, offset, size))
            return true;
    return false;
}
