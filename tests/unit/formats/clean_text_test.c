#include "formats/clean_text.h"
#include "unit.h"
#include <iconv.h>

static void append_random_text(uint64_t *seed, const char *line_end, struct buffer *clean,
                               struct buffer *saved)
{
    static const char *const pieces[] = {
        "a", ";", " 1", "\t", "\xc3\xa9", "\xe4\xb8\x80", "\xf0\x9d\x84\x9e", "\n"};
    for (uint64_t left = unit_random(seed) % 100; left; left--) {
        const char *piece = pieces[unit_random(seed) % COUNT_OF(pieces)];
        buffer_append_string(clean, piece);
        buffer_append_string(saved, *piece == '\n' ? line_end : piece);
    }
}

static void any_encoding_and_line_end_gives_the_same_text(void **state)
{
    static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE",
                                            "UTF-32BE"};
    static const char *const line_ends[] = {"\n", "\r\n", "\r", "\r\r\n"};
    for (uint64_t seed = 1, round = 0; round < 2000; round++) {
        AUTO(buffer_deinit) struct buffer clean = {0};
        AUTO(buffer_deinit) struct buffer saved = {0};
        buffer_append_string(&saved, "\xef\xbb\xbf");
        append_random_text(&seed, line_ends[round % COUNT_OF(line_ends)], &clean, &saved);

        char encoded[2048];
        char *from = (char *)saved.bytes;
        char *to = encoded;
        size_t room = sizeof(encoded);
        iconv_t converter = iconv_open(encodings[round % COUNT_OF(encodings)], "UTF-8");
        assert_int_equal(iconv(converter, &from, &saved.size, &to, &room), 0);
        iconv_close(converter);

        AUTO(buffer_deinit) struct buffer cleaned = {0};
        assert_int_equal(clean_text((uint8_t *)encoded, sizeof(encoded) - room, &cleaned),
                         TEXT_CLEANED);
        assert_string_equal(buffer_string(&cleaned), buffer_string(&clean));
    }
}

static void other_bytes_are_kept_and_nul_is_not_text(void **state)
{
    AUTO(buffer_deinit) struct buffer cleaned = {0};
    assert_int_equal(clean_text((const uint8_t *)"caf\xe9 1\n", 7, &cleaned), TEXT_CLEAN);
    assert_int_equal(clean_text((const uint8_t *)"main 1\0\n", 8, &cleaned), TEXT_NOT_TEXT);
    assert_int_equal(clean_text((const uint8_t *)"\xff\xfe\x00\xd8z\0", 6, &cleaned), TEXT_CLEANED);
    assert_string_equal(buffer_string(&cleaned), "\xef\xbf\xbdz");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_encoding_and_line_end_gives_the_same_text),
        cmocka_unit_test(other_bytes_are_kept_and_nul_is_not_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
