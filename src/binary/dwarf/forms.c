#include "binary/dwarf/forms.h"

#include "binary/dwarf/shared_file.h"
#include <dwarf.h>

uint8_t form_size(const struct dwarf_unit *unit, uint64_t form)
{
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_data1:
    case DW_FORM_ref1:
    case DW_FORM_flag:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
        return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
        return 2;
    case DW_FORM_strx3:
    case DW_FORM_addrx3:
        return 3;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
        return 4;
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sup8:
    case DW_FORM_ref_sig8:
        return 8;
    case DW_FORM_data16:
        return 16;
    case DW_FORM_addr:
        return unit->address_size;
    case DW_FORM_ref_addr:
        return unit->version == 2 ? unit->address_size : unit->offset_size;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return unit->offset_size;
    default:
        return FORM_SIZE_VARIES;
    }
}

struct form_value form_read(const struct dwarf_unit *unit, struct cursor *cursor, uint64_t form)
{
    if (form == DW_FORM_indirect)
        form = cursor_uleb(cursor);
    struct form_value value = {.form = (uint16_t)form};
    switch (form) {
    case DW_FORM_string:
        value.bytes = (const uint8_t *)cursor_string(cursor);
        break;
    case DW_FORM_data16:
        value.bytes = cursor_bytes(cursor, 16);
        break;
    case DW_FORM_sdata:
        value.number = (uint64_t)cursor_sleb(cursor);
        break;
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        value.number = cursor_uleb(cursor);
        break;
    case DW_FORM_block:
    case DW_FORM_exprloc: {
        struct cursor block = cursor_split(cursor, cursor_uleb(cursor));
        value.number = cursor_u8(&block);
        break;
    }
    case DW_FORM_block1:
        cursor_bytes(cursor, cursor_u8(cursor));
        break;
    case DW_FORM_block2:
        cursor_bytes(cursor, cursor_u16(cursor));
        break;
    case DW_FORM_block4:
        cursor_bytes(cursor, cursor_u32(cursor));
        break;
    default: {
        uint8_t size = form_size(unit, form);
        if (size == FORM_SIZE_VARIES)
            cursor_fail(cursor);
        value.number = cursor_number(cursor, size);
    }
    }
    return value;
}

/* No string runs off the end: a zero follows every file and every inflated section. */
static const char *string_at(struct dwarf_file *file, enum dwarf_section which, uint64_t offset)
{
    const struct section *section = file ? dwarf_section(file, which) : NULL;
    return section && offset < section->size ? (const char *)section->bytes + offset : NULL;
}

const char *form_string(const struct dwarf_unit *unit, struct form_value value)
{
    struct dwarf_file *file = unit->file;
    switch (value.form) {
    case DW_FORM_string:
        return (const char *)value.bytes;
    case DW_FORM_strp:
        return string_at(file, DWARF_STR, value.number);
    case DW_FORM_line_strp:
        return string_at(file, DWARF_LINE_STR, value.number);
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        return string_at(dwarf_shared_file(file->dwarf), DWARF_STR, value.number);
    case DW_FORM_strx:
    case DW_FORM_strx1:
    case DW_FORM_strx2:
    case DW_FORM_strx3:
    case DW_FORM_strx4:
    case DW_FORM_GNU_str_index: {
        struct cursor slot = dwarf_cursor(file, DWARF_STR_OFFSETS,
                                          unit->strings_base + value.number * unit->offset_size);
        uint64_t offset = cursor_number(&slot, unit->offset_size);
        return slot.failed ? NULL : string_at(file, DWARF_STR, offset);
    }
    default:
        return NULL;
    }
}

bool form_is_address(struct form_value value)
{
    return value.form == DW_FORM_addr || value.form == DW_FORM_addrx ||
           value.form == DW_FORM_GNU_addr_index ||
           (value.form >= DW_FORM_addrx1 && value.form <= DW_FORM_addrx4);
}

uint64_t form_indexed_address(const struct dwarf_unit *unit, uint64_t index)
{
    const struct dwarf_unit *owner = unit->skeleton ? unit->skeleton : unit;
    struct cursor slot =
        dwarf_cursor(owner->file, DWARF_ADDR, owner->addresses_base + index * unit->address_size);
    return cursor_number(&slot, unit->address_size);
}

uint64_t form_address(const struct dwarf_unit *unit, struct form_value value)
{
    if (!form_is_address(value))
        return 0;
    return value.form == DW_FORM_addr ? value.number : form_indexed_address(unit, value.number);
}
