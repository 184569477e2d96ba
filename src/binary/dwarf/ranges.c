#include "binary/dwarf/ranges.h"

#include <dwarf.h>

struct range_reader {
    const struct dwarf_unit *unit;
    struct dwarf *dwarf;
    uint64_t base;
    bool base_is_dropped; /* offsets from it would look like the addresses of other code */
    uint32_t value;
    layer_vector *layers;
};

static void add_range(struct range_reader *reader, uint64_t start, uint64_t end)
{
    struct layer layer = {{start, end}, reader->value};
    if (dwarf_is_live(reader->dwarf, layer.range))
        vector_push(reader->layers, layer);
}

static void add_offsets(struct range_reader *reader, uint64_t start, uint64_t end)
{
    if (!reader->base_is_dropped)
        add_range(reader, reader->base + start, reader->base + end);
}

static uint64_t highest_address(const struct dwarf_unit *unit)
{
    return UINT64_MAX >> (64 - 8 * unit->address_size);
}

/* Linkers write 0, 1, -1 or -2 for the address of code that they dropped. */
static void set_base(struct range_reader *reader, uint64_t base)
{
    struct address_range section;
    reader->base = base;
    reader->base_is_dropped =
        (base <= 1 && !binary_code_section(reader->dwarf->binary, base, &section)) ||
        base >= highest_address(reader->unit) - 1;
}

/* .debug_ranges, up to DWARF 4. */
static void read_pairs(struct range_reader *reader, uint64_t offset)
{
    const struct dwarf_unit *unit = reader->unit, *skeleton = unit->skeleton;
    struct cursor cursor =
        skeleton ? dwarf_cursor(skeleton->file, DWARF_RANGES, skeleton->split_ranges_base + offset)
                 : dwarf_cursor(unit->file, DWARF_RANGES, offset);
    while (dwarf_allow(reader->dwarf)) {
        uint64_t start = cursor_number(&cursor, unit->address_size);
        uint64_t end = cursor_number(&cursor, unit->address_size);
        if (!start && !end)
            return;
        if (start == highest_address(unit) && !end)
            reader->base = reader->base_is_dropped = 0; /* addresses follow, rather than offsets */
        else if (start == highest_address(unit))
            set_base(reader, end);
        else
            add_offsets(reader, start, end);
    }
}

static uint64_t read_address(const struct dwarf_unit *unit, struct cursor *cursor, bool indexed)
{
    return indexed ? form_indexed_address(unit, cursor_uleb(cursor))
                   : cursor_number(cursor, unit->address_size);
}

/* .debug_rnglists, from DWARF 5. */
static void read_list(struct range_reader *reader, uint64_t offset)
{
    const struct dwarf_unit *unit = reader->unit;
    struct cursor cursor = dwarf_cursor(unit->file, DWARF_RNGLISTS, offset);
    while (dwarf_allow(reader->dwarf)) {
        uint8_t kind = cursor_u8(&cursor);
        bool indexed = kind <= DW_RLE_startx_length;
        if (kind == DW_RLE_end_of_list || kind > DW_RLE_start_length)
            return;
        uint64_t first = kind == DW_RLE_offset_pair ? cursor_uleb(&cursor)
                                                    : read_address(unit, &cursor, indexed);
        if (kind == DW_RLE_offset_pair)
            add_offsets(reader, first, cursor_uleb(&cursor));
        else if (kind == DW_RLE_base_address || kind == DW_RLE_base_addressx)
            set_base(reader, first);
        else if (kind == DW_RLE_start_end || kind == DW_RLE_startx_endx)
            add_range(reader, first, read_address(unit, &cursor, indexed));
        else
            add_range(reader, first, first + cursor_uleb(&cursor));
    }
}

void ranges_read(const struct entry *entry, uint32_t value, layer_vector *layers)
{
    const struct dwarf_unit *unit = entry->unit;
    struct range_reader reader = {.unit = unit,
                                  .dwarf = unit->file->dwarf,
                                  .base = (unit->skeleton ? unit->skeleton : unit)->base_address,
                                  .value = value,
                                  .layers = layers};
    struct form_value list = entry->values[ATTRIBUTE_RANGES];
    struct form_value high = entry->values[ATTRIBUTE_HIGH_PC];
    if (list.form == DW_FORM_rnglistx) {
        struct cursor slot = dwarf_cursor(unit->file, DWARF_RNGLISTS,
                                          unit->range_lists_base + list.number * unit->offset_size);
        read_list(&reader, unit->range_lists_base + cursor_number(&slot, unit->offset_size));
    } else if (list.form) {
        (unit->version >= 5 ? read_list : read_pairs)(&reader, list.number);
    } else if (high.form) {
        uint64_t start = form_address(unit, entry->values[ATTRIBUTE_LOW_PC]);
        add_range(&reader, start,
                  form_is_address(high) ? form_address(unit, high) : start + high.number);
    }
}
