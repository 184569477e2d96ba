#include "binary/dwarf/entries.h"

#include "base/memory.h"
#include "binary/dwarf/shared_file.h"
#include <dwarf.h>

enum {
    FIELD_LIMIT = 256 /* for one kind of entry; compilers stay under 30 */
};

enum {
    GNU_DISCRIMINATOR = 0x2136 /* an attribute that dwarf.h lacks */
};

/* Neighbouring attributes that are ignored and have fixed sizes are joined into one field. */
struct field {
    uint16_t form;
    uint8_t attribute;
    uint8_t size;      /* or FORM_SIZE_VARIES */
    uint32_t constant; /* for DW_FORM_implicit_const */
};

struct abbreviations {
    VECTOR(struct abbreviation) kinds; /* by rising code, which is nearly always index + 1 */
    VECTOR(struct field) fields;
};

static enum attribute attribute_of(uint64_t name)
{
    switch (name) {
    case DW_AT_name:
        return ATTRIBUTE_NAME;
    case DW_AT_linkage_name:
    case DW_AT_MIPS_linkage_name:
        return ATTRIBUTE_LINKAGE_NAME;
    case DW_AT_abstract_origin:
    case DW_AT_specification:
        return ATTRIBUTE_ORIGIN;
    case DW_AT_low_pc:
        return ATTRIBUTE_LOW_PC;
    case DW_AT_high_pc:
        return ATTRIBUTE_HIGH_PC;
    case DW_AT_entry_pc:
        return ATTRIBUTE_ENTRY_PC;
    case DW_AT_ranges:
        return ATTRIBUTE_RANGES;
    case DW_AT_decl_file:
        return ATTRIBUTE_DECLARED_FILE;
    case DW_AT_decl_line:
        return ATTRIBUTE_DECLARED_LINE;
    case DW_AT_decl_column:
        return ATTRIBUTE_DECLARED_COLUMN;
    case DW_AT_external:
        return ATTRIBUTE_EXTERNAL;
    case DW_AT_language:
        return ATTRIBUTE_LANGUAGE;
    case DW_AT_call_file:
        return ATTRIBUTE_CALL_FILE;
    case DW_AT_call_line:
        return ATTRIBUTE_CALL_LINE;
    case GNU_DISCRIMINATOR:
        return ATTRIBUTE_CALL_DISCRIMINATOR;
    case DW_AT_location:
        return ATTRIBUTE_LOCATION;
    case DW_AT_call_all_calls:
    case DW_AT_GNU_all_call_sites:
        return ATTRIBUTE_ALL_CALLS;
    case DW_AT_producer:
        return ATTRIBUTE_PRODUCER;
    case DW_AT_data_member_location:
        return ATTRIBUTE_MEMBER_OFFSET;
    case DW_AT_byte_size:
        return ATTRIBUTE_SIZE;
    case DW_AT_type:
        return ATTRIBUTE_TYPE;
    case DW_AT_encoding:
        return ATTRIBUTE_ENCODING;
    case DW_AT_const_value:
        return ATTRIBUTE_CONSTANT;
    case DW_AT_calling_convention:
        return ATTRIBUTE_CONVENTION;
    case DW_AT_prototyped:
        return ATTRIBUTE_PROTOTYPED;
    case DW_AT_comp_dir:
        return ATTRIBUTE_FOLDER;
    case DW_AT_stmt_list:
        return ATTRIBUTE_LINES;
    case DW_AT_addr_base:
    case DW_AT_GNU_addr_base:
        return ATTRIBUTE_ADDRESSES_BASE;
    case DW_AT_str_offsets_base:
        return ATTRIBUTE_STRINGS_BASE;
    case DW_AT_rnglists_base:
        return ATTRIBUTE_RANGE_LISTS_BASE;
    case DW_AT_GNU_ranges_base:
        return ATTRIBUTE_SPLIT_RANGES_BASE;
    case DW_AT_dwo_name:
    case DW_AT_GNU_dwo_name:
        return ATTRIBUTE_SPLIT_NAME;
    case DW_AT_GNU_dwo_id:
        return ATTRIBUTE_SPLIT_ID;
    default:
        return ATTRIBUTE_IGNORED;
    }
}

static void add_field(struct abbreviations *table, struct abbreviation *kind, struct field field)
{
    struct field *last = kind->field_count ? vector_last(&table->fields) : NULL;
    kind->has_code |= field.attribute == ATTRIBUTE_LOW_PC || field.attribute == ATTRIBUTE_RANGES;
    if (last && !last->attribute && !field.attribute &&
        last->size + field.size < FORM_SIZE_VARIES) {
        last->size += field.size;
    } else {
        vector_push(&table->fields, field);
        kind->field_count++;
    }
}

static void read_kind(const struct dwarf_unit *unit, struct cursor *cursor,
                      struct abbreviations *table, uint64_t code)
{
    struct abbreviation kind = {.code = code, .first_field = (uint32_t)table->fields.count};
    kind.tag = (uint16_t)cursor_uleb(cursor);
    kind.has_children = cursor_u8(cursor);
    for (;;) {
        uint64_t name = cursor_uleb(cursor), form = cursor_uleb(cursor);
        if (!dwarf_allow(unit->file->dwarf) || form > UINT16_MAX || kind.field_count > FIELD_LIMIT)
            cursor_fail(cursor);
        if (cursor->failed || (!name && !form))
            break;
        struct field field = {(uint16_t)form, attribute_of(name), form_size(unit, form)};
        if (form == DW_FORM_implicit_const)
            field.constant = (uint32_t)cursor_sleb(cursor);
        add_field(table, &kind, field);
    }
    if (!cursor->failed)
        vector_push(&table->kinds, kind);
}

/* Units may share a table, but the sizes of its fields depend on their headers. */
static const struct abbreviations *abbreviations_of(const struct dwarf_unit *unit)
{
    uint64_t sizes = unit->address_size | (unit->offset_size == 8) << 4 | (unit->version == 2) << 5;
    struct map_entry *known =
        map_at(&unit->file->abbreviations, unit->abbreviations_offset << 6 | sizes);
    if (known->pointer)
        return known->pointer;
    struct abbreviations *table = known->pointer = MEMORY_NEW(struct abbreviations);
    struct cursor cursor = dwarf_cursor(unit->file, DWARF_ABBREV, unit->abbreviations_offset);
    for (uint64_t code = cursor_uleb(&cursor); code; code = cursor_uleb(&cursor))
        read_kind(unit, &cursor, table, code);
    SORT_BY_ADDRESS(&table->kinds, code);
    return table;
}

struct cursor entry_cursor(const struct dwarf_unit *unit, uint64_t offset)
{
    struct section up_to_end = {.bytes = unit->file->sections[DWARF_INFO].bytes, .size = unit->end};
    return binary_cursor(unit->file->binary, &up_to_end,
                         offset < unit->root_offset ? UINT64_MAX : offset);
}

const struct abbreviation *entry_begin(const struct dwarf_unit *unit, struct cursor *cursor)
{
    const struct abbreviations *table = unit->abbreviations;
    uint64_t code = cursor_uleb(cursor);
    if (!code)
        return NULL;
    if (LIKELY(code <= table->kinds.count && table->kinds.items[code - 1].code == code))
        return &table->kinds.items[code - 1];
    size_t below = COUNT_AT_OR_BELOW(&table->kinds, code, code);
    if (below && table->kinds.items[below - 1].code == code)
        return &table->kinds.items[below - 1];
    cursor_fail(cursor);
    return NULL;
}

void entry_skip(const struct dwarf_unit *unit, struct cursor *cursor,
                const struct abbreviation *kind)
{
    for (uint32_t i = 0; i < kind->field_count; i++) {
        const struct field *field = &unit->abbreviations->fields.items[kind->first_field + i];
        if (field->size == FORM_SIZE_VARIES)
            form_read(unit, cursor, field->form);
        else
            cursor_bytes(cursor, field->size);
    }
}

void entry_read(struct dwarf_unit *unit, struct cursor *cursor, const struct abbreviation *kind,
                struct entry *entry)
{
    *entry = (struct entry){.unit = unit};
    for (uint32_t i = 0; i < kind->field_count; i++) {
        const struct field *field = &unit->abbreviations->fields.items[kind->first_field + i];
        if (!field->attribute && field->size != FORM_SIZE_VARIES)
            cursor_bytes(cursor, field->size);
        else if (field->form == DW_FORM_implicit_const)
            entry->values[field->attribute] =
                (struct form_value){.form = field->form, .number = field->constant};
        else
            entry->values[field->attribute] = form_read(unit, cursor, field->form);
    }
}

bool entry_read_at(struct dwarf_unit *unit, uint64_t offset, struct entry *entry)
{
    struct cursor cursor = entry_cursor(unit, offset);
    const struct abbreviation *kind = entry_begin(unit, &cursor);
    if (kind)
        entry_read(unit, &cursor, kind, entry);
    if (kind && !cursor.failed)
        return true;
    dwarf_damaged(unit->file->dwarf);
    return false;
}

static void take_number(const struct entry *root, enum attribute attribute, uint64_t *number)
{
    if (root->values[attribute].form)
        *number = root->values[attribute].number;
}

bool dwarf_unit_open(struct dwarf_unit *unit)
{
    if (unit->opened)
        return unit->abbreviations;
    unit->opened = true;
    unit->abbreviations = abbreviations_of(unit);
    struct entry root;
    if (!entry_read_at(unit, unit->root_offset, &root)) {
        unit->abbreviations = NULL;
        return false;
    }
    /* A split unit's tables start just after their headers. */
    if (unit->file->is_split && unit->version >= 5) {
        unit->strings_base += unit->offset_size == 8 ? 16 : 8;
        unit->range_lists_base += unit->offset_size == 8 ? 20 : 12;
    }
    take_number(&root, ATTRIBUTE_ADDRESSES_BASE, &unit->addresses_base);
    take_number(&root, ATTRIBUTE_STRINGS_BASE, &unit->strings_base);
    take_number(&root, ATTRIBUTE_RANGE_LISTS_BASE, &unit->range_lists_base);
    take_number(&root, ATTRIBUTE_SPLIT_RANGES_BASE, &unit->split_ranges_base);
    take_number(&root, ATTRIBUTE_SPLIT_ID, &unit->split_id);
    take_number(&root, ATTRIBUTE_LINES, &unit->lines_offset);
    take_number(&root, ATTRIBUTE_LANGUAGE, &unit->language);
    unit->has_lines = root.values[ATTRIBUTE_LINES].form;
    unit->base_address = form_address(unit, root.values[ATTRIBUTE_LOW_PC]);
    unit->name = form_string(unit, root.values[ATTRIBUTE_NAME]);
    unit->folder = form_string(unit, root.values[ATTRIBUTE_FOLDER]);
    unit->split_name = form_string(unit, root.values[ATTRIBUTE_SPLIT_NAME]);
    return true;
}

struct dwarf_unit *form_reference(struct dwarf_unit *unit, struct form_value value,
                                  uint64_t *offset)
{
    struct dwarf_file *file = unit->file;
    *offset = value.number;
    switch (value.form) {
    case DW_FORM_ref1:
    case DW_FORM_ref2:
    case DW_FORM_ref4:
    case DW_FORM_ref8:
    case DW_FORM_ref_udata:
        *offset += unit->offset;
        return unit;
    case DW_FORM_ref_addr:
        break;
    case DW_FORM_ref_sup4:
    case DW_FORM_ref_sup8:
    case DW_FORM_GNU_ref_alt:
        file = dwarf_shared_file(file->dwarf);
        break;
    default:
        return NULL;
    }
    size_t below = file ? COUNT_AT_OR_BELOW(&file->units, offset, value.number) : 0;
    return below && dwarf_unit_open(&file->units.items[below - 1]) ? &file->units.items[below - 1]
                                                                   : NULL;
}

void dwarf_close_units(struct dwarf_file *file)
{
    map_for_each(entry, &file->abbreviations) {
        struct abbreviations *abbreviations = entry->pointer;
        vector_deinit(&abbreviations->kinds);
        vector_deinit(&abbreviations->fields);
        free(abbreviations);
    }
    map_deinit(&file->abbreviations);
}
