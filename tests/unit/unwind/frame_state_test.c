#include "unit.h"

#include "unwind/frame_state.h"

#include <dwarf.h>

#define BYTES(...) \
    cursor_over((const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

enum {
    RSP = 7,
    STACK = 0x7000
};

static const uint64_t stack[] = {0x1122334455667788, 42};

/* The result, or minus the reason for having none. */
static int64_t evaluate(uint64_t pc, struct cursor expression)
{
    struct unwind_input input = {.arch = arch_of_isa(ISA_X86_64),
                                 .stack = (const uint8_t *)stack,
                                 .stack_address = STACK,
                                 .stack_size = sizeof(stack)};
    struct frame_state state = {&input, {pc, {[RSP] = STACK}, 1 << RSP}, UINT64_MAX};
    uint64_t result = 0;
    return frame_evaluate(&state, expression, NULL, &result) ? (int64_t)result
                                                             : -(int64_t)state.failure;
}

static void a_plt_entry_has_pushed_a_word_from_its_eleventh_byte(void **state)
{
    for (uint64_t pc = 0x1020; pc < 0x1030; pc++)
        assert_int_equal(
            evaluate(pc, BYTES(DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and, DW_OP_lit11,
                               DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus)),
            STACK + (pc % 16 < 11 ? 8 : 16));
}

static void operations_give_what_dwarf_says(void **state)
{
    assert_int_equal(evaluate(0, BYTES(DW_OP_breg7, 8, DW_OP_deref)), 42);
    assert_int_equal(evaluate(0, BYTES(DW_OP_bregx, RSP, 1, DW_OP_deref_size, 2)), 0x6677);
    assert_int_equal(evaluate(0, BYTES(DW_OP_lit7, DW_OP_lit2, DW_OP_minus)), 5);
    assert_int_equal(evaluate(0, BYTES(DW_OP_const1s, 0xf8, DW_OP_lit2, DW_OP_div, DW_OP_abs)), 4);
    assert_int_equal(evaluate(0, BYTES(DW_OP_const2s, 0xff, 0xff, DW_OP_lit0, DW_OP_lt)), 1);
    assert_int_equal(evaluate(0, BYTES(DW_OP_lit1, DW_OP_lit2, DW_OP_lit3, DW_OP_rot)), 2);
    assert_int_equal(
        evaluate(0, BYTES(DW_OP_lit1, DW_OP_lit2, DW_OP_lit3, DW_OP_rot, DW_OP_pick, 2)), 3);
    assert_int_equal(evaluate(0, BYTES(DW_OP_lit9, DW_OP_lit1, DW_OP_bra, 1, 0, DW_OP_lit5)), 9);
}

static void each_failure_has_its_reason(void **state)
{
    assert_int_equal(evaluate(0, BYTES(DW_OP_breg6, 0)), -STACK_NO_REGISTER);
    assert_int_equal(evaluate(0, BYTES(DW_OP_breg7, 9, DW_OP_deref)), -STACK_COPY_ENDED);
    assert_int_equal(evaluate(0, BYTES(DW_OP_lit8, DW_OP_deref)), -STACK_OTHER_STACK);
    assert_int_equal(evaluate(0, BYTES(DW_OP_lit1, DW_OP_plus)), -STACK_BAD_RULE);
    assert_int_equal(evaluate(0, BYTES(DW_OP_lit1, DW_OP_lit0, DW_OP_div)), -STACK_BAD_RULE);
    assert_int_equal(evaluate(0, BYTES(DW_OP_skip, 0xfd, 0xff)), -STACK_BAD_RULE);
    assert_int_equal(evaluate(0, BYTES(DW_OP_skip, 0xf0, 0xff)), -STACK_BAD_RULE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plt_entry_has_pushed_a_word_from_its_eleventh_byte),
        cmocka_unit_test(operations_give_what_dwarf_says),
        cmocka_unit_test(each_failure_has_its_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
