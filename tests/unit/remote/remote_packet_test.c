#include "unit.h"

#include "capture/remote/protocol/packet.h"

static enum packet_kind parse(const char *text, const char *expected, size_t left)
{
    AUTO(buffer_deinit) struct buffer payload = {0};
    struct cursor input = cursor_over(text, strlen(text));
    enum packet_kind kind = packet_parse(&input, &payload);
    if (expected)
        assert_string_equal(buffer_string(&payload), expected);
    assert_int_equal(cursor_remaining(&input), left);
    return kind;
}

static void items_are_told_apart(void **state)
{
    assert_int_equal(parse("$OK#9a+", "OK", 1), PACKET_DATA);
    assert_int_equal(parse("$0* #7a", "0000", 0), PACKET_DATA);
    assert_int_equal(parse("$}]#da", "}", 0), PACKET_DATA);
    assert_int_equal(parse("$OK#9", NULL, 5), PACKET_INCOMPLETE);
    assert_int_equal(parse("$OK#9b", NULL, 0), PACKET_DAMAGED);
    assert_int_equal(parse("$* #4a", NULL, 0), PACKET_MALFORMED);
    assert_int_equal(parse("$}#7d", NULL, 0), PACKET_MALFORMED);
    assert_int_equal(parse("$cut$OK#9a", NULL, 6), PACKET_NOISE);
    assert_int_equal(parse("%Stop:T05#00", NULL, 0), PACKET_NOISE);
    assert_int_equal(parse("-", NULL, 0), PACKET_REFUSED);
}

static void any_payload_comes_back(void **state)
{
    uint64_t seed = 1;
    for (int round = 0; round < 1000; round++) {
        char text[64] = "";
        for (size_t i = unit_random(&seed) % sizeof(text); i--;)
            text[i] = "$#}*a\x03\xff+"[unit_random(&seed) % 8];
        AUTO(buffer_deinit) struct buffer sent = {0};
        packet_append(&sent, text);
        assert_int_equal(parse(buffer_string(&sent), text, 0), PACKET_DATA);
    }
}

static void repeats_cannot_expand_without_limit(void **state)
{
    AUTO(buffer_deinit) struct buffer sent = {0};
    uint8_t sum = '0';
    buffer_append_string(&sent, "$0");
    for (int i = 0; i < PACKET_SIZE_LIMIT / 90; i++, sum += '*' + '~')
        buffer_append_string(&sent, "*~");
    buffer_printf(&sent, "#%02x", sum);
    assert_int_equal(parse(buffer_string(&sent), NULL, 0), PACKET_MALFORMED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_are_told_apart),
        cmocka_unit_test(any_payload_comes_back),
        cmocka_unit_test(repeats_cannot_expand_without_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
