#include "unit.h"

#if defined(__x86_64__)

#include "capture/trace/translate/code/decode.h"

/* The table may name r10 or r11 needlessly, and may treat a nop's operand as a real one. */
static void table_agrees_with_zydis(void **state)
{
    uint64_t seed = 1;
    for (int round = 0; round < 1000000; round++) {
        uint64_t words[2] = {unit_random(&seed), unit_random(&seed)};
        uint8_t *bytes = (uint8_t *)words, *next = bytes;
        if (round % 5 == 0)
            *next++ = 0x66;
        if (round % 2)
            *next = 0x40 | (*next & 0xf), next++;
        if (round % 3 == 0)
            *next = 0x0f;
        struct decoded quick, thorough;
        if (!decode_thoroughly(bytes, sizeof(words), &thorough))
            continue;
        assert_true(decode_instruction(bytes, sizeof(words), &quick));
        assert_int_equal(quick.length, thorough.length);
        assert_int_equal(quick.form, thorough.form);
        if (!quick.opcode && quick.modrm_offset && bytes[quick.modrm_offset - 1] == 0x1f)
            continue;
        unsigned named = NAMES_R10 | NAMES_R11;
        assert_int_equal(quick.traits & ~named, thorough.traits & ~named);
        assert_int_equal(thorough.traits & named & ~quick.traits, 0);
        assert_int_equal(quick.displacement, thorough.displacement);
        assert_int_equal(quick.opcode, thorough.opcode);
        if (thorough.traits & RIP_RELATIVE)
            assert_int_equal(quick.modrm_offset, thorough.modrm_offset);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(table_agrees_with_zydis)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void)
{
    return 77; /* skipped */
}

#endif
