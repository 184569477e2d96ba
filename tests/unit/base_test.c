#include "unit.h"

#include "base/cursor.h"
#include "base/destination.h"
#include "base/file.h"
#include "base/json.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "binary/source/source_file.h"
#include <sys/stat.h>

static void map_agrees_with_an_array(void **state)
{
    enum {
        KEYS = 300
    };
    uint64_t expected[KEYS] = {0};
    AUTO(map_deinit) struct map map = {0};
    uint64_t seed = 1;
    for (uint64_t round = 1; round < 50000; round++) {
        uint64_t key = unit_random(&seed) % KEYS;
        assert_int_equal(map_value(&map, key), expected[key]);
        if (unit_random(&seed) % 2) {
            map_at(&map, key)->value = expected[key] = round;
        } else {
            assert_int_equal(map_remove(&map, key), expected[key] != 0);
            expected[key] = 0;
        }
    }
    size_t visited = 0;
    map_for_each(entry, &map) {
        assert_int_equal(entry->value, expected[entry->key]);
        visited++;
    }
    size_t present = 0;
    for (size_t key = 0; key < KEYS; key++)
        present += expected[key] != 0;
    assert_int_equal(visited, present);
    assert_int_equal(map.count, present);
}

static void cursor_reads_numbers_and_stays_failed(void **state)
{
    const uint8_t bytes[] = {0x12, 0x34, 0xe5, 0x8e, 0x26, 0xc0, 0xbb, 0x78, 'h', 'i', 0, 'x'};
    struct cursor cursor = cursor_over(bytes, sizeof(bytes));
    cursor.big_endian = true;
    assert_int_equal(cursor_u16(&cursor), 0x1234);
    assert_int_equal(cursor_uleb(&cursor), 624485);
    assert_int_equal(cursor_sleb(&cursor), -123456);
    assert_string_equal(cursor_string(&cursor), "hi");
    assert_false(cursor.failed);
    assert_string_equal(cursor_string(&cursor), "");
    assert_true(cursor.failed);
    assert_int_equal(cursor_u8(&cursor), 0);
}

static void hostile_text_becomes_visible(void **state)
{
    AUTO(buffer_deinit) struct buffer text = {0};
    text_append_visible(&text, "caf\xc3\xa9 \033[2J\n\xff\xc0\x80\xc2\x9b\xed\xa0\x80\xe2\x82");
    assert_string_equal(
        buffer_string(&text),
        "caf\xc3\xa9 \\x1b[2J\\x0a\\xff\\xc0\\x80\\xc2\\x9b\\xed\\xa0\\x80\\xe2\\x82");
}

static void numbers_read_well(void **state)
{
    assert_string_equal(text_count(999).text, "999");
    assert_string_equal(text_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(text_size(999499).text, "999 kB");
    assert_string_equal(text_size(999500).text, "1.00 MB");
    assert_string_equal(text_duration(12340000).text, "12.3 ms");
}

static void json_is_safe_inside_a_page(void **state)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    struct json_writer json = {.output = open_memstream(&text, &size)};
    json_begin_object(&json, NULL);
    json_put_string(&json, "a\"", "</script>\\\n\xff");
    json_begin_array(&json, "b");
    json_put_signed(&json, NULL, -1);
    json_put_double(&json, NULL, 1.0 / 0.0);
    json_end_array(&json);
    json_end_object(&json);
    fclose(json.output);
    assert_string_equal(text,
                        "{\"a\\\"\":\"\\u003c/script>\\\\\\u000a\\ufffd\",\"b\":[-1,null]}\n");
}

static void paths_lose_their_dots(void **state)
{
    static const char *const cases[][2] = {
        {"/a/./b/../c.h", "/a/c.h"}, {"./x//y.c", "x/y.c"}, {"../../a/../b", "../../b"},
        {"a/../../b", "../b"},       {"/a/..", "/"},        {".", ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *path = source_path_normalise(cases[i][0]);
        assert_string_equal(path, cases[i][1]);
    }
}

static void write_through(const char *path, const char *text, bool commit)
{
    AUTO(destination_deinit) struct destination destination = {0};
    assert_ok(destination_init(&destination, path, 0600));
    assert_ok(file_write_all(destination.descriptor, path, text, strlen(text)));
    if (commit)
        assert_ok(destination_commit(&destination, false));
}

static void assert_holds(const char *path, const char *expected)
{
    AUTO_FREE char *text = file_read_text("%s", path);
    assert_string_equal(text, expected);
}

static void destination_follows_only_trusted_links(void **state)
{
    char folder[] = "/tmp/footfall-unit-XXXXXX";
    assert_non_null(mkdtemp(folder));
    AUTO_FREE char *file = string_format("%s/file", folder);
    AUTO_FREE char *link = string_format("%s/link", folder);
    write_through(file, "first", true);
    write_through(file, "abandoned", false);
    assert_holds(file, "first");

    assert_int_equal(symlink("file", link), 0);
    write_through(link, "second", true);
    assert_holds(file, "second");
    if (geteuid() == 0) { /* only root can make a link that is somebody else's */
        assert_int_equal(lchown(link, 65534, 65534), 0);
        write_through(link, "third", true);
        assert_holds(file, "second");
        assert_holds(link, "third");
    }
    assert_int_equal(unlink(file) + unlink(link) + rmdir(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(cursor_reads_numbers_and_stays_failed),
        cmocka_unit_test(hostile_text_becomes_visible),
        cmocka_unit_test(numbers_read_well),
        cmocka_unit_test(json_is_safe_inside_a_page),
        cmocka_unit_test(paths_lose_their_dots),
        cmocka_unit_test(destination_follows_only_trusted_links),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
