/* Call stacks from the path alone, as for firmware, and under runtimes that play with stacks. */
#include "unit.h"

#include "recording/trace/shadow_stack.h"

enum {
    FAR = 0x9000
}; /* where the instructions that return are */

static void call(struct follower *follower, uint32_t returns_to)
{
    follower_transfer(follower, &(struct transfer){TRANSFER_CALL, .block = 1, .after = returns_to});
}

static void interrupt(struct follower *follower, uint32_t at)
{
    follower_push(follower, (struct live_frame){frame_of_interruption(1), at});
}

static struct stack_edit leave(struct follower *follower, enum transfer_kind kind, uint32_t target,
                               bool thumb)
{
    return follower_transfer(
        follower, &(struct transfer){kind, .after = FAR, .target = target, .thumb = thumb});
}

static void assert_top(const struct follower *follower, size_t depth, uint32_t address)
{
    assert_int_equal(follower->current->frames.count - 1, depth);
    if (depth)
        assert_int_equal(vector_last(&follower->current->frames)->address, address);
}

static void test_return_past_frames_and_through_a_thunk(void **state)
{
    AUTO(follower_deinit) struct follower follower;
    follower_init(&follower, false);
    for (uint32_t address = 0x100; address <= 0x400; address += 0x100)
        call(&follower, address);
    call(&follower, FAR - 8);
    assert_int_equal(leave(&follower, TRANSFER_RETURN, 0x5000, false).pops, 1);
    assert_int_equal(leave(&follower, TRANSFER_RETURN, 0x200, false).pops, 3);
    assert_top(&follower, 1, 0x100);
}

static void test_handlers_end_where_they_began_or_just_after(void **state)
{
    AUTO(follower_deinit) struct follower follower;
    follower_init(&follower, false);
    call(&follower, 0x100);
    interrupt(&follower, 0x200);
    call(&follower, 0x300);
    interrupt(&follower, 0x400);
    leave(&follower, TRANSFER_EXCEPTION_RETURN, 0x404, false);
    assert_top(&follower, 3, 0x300);
    leave(&follower, TRANSFER_EXCEPTION_RETURN, 0x200, false);
    assert_top(&follower, 1, 0x100);
}

static void test_a_scheduler_resumes_each_task_with_its_callers(void **state)
{
    AUTO(follower_deinit) struct follower follower;
    follower_init(&follower, false);
    call(&follower, 0x100);
    call(&follower, 0x180);
    interrupt(&follower, 0x200);
    assert_true(leave(&follower, TRANSFER_RETURN, 0x1000, true).switched);
    assert_top(&follower, 0, 0);
    call(&follower, 0x1100);
    interrupt(&follower, 0x1200);
    leave(&follower, TRANSFER_RETURN, 0x200, true);
    assert_top(&follower, 2, 0x180);
    interrupt(&follower, 0x240);
    leave(&follower, TRANSFER_RETURN, 0x1200, true);
    assert_top(&follower, 1, 0x1100);
}

static void test_returns_to_nowhere_do_not_pile_up(void **state)
{
    AUTO(follower_deinit) struct follower follower;
    follower_init(&follower, false);
    for (uint32_t i = 0; i < 2000; i++) {
        call(&follower, 0x100);
        leave(&follower, TRANSFER_RETURN, 0x20000 + i, false);
    }
    assert_top(&follower, 0, 0);
    assert_true(follower.current->cut && follower.suspended.count <= 256);
}

static void call_at(struct follower *follower, uint32_t returns_to, uint32_t slot)
{
    follower_transfer(follower,
                      &(struct transfer){TRANSFER_CALL, 1, returns_to, .stack_pointer = slot});
}

static void load(struct follower *follower, uint32_t stack_pointer)
{
    follower->loaded = true;
    follower->loaded_pointer = stack_pointer;
}

static void test_a_stack_that_is_copied_keeps_its_callers(void **state)
{
    AUTO(follower_deinit) struct follower follower;
    follower_init(&follower, true);
    call_at(&follower, 0x100, 0x10000f00);
    call_at(&follower, 0x200, 0x10000e00);
    call_at(&follower, 0x300, 0x10000d00);
    load(&follower, 0x70000000);
    call_at(&follower, 0x400, 0x6ffffff8);
    assert_top(&follower, 1, 0x400);
    load(&follower, 0x20000d08);
    leave(&follower, TRANSFER_JUMP, 0x300, false);
    assert_top(&follower, 2, 0x200);
    load(&follower, 0x20000e08);
    leave(&follower, TRANSFER_JUMP, 0x150, false);
    assert_top(&follower, 1, 0x100);
}

static void test_a_load_in_a_large_frame_is_no_switch(void **state)
{
    AUTO(follower_deinit) struct follower follower;
    follower_init(&follower, true);
    call_at(&follower, 0x100, 0x10000f00);
    call_at(&follower, 0x200, 0x10000e00);
    load(&follower, 0x10000e00 - 100000);
    assert_false(leave(&follower, TRANSFER_RETURN, 0x200, false).switched);
    assert_top(&follower, 1, 0x100);
}

static void test_a_rewritten_return_does_not_unwind(void **state)
{
    AUTO(follower_deinit) struct follower follower;
    follower_init(&follower, true);
    for (uint32_t i = 1; i <= 6; i++)
        call_at(&follower, i * 0x100, 0x10000000 - i * 64);
    leave(&follower, TRANSFER_RETURN, 0x100, false);
    assert_top(&follower, 6, 0x600);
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
