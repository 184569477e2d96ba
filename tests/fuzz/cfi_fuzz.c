/* A byte of choices, the size of an .eh_frame_hdr, that header, and call frame information. */
#include "unwind/cfi_program.h"
#include "unwind/frame_state.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void evaluate(const struct cfi_table *table, struct frame_state *state, struct term term)
{
    uint64_t cfa = 16, result = 0;
    if (term.kind == TERM_VALUE_EXPRESSION || term.kind == TERM_STORED_EXPRESSION)
        frame_evaluate(state, cfi_expression(table, term), &cfa, &result);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    uint8_t choices = cursor_u8(&input);
    struct cursor header = cursor_split(&input, cursor_u8(&input));
    const struct arch *arch = arch_of_isa(choices & 1 ? ISA_I386 : ISA_X86_64);
    struct cfi_table table = {.word_size = arch->word_size,
                              .big_endian = choices & 2,
                              .is_debug_frame = choices & 4,
                              .frames = {input.next, cursor_remaining(&input), 0x100},
                              .header = {header.next, cursor_remaining(&header), 0}};
    struct unwind_input memory = {arch, table.big_endian, .stack = data, .stack_size = size};
    struct frame_state state = {&memory, {.known = 0xfff}, choices & 1 ? UINT32_MAX : UINT64_MAX};
    for (uint64_t address = 0; address < 0x200; address += 0x1f) {
        struct cfi_entry entry;
        struct frame_rule rule;
        cfi_find_bounds(&table, address, &(struct address_range){0});
        if (!cfi_find_entry(&table, address, &entry))
            continue;
        cfi_rule_at(&table, &entry, address, &rule);
        evaluate(&table, &state, rule.cfa);
        evaluate(&table, &state, rule.pc);
        for (unsigned i = 0; i < rule.changed_count; i++)
            evaluate(&table, &state, rule.changed[i]);
    }
    cfi_table_deinit(&table);
    return 0;
}
