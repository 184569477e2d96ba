#include "binary/jit/jit_formats.h"
#include "unit.h"

static const char *name_at(const struct jit_table *table, uint64_t address, uint64_t time)
{
    const struct jit_entry *entry = jit_table_find(table, address, time).current;
    return entry ? jit_table_text(table, entry->name) : "(none)";
}

static size_t parse_map(struct jit_table *table, const char *text, uint64_t time)
{
    return perf_map_parse(table, (const uint8_t *)text, strlen(text), time);
}

static void a_map_is_read_however_it_is_spelled(void **state)
{
    AUTO(jit_table_deinit) struct jit_table table = {0};
    const char *text = "\xef\xbb\xbf"
                       "1000 10 first one\r\n\nnot a line\n0x2000\t0x100000  large\n3000 0 empty\n"
                       "ffffffffffffffff 10 wraps\n500000 10 unfini";
    assert_int_equal(parse_map(&table, text, 0), strlen(text) - strlen("500000 10 unfini"));
    assert_int_equal(table.entries.count, 2);
    assert_string_equal(name_at(&table, 0x100f, 0), "first one");
    assert_string_equal(name_at(&table, 0x1010, 0), "(none)");
    assert_string_equal(name_at(&table, 0x101fff, 0), "large");
}

static void each_moment_has_its_own_code(void **state)
{
    AUTO(jit_table_deinit) struct jit_table table = {0};
    parse_map(&table, "10f0 20 old\n", 100);
    parse_map(&table, "1100 2000 new\n", 200);
    assert_string_equal(name_at(&table, 0x1108, 50), "old");
    assert_string_equal(name_at(&table, 0x1108, 199), "old");
    assert_string_equal(name_at(&table, 0x1108, 200), "new");
    assert_string_equal(name_at(&table, 0x10f8, 200), "old");
}

static void put(struct buffer *dump, bool big_endian, uint64_t number, size_t size)
{
    buffer_append_number(dump, big_endian ? __builtin_bswap64(number) >> (64 - 8 * size) : number,
                         size);
}

static void put_record(struct buffer *dump, bool big_endian, uint32_t kind, uint64_t time,
                       const uint64_t fields[5], const char *name)
{
    put(dump, big_endian, kind, 4);
    put(dump, big_endian, 16 + 5 * 8 + strlen(name) + 1, 4);
    put(dump, big_endian, time, 8);
    for (int i = 0; i < 5; i++)
        put(dump, big_endian, fields[i], 8);
    buffer_append(dump, name, strlen(name) + 1);
}

static void a_dump_is_read_a_byte_at_a_time_in_either_order(void **state)
{
    for (int big_endian = 0; big_endian < 2; big_endian++) {
        AUTO(buffer_deinit) struct buffer dump = {0};
        const uint32_t header[10] = {0x4a695444, 1, 40};
        for (size_t i = 0; i < COUNT_OF(header); i++)
            put(&dump, big_endian, header[i], 4);
        put_record(&dump, big_endian, 0, 10, (uint64_t[]){0, 0x1000, 0x1000, 0x20, 1}, "moves");
        put_record(&dump, big_endian, 99, 15, (uint64_t[5]){0}, "of a later version");
        put_record(&dump, big_endian, 1, 20, (uint64_t[]){0, 0x5000, 0x1000, 0x5000, 0x20}, "");
        put_record(&dump, big_endian, 0, 30, (uint64_t[]){0, 0x1000, 0x1000, 0x20, 2}, "next");

        AUTO(jit_table_deinit) struct jit_table table = {0};
        AUTO(jitdump_parser_deinit) struct jitdump_parser parser = {0};
        size_t done = 0;
        for (size_t written = 0; written <= dump.size; written++)
            done += jitdump_parse(&parser, &table, dump.bytes + done, written - done, 0);
        assert_int_equal(done, dump.size);
        assert_string_equal(name_at(&table, 0x1010, 25), "moves");
        assert_string_equal(name_at(&table, 0x5010, 25), "moves");
        assert_string_equal(name_at(&table, 0x1010, 30), "next");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_is_read_however_it_is_spelled),
        cmocka_unit_test(each_moment_has_its_own_code),
        cmocka_unit_test(a_dump_is_read_a_byte_at_a_time_in_either_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
