#include "binary/dwarf/line_program.h"

#include "binary/dwarf/forms.h"
#include <dwarf.h>

enum {
    FILE_NUMBER_LIMIT = (1 << 30) - 1
};

/* From DWARF 5, a list describes its own columns. */
static void read_described_list(const struct dwarf_unit *unit, struct cursor *cursor,
                                listed_file_vector *list)
{
    uint8_t column_count = cursor_u8(cursor);
    const struct cursor first_column = *cursor;
    for (unsigned i = 0; i < 2U * column_count; i++)
        cursor_uleb(cursor);
    uint64_t count = cursor_uleb(cursor);
    if (count > cursor_remaining(cursor))
        cursor_fail(cursor);
    for (; count && !cursor->failed && dwarf_allow(unit->file->dwarf); count--) {
        struct listed_file file = {0};
        struct cursor columns = first_column;
        for (unsigned i = 0; i < column_count; i++) {
            uint64_t content = cursor_uleb(&columns);
            struct form_value value = form_read(unit, cursor, cursor_uleb(&columns));
            if (content == DW_LNCT_path)
                file.name = form_string(unit, value);
            else if (content == DW_LNCT_directory_index)
                file.folder = value.number;
            else if (content == DW_LNCT_timestamp)
                file.modified_time = value.number;
            else if (content == DW_LNCT_size)
                file.size = value.number;
            else if (content == DW_LNCT_MD5 && value.form == DW_FORM_data16)
                file.md5 = value.bytes;
        }
        vector_push(list, file);
    }
}

static void read_plain_lists(const struct dwarf_unit *unit, struct cursor *cursor,
                             struct line_header *header)
{
    struct dwarf *dwarf = unit->file->dwarf;
    header->first_file = 1;
    vector_push(&header->folders, (struct listed_file){.name = unit->folder});
    for (const char *name = NULL; *(name = cursor_string(cursor)) && dwarf_allow(dwarf);)
        vector_push(&header->folders, (struct listed_file){.name = name});
    for (const char *name = NULL; *(name = cursor_string(cursor)) && dwarf_allow(dwarf);) {
        struct listed_file file = {.name = name, .folder = cursor_uleb(cursor)};
        file.modified_time = cursor_uleb(cursor);
        file.size = cursor_uleb(cursor);
        vector_push(&header->files, file);
    }
}

void line_header_read(struct dwarf_unit *unit, struct line_header *header)
{
    *header = (struct line_header){0};
    if (!unit->has_lines)
        return;
    struct dwarf_unit sizes = *unit; /* the table has an offset size of its own */
    struct cursor rest = dwarf_cursor(unit->file, DWARF_LINE, unit->lines_offset);
    struct cursor body = dwarf_take_unit(&rest, &sizes.offset_size);
    uint16_t version = cursor_u16(&body);
    if (version >= 5)
        cursor_u16(&body); /* the sizes of addresses and of segments */
    struct cursor cursor = cursor_split(&body, cursor_number(&body, sizes.offset_size));
    header->instruction_size = cursor_u8(&cursor);
    if (version >= 4)
        cursor_u8(&cursor); /* operations in an instruction, for VLIW */
    header->starts_as_statement = cursor_u8(&cursor);
    header->line_base = (int8_t)cursor_u8(&cursor);
    header->line_range = cursor_u8(&cursor);
    header->first_special = cursor_u8(&cursor);
    header->operand_counts = cursor_bytes(&cursor, header->first_special - UINT64_C(1));
    if (version >= 5) {
        read_described_list(&sizes, &cursor, &header->folders);
        read_described_list(&sizes, &cursor, &header->files);
    } else {
        read_plain_lists(unit, &cursor, header);
    }
    header->program = body;
    if (cursor.failed || version < 2 || version > 5 || !header->line_range) {
        dwarf_damaged(unit->file->dwarf);
        line_header_deinit(header);
    }
}

void line_header_deinit(struct line_header *header)
{
    vector_deinit(&header->folders);
    vector_deinit(&header->files);
    *header = (struct line_header){0};
}

struct line_machine {
    struct dwarf *dwarf;
    const struct line_header *header;
    struct cursor cursor;
    struct line_row row;
    line_row_vector *rows, *dropped;
    size_t sequence_start;
    bool out_of_order;
};

static void begin_sequence(struct line_machine *machine)
{
    machine->row = (struct line_row){
        .line = 1, .file = 1, .is_statement = machine->header->starts_as_statement};
    machine->sequence_start = machine->rows->count;
    machine->out_of_order = false;
}

static void emit_row(struct line_machine *machine)
{
    line_row_vector *rows = machine->rows;
    machine->out_of_order |=
        rows->count > machine->sequence_start && machine->row.address < vector_last(rows)->address;
    vector_push(rows, machine->row);
    machine->row.discriminator = 0;
}

static void end_sequence(struct line_machine *machine)
{
    machine->row.ends_sequence = true;
    emit_row(machine);
    struct address_range range = {machine->rows->items[machine->sequence_start].address,
                                  machine->row.address};
    if (machine->out_of_order || !dwarf_is_live(machine->dwarf, range)) {
        for (size_t i = machine->sequence_start; machine->dropped && i < machine->rows->count; i++)
            vector_push(machine->dropped, machine->rows->items[i]);
        machine->rows->count = machine->sequence_start;
    }
    begin_sequence(machine);
}

static void run_extended(struct line_machine *machine)
{
    struct cursor operands = cursor_split(&machine->cursor, cursor_uleb(&machine->cursor));
    uint8_t opcode = cursor_u8(&operands);
    if (opcode == DW_LNE_end_sequence)
        end_sequence(machine);
    else if (opcode == DW_LNE_set_address)
        machine->row.address = cursor_number(&operands, cursor_remaining(&operands));
    else if (opcode == DW_LNE_set_discriminator)
        machine->row.discriminator = (uint32_t)cursor_uleb(&operands);
}

static void advance(struct line_machine *machine, uint64_t instructions)
{
    machine->row.address += instructions * machine->header->instruction_size;
}

static void run_standard(struct line_machine *machine, uint8_t opcode)
{
    const struct line_header *header = machine->header;
    struct cursor *cursor = &machine->cursor;
    switch (opcode) {
    case DW_LNS_copy:
        emit_row(machine);
        break;
    case DW_LNS_advance_pc:
        advance(machine, cursor_uleb(cursor));
        break;
    case DW_LNS_advance_line:
        machine->row.line += (uint32_t)cursor_sleb(cursor);
        break;
    case DW_LNS_set_file:
        machine->row.file = cursor_uleb(cursor) & FILE_NUMBER_LIMIT;
        break;
    case DW_LNS_negate_stmt:
        machine->row.is_statement = !machine->row.is_statement;
        break;
    case DW_LNS_const_add_pc:
        advance(machine, (255U - header->first_special) / header->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        machine->row.address += cursor_u16(cursor);
        break;
    default:
        for (unsigned i = 0; i < header->operand_counts[opcode - 1]; i++)
            cursor_uleb(cursor);
    }
}

void line_program_run(struct dwarf *dwarf, const struct line_header *header, line_row_vector *rows,
                      line_row_vector *dropped)
{
    struct line_machine machine = {dwarf, header, header->program, .rows = rows,
                                   .dropped = dropped};
    begin_sequence(&machine);
    while (cursor_remaining(&machine.cursor) && dwarf_allow(dwarf)) {
        uint8_t opcode = cursor_u8(&machine.cursor);
        if (opcode >= header->first_special) {
            unsigned special = opcode - header->first_special;
            advance(&machine, special / header->line_range);
            machine.row.line += (uint32_t)header->line_base + special % header->line_range;
            emit_row(&machine);
        } else if (opcode) {
            run_standard(&machine, opcode);
        } else {
            run_extended(&machine);
        }
    }
    if (machine.cursor.failed)
        dwarf_damaged(dwarf);
    rows->count = machine.sequence_start;
}
