/* Names and paths as text: demangling, source paths and the lines of /proc/PID/maps. */
#include "base/buffer.h"
#include "binary/search/proc_maps.h"
#include "binary/source/source_path.h"
#include "binary/symbols/demangle.h"
#include "unit.h"

static void check_and_free(char *text, const char *expected)
{
    assert_string_equal(text, expected);
    free(text);
}

static void names_are_demangled(void **state)
{
    check_and_free(demangle("_ZN2ns3Box4areaEi"), "ns::Box::area(int)");
    check_and_free(demangle_without_parameters("_ZN2ns3Box4areaEi"), "ns::Box::area");
    check_and_free(demangle("_Z5twiceIiET_S0_"), "twice<int>(int)");
    check_and_free(demangle("_Z4worki.cold"), "work(int) [clone .cold]");
    check_and_free(demangle("_Znwm@plt"), "operator new(unsigned long)@plt");
    check_and_free(demangle("_Znwm@@GLIBCXX_3.4"), "operator new(unsigned long)");
    check_and_free(demangle("memcpy@GLIBC_2.2.5"), "memcpy");
    check_and_free(demangle("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
    check_and_free(demangle("_RNvNtCs1234_7mycrate3foo3bar"), "mycrate::foo::bar");
}

static void other_names_stay_as_they_are(void **state)
{
    const char *names[] = {"", "f", "_Z", "_Zbroken", "_Reset", "@", "JS:*f /n/@scope/a.js:1:2"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        check_and_free(demangle(names[i]), names[i]);
}

static void a_name_that_doubles_at_each_step_stays_mangled(void **state)
{
    AUTO(buffer_deinit) struct buffer name = {0};
    buffer_append_string(&name, "_Z1f1AIiiE");
    for (const char *step = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *step; step++)
        buffer_printf(&name, "S_IS%c_S%c_E", *step, *step);
    check_and_free(demangle(buffer_string(&name)), buffer_string(&name));
}

static void source_paths_have_one_spelling(void **state)
{
    check_and_free(source_path_join("/build", "../src", "./a.c"), "/src/a.c");
    check_and_free(source_path_join("/build", "/usr//include", "a.h"), "/usr/include/a.h");
    check_and_free(source_path_join("/build", "lib", "/a.c"), "/a.c");
    check_and_free(source_path_join("./io", NULL, "../../../a.c"), "../../a.c");
    check_and_free(source_path_join(NULL, "/bin/../include", "a.h"), "/bin/../include/a.h");
    check_and_free(source_path_join(NULL, NULL, NULL), "");
}

static void lines_of_maps_are_parsed(void **state)
{
    char text[] = "1000-2000 r-xp 00003000 fe:01 77      /a b/c\\012d (deleted)\n"
                  "7f00-8f00 rw-s 00000000 00:00 0 \n";
    char *rest = text;
    struct proc_mapping mapping;
    assert_true(proc_maps_next(&rest, &mapping));
    assert_true(mapping.start == 0x1000 && mapping.end == 0x2000 && mapping.file_offset == 0x3000);
    assert_true(mapping.executable && !mapping.writable && mapping.inode == 77);
    assert_string_equal(mapping.path, "/a b/c\nd (deleted)");
    assert_true(proc_maps_next(&rest, &mapping));
    assert_true(!mapping.executable && mapping.shared);
    assert_string_equal(mapping.path, "");
    assert_false(proc_maps_next(&rest, &mapping));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_demangled),
        cmocka_unit_test(other_names_stay_as_they_are),
        cmocka_unit_test(a_name_that_doubles_at_each_step_stays_mangled),
        cmocka_unit_test(source_paths_have_one_spelling),
        cmocka_unit_test(lines_of_maps_are_parsed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
