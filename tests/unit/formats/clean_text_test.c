#include "base/memory.h"
#include "formats/clean_text.h"
#include "unit.h"
#include <iconv.h>
#include <string.h>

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
        const uint8_t *bytes = (uint8_t *)encoded;
        size_t size = sizeof(encoded) - room;
        assert_ok(clean_text(&bytes, &size, &cleaned));
        assert_ptr_equal(bytes, cleaned.bytes);
        assert_int_equal(size, clean.size);
        assert_string_equal(buffer_string(&cleaned), buffer_string(&clean));
    }
}

/* NULL if the bytes are left as they are. */
static char *refusal(const char *text, size_t size)
{
    AUTO(buffer_deinit) struct buffer cleaned = {0};
    const uint8_t *bytes = (const uint8_t *)text;
    struct error *error = clean_text(&bytes, &size, &cleaned);
    assert_ptr_equal(bytes, text);
    char *message = error ? TAKE(error->message) : NULL;
    error_discard(error);
    return message;
}

static void nothing_is_guessed(void **state)
{
    assert_null(refusal("caf\xe9 1\n", 7));
    AUTO_FREE char *unmarked = refusal("m\0a\0i\0n\0", 8);
    assert_non_null(strstr(unmarked, "without a byte-order mark"));
    AUTO_FREE char *half_pair = refusal("\xff\xfe\x00\xd8z\0", 6);
    assert_string_equal(half_pair, "its UTF-16LE is damaged or cut off at byte 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_encoding_and_line_end_gives_the_same_text),
        cmocka_unit_test(nothing_is_guessed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
