/* Call stacks from the path alone, as for firmware, where no stack pointer is known. */
#include "unit.h"

#include "recording/trace/follower.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_return_past_frames_and_through_a_thunk),
        cmocka_unit_test(test_handlers_end_where_they_began_or_just_after),
        cmocka_unit_test(test_a_scheduler_resumes_each_task_with_its_callers),
        cmocka_unit_test(test_returns_to_nowhere_do_not_pile_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
