#include "base/file.h"
#include "binary/search/proc_maps.h"
#include "unit.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

static void a_query_agrees_with_the_text(void **state)
{
    AUTO_CLOSE int code = memfd_create("two\nlines", MFD_CLOEXEC);
    assert_ptr_not_equal(mmap(NULL, 1, PROT_EXEC, MAP_SHARED, code, 1 << 16), MAP_FAILED);
    AUTO_CLOSE int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *text = file_read_text("/proc/self/maps");
    struct proc_mapping listed, found;
    char path[PATH_MAX];
    assert_false(proc_maps_query(maps, 0, &found, path));
    if (errno == ENOTTY)
        skip(); /* the kernel is too old */
    size_t compared = 0;
    for (char *rest = text; proc_maps_next(&rest, &listed);) {
        if (!listed.executable || !strcmp(listed.path, "[vsyscall]"))
            continue;
        assert_true(proc_maps_query(maps, listed.end - 1, &found, path));
        assert_string_equal(found.path, listed.path);
        assert_true(found.start == listed.start && found.end == listed.end);
        assert_true(found.file_offset == listed.file_offset);
        assert_true(found.device == listed.device && found.inode == listed.inode);
        assert_true(found.readable == listed.readable && found.writable == listed.writable);
        assert_true(found.executable && found.shared == listed.shared);
        compared++;
    }
    assert_true(compared >= 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_query_agrees_with_the_text)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
