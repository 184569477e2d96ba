#include "binary/elf/contents.h"
#include "unit.h"
#include <sys/mman.h>

enum {
    SIZE = 1 << 20
};

static void a_file_that_shrinks_reads_as_zeroes(void **state)
{
    AUTO_CLOSE int file = memfd_create("shrinks", MFD_CLOEXEC);
    assert_int_equal(pwrite(file, "x", 1, SIZE - 1), 1);
    AUTO(contents_deinit) struct contents mapped = {0};
    AUTO(contents_deinit) struct contents copied = {0};
    assert_ok(contents_map(file, SIZE, &mapped));
    assert_ok(contents_read(file, SIZE, &copied));
    const volatile uint8_t *last = &mapped.bytes[SIZE - 1];
    assert_true(last[0] == 'x' && last[1] == 0);

    assert_int_equal(ftruncate(file, 0), 0);
    assert_int_equal(*last, 0);
    assert_int_equal(copied.bytes[SIZE - 1], 'x');
    assert_fails(contents_read(file, SIZE, &(struct contents){0}), "shrank");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_file_that_shrinks_reads_as_zeroes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
