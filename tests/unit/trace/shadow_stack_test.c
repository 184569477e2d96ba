/* Call stacks from the path alone, as for firmware, and under runtimes that play with stacks. */
#include "unit.h"

#include "recording/trace/shadow_stack.h"

enum {
    FAR = 0x9000 /* where the instructions that return are */
};

static void call(struct shadow_stack *shadow, uint32_t returns_to)
{
    shadow_stack_transfer(shadow,
                          &(struct transfer){TRANSFER_CALL, .block = 1, .after = returns_to});
}

static void interrupt(struct shadow_stack *shadow, uint32_t at)
{
    shadow_stack_push(shadow, (struct live_frame){frame_of_interruption(1), at});
}

static struct stack_edit leave(struct shadow_stack *shadow, enum transfer_kind kind,
                               uint32_t target, bool thumb)
{
    return shadow_stack_transfer(
        shadow, &(struct transfer){kind, .after = FAR, .target = target, .thumb = thumb});
}

static void assert_top(const struct shadow_stack *shadow, size_t depth, uint32_t address)
{
    assert_int_equal(shadow->current->frames.count - 1, depth);
    if (depth)
        assert_int_equal(vector_last(&shadow->current->frames)->address, address);
}

static void test_return_past_frames_and_through_a_thunk(void **state)
{
    AUTO(shadow_stack_deinit) struct shadow_stack shadow;
    shadow_stack_init(&shadow, false);
    for (uint32_t address = 0x100; address <= 0x400; address += 0x100)
        call(&shadow, address);
    call(&shadow, FAR - 8);
    assert_int_equal(leave(&shadow, TRANSFER_RETURN, 0x5000, false).pops, 1);
    assert_int_equal(leave(&shadow, TRANSFER_RETURN, 0x200, false).pops, 3);
    assert_top(&shadow, 1, 0x100);
}

static void test_handlers_end_where_they_began_or_just_after(void **state)
{
    AUTO(shadow_stack_deinit) struct shadow_stack shadow;
    shadow_stack_init(&shadow, false);
    call(&shadow, 0x100);
    interrupt(&shadow, 0x200);
    call(&shadow, 0x300);
    interrupt(&shadow, 0x400);
    leave(&shadow, TRANSFER_EXCEPTION_RETURN, 0x404, false);
    assert_top(&shadow, 3, 0x300);
    leave(&shadow, TRANSFER_EXCEPTION_RETURN, 0x200, false);
    assert_top(&shadow, 1, 0x100);
}

static void test_a_scheduler_resumes_each_task_with_its_callers(void **state)
{
    AUTO(shadow_stack_deinit) struct shadow_stack shadow;
    shadow_stack_init(&shadow, false);
    call(&shadow, 0x100);
    call(&shadow, 0x180);
    interrupt(&shadow, 0x200);
    assert_true(leave(&shadow, TRANSFER_RETURN, 0x1000, true).switched);
    assert_top(&shadow, 0, 0);
    call(&shadow, 0x1100);
    interrupt(&shadow, 0x1200);
    leave(&shadow, TRANSFER_RETURN, 0x200, true);
    assert_top(&shadow, 2, 0x180);
    interrupt(&shadow, 0x240);
    leave(&shadow, TRANSFER_RETURN, 0x1200, true);
    assert_top(&shadow, 1, 0x1100);
}

static void test_returns_to_nowhere_do_not_pile_up(void **state)
{
    AUTO(shadow_stack_deinit) struct shadow_stack shadow;
    shadow_stack_init(&shadow, false);
    for (uint32_t i = 0; i < 2000; i++) {
        call(&shadow, 0x100);
        leave(&shadow, TRANSFER_RETURN, 0x20000 + i, false);
    }
    assert_top(&shadow, 0, 0);
    assert_true(shadow.current->cut && shadow.suspended.count <= 256);
}

static void call_at(struct shadow_stack *shadow, uint32_t returns_to, uint32_t slot)
{
    shadow_stack_transfer(shadow,
                          &(struct transfer){TRANSFER_CALL, 1, returns_to, .stack_pointer = slot});
}

static void load(struct shadow_stack *shadow, uint32_t stack_pointer)
{
    shadow->loaded = true;
    shadow->loaded_pointer = stack_pointer;
}

static void test_a_stack_that_is_copied_keeps_its_callers(void **state)
{
    AUTO(shadow_stack_deinit) struct shadow_stack shadow;
    shadow_stack_init(&shadow, true);
    call_at(&shadow, 0x100, 0x10000f00);
    call_at(&shadow, 0x200, 0x10000e00);
    call_at(&shadow, 0x300, 0x10000d00);
    load(&shadow, 0x70000000);
    call_at(&shadow, 0x400, 0x6ffffff8);
    assert_top(&shadow, 1, 0x400);
    load(&shadow, 0x20000d08);
    leave(&shadow, TRANSFER_JUMP, 0x300, false);
    assert_top(&shadow, 2, 0x200);
    load(&shadow, 0x20000e08);
    leave(&shadow, TRANSFER_JUMP, 0x150, false);
    assert_top(&shadow, 1, 0x100);
}

static void test_a_load_in_a_large_frame_is_no_switch(void **state)
{
    AUTO(shadow_stack_deinit) struct shadow_stack shadow;
    shadow_stack_init(&shadow, true);
    call_at(&shadow, 0x100, 0x10000f00);
    call_at(&shadow, 0x200, 0x10000e00);
    load(&shadow, 0x10000e00 - 100000);
    assert_false(leave(&shadow, TRANSFER_RETURN, 0x200, false).switched);
    assert_top(&shadow, 1, 0x100);
}

static void test_a_rewritten_return_does_not_unwind(void **state)
{
    AUTO(shadow_stack_deinit) struct shadow_stack shadow;
    shadow_stack_init(&shadow, true);
    for (uint32_t i = 1; i <= 6; i++)
        call_at(&shadow, i * 0x100, 0x10000000 - i * 64);
    leave(&shadow, TRANSFER_RETURN, 0x100, false);
    assert_top(&shadow, 6, 0x600);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_return_past_frames_and_through_a_thunk),
        cmocka_unit_test(test_handlers_end_where_they_began_or_just_after),
        cmocka_unit_test(test_a_scheduler_resumes_each_task_with_its_callers),
        cmocka_unit_test(test_returns_to_nowhere_do_not_pile_up),
        cmocka_unit_test(test_a_stack_that_is_copied_keeps_its_callers),
        cmocka_unit_test(test_a_load_in_a_large_frame_is_no_switch),
        cmocka_unit_test(test_a_rewritten_return_does_not_unwind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
