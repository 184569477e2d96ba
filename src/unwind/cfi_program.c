/* Runs the instructions of call frame information, to get the rule for one address. */
#include "unwind/cfi_program.h"

#include <dwarf.h>

enum {
    SAVED_ROW_LIMIT = 8,
    OPERAND_BITS = 0x3f
};

struct row {
    struct term cfa;
    struct term columns[ARCH_REGISTER_COUNT];
    uint64_t given; /* bit N: columns[N] holds a rule; the others keep their values */
};

struct program {
    const struct cfi_table *table;
    const struct cfi_entry *entry;
    struct cursor code;
    uint64_t location;
    struct row row, initial;
    unsigned saved_count;
    struct row *saved; /* SAVED_ROW_LIMIT of them */
};

/* Columns beyond the general registers, such as those of vector registers, are of no use here. */
static void set_column(struct program *program, uint64_t column, struct term term)
{
    if (column < ARCH_REGISTER_COUNT) {
        program->row.columns[column] = term;
        program->row.given |= UINT64_C(1) << column;
    }
}

static void restore_column(struct program *program, uint64_t column)
{
    if (column < ARCH_REGISTER_COUNT) {
        uint64_t bit = UINT64_C(1) << column;
        program->row.columns[column] = program->initial.columns[column];
        program->row.given = (program->row.given & ~bit) | (program->initial.given & bit);
    }
}

static int64_t read_factored(struct program *program, bool is_signed)
{
    uint64_t count =
        is_signed ? (uint64_t)cursor_sleb(&program->code) : cursor_uleb(&program->code);
    return (int64_t)(count * (uint64_t)program->entry->data_alignment);
}

static struct term read_expression(struct program *program, enum term_kind kind)
{
    int64_t position = program->code.next - program->table->frames.bytes;
    cursor_bytes(&program->code, cursor_uleb(&program->code));
    return term_of(kind, 0, position);
}

static struct term in_register(uint64_t number, int64_t offset)
{
    return term_of(number < ARCH_REGISTER_COUNT ? TERM_VALUE : TERM_UNKNOWN, number, offset);
}

/* The instructions that begin with a column. False if `opcode` is none of them. */
static bool run_column_instruction(struct program *program, uint8_t opcode)
{
    uint64_t column = cursor_uleb(&program->code);
    struct term term = {0};
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        term = term_of(TERM_STORED, BASE_CFA,
                       read_factored(program, opcode == DW_CFA_offset_extended_sf));
        break;
    case DW_CFA_GNU_negative_offset_extended:
        term = term_of(TERM_STORED, BASE_CFA, (int64_t) - (uint64_t)read_factored(program, false));
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        term =
            term_of(TERM_VALUE, BASE_CFA, read_factored(program, opcode == DW_CFA_val_offset_sf));
        break;
    case DW_CFA_restore_extended:
        restore_column(program, column);
        return true;
    case DW_CFA_undefined:
        break;
    case DW_CFA_same_value:
        term = in_register(column, 0);
        break;
    case DW_CFA_register:
        term = in_register(cursor_uleb(&program->code), 0);
        break;
    case DW_CFA_expression:
        term = read_expression(program, TERM_STORED_EXPRESSION);
        break;
    case DW_CFA_val_expression:
        term = read_expression(program, TERM_VALUE_EXPRESSION);
        break;
    default:
        return false;
    }
    set_column(program, column, term);
    return true;
}

static bool run_cfa_instruction(struct program *program, uint8_t opcode)
{
    struct term *cfa = &program->row.cfa;
    struct cursor *code = &program->code;
    uint64_t base = cfa->kind == TERM_VALUE ? cfa->base : ARCH_NO_REGISTER;
    switch (opcode) {
    case DW_CFA_def_cfa:
        base = cursor_uleb(code);
        __attribute__((fallthrough));
    case DW_CFA_def_cfa_offset:
        *cfa = in_register(base, (int64_t)cursor_uleb(code));
        return true;
    case DW_CFA_def_cfa_sf:
        base = cursor_uleb(code);
        __attribute__((fallthrough));
    case DW_CFA_def_cfa_offset_sf:
        *cfa = in_register(base, read_factored(program, true));
        return true;
    case DW_CFA_def_cfa_register:
        *cfa = in_register(cursor_uleb(code), cfa->kind == TERM_VALUE ? cfa->offset : 0);
        return true;
    case DW_CFA_def_cfa_expression:
        *cfa = read_expression(program, TERM_VALUE_EXPRESSION);
        return true;
    default:
        return run_column_instruction(program, opcode);
    }
}

static bool advance(struct program *program, uint64_t steps)
{
    program->location += steps * program->entry->code_alignment;
    return true;
}

static bool run_instruction(struct program *program)
{
    struct cursor *code = &program->code;
    uint8_t opcode = cursor_u8(code), operand = opcode & OPERAND_BITS;
    switch (opcode > OPERAND_BITS ? opcode - operand : opcode) {
    case DW_CFA_advance_loc:
        return advance(program, operand);
    case DW_CFA_advance_loc1:
        return advance(program, cursor_u8(code));
    case DW_CFA_advance_loc2:
        return advance(program, cursor_u16(code));
    case DW_CFA_advance_loc4:
        return advance(program, cursor_u32(code));
    case DW_CFA_set_loc:
        program->location =
            cfi_read_pointer(program->table, code, program->entry->pointer_encoding);
        return true;
    case DW_CFA_offset:
        set_column(program, operand, term_of(TERM_STORED, BASE_CFA, read_factored(program, false)));
        return true;
    case DW_CFA_restore:
        restore_column(program, operand);
        return true;
    case DW_CFA_remember_state:
        if (program->saved_count == SAVED_ROW_LIMIT)
            return false;
        program->saved[program->saved_count++] = program->row;
        return true;
    case DW_CFA_restore_state:
        if (!program->saved_count)
            return false;
        program->row = program->saved[--program->saved_count];
        return true;
    case DW_CFA_GNU_args_size:
        cursor_uleb(code);
        return true;
    case DW_CFA_AARCH64_negate_ra_state: /* signatures are always stripped */
    case DW_CFA_nop:
        return true;
    default:
        return run_cfa_instruction(program, opcode);
    }
}

static bool run_until(struct program *program, struct cursor code, uint64_t address)
{
    program->code = code;
    while (cursor_remaining(&program->code) && program->location <= address)
        if (!run_instruction(program))
            return false;
    return !program->code.failed;
}

void cfi_rule_at(const struct cfi_table *table, const struct cfi_entry *entry, uint64_t address,
                 struct frame_rule *rule)
{
    struct row saved[SAVED_ROW_LIMIT];
    struct program program = {
        .table = table, .entry = entry, .location = entry->start, .saved = saved};
    const struct row *row = &program.row;
    uint64_t return_column = entry->return_column;
    *rule = (struct frame_rule){.origin = RULE_BAD};
    if (return_column >= ARCH_REGISTER_COUNT ||
        !run_until(&program, entry->initial_instructions, address))
        return;
    program.initial = *row;
    if (!run_until(&program, entry->instructions, address))
        return;

    rule->cfa = row->cfa;
    rule->pc = row->given >> return_column & 1 ? row->columns[return_column]
                                               : in_register(return_column, 0);
    if (rule->pc.kind != TERM_UNKNOWN && rule->cfa.kind == TERM_UNKNOWN)
        return;
    rule->origin = table->is_debug_frame ? RULE_DEBUG_FRAME : RULE_EH_FRAME;
    rule->flags = RULE_TRUSTED | (entry->is_signal_frame ? RULE_SIGNAL : 0) |
                  (rule->pc.kind == TERM_UNKNOWN ? RULE_OUTERMOST : 0);
    for (unsigned column = 0; column < ARCH_REGISTER_COUNT; column++)
        if (row->given >> column & 1 && column != return_column &&
            !term_equal(row->columns[column], in_register(column, 0)))
            rule_change(rule, column, row->columns[column]);
}

struct cursor cfi_expression(const struct cfi_table *table, struct term term)
{
    struct cursor cursor = cfi_cursor(table, (uint32_t)term.offset);
    return cursor_split(&cursor, cursor_uleb(&cursor));
}
