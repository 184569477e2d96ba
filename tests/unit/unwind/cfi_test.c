/* Rules for the C library that this test runs on, against libdw's and against each other. */
#include "unit.h"

#include "binary/search/binaries.h"
#include "unwind/cfi_program.h"
#include "unwind/code_flow.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>

struct library {
    struct binaries *binaries;
    struct binary *binary;
    struct cfi_table table;
    struct section text;
};

static int open_library(void **state)
{
    struct library *library = *state = calloc(1, sizeof(*library));
    Dl_info info;
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &info));
    library->binaries = binaries_create(&(struct binaries_options){0});
    assert_ok(binaries_open(library->binaries, info.dli_fname, &library->binary));
    library->table = (struct cfi_table){sizeof(void *)};
    assert_true(binary_section(library->binary, ".eh_frame", &library->table.frames));
    assert_true(binary_section(library->binary, ".eh_frame_hdr", &library->table.header));
    assert_true(binary_section(library->binary, ".text", &library->text));
    return 0;
}

static int close_library(void **state)
{
    struct library *library = *state;
    cfi_table_deinit(&library->table);
    binaries_destroy(library->binaries);
    free(library);
    return 0;
}

static uint64_t random_address(const struct library *library, uint64_t *seed)
{
    return library->text.address + unit_random(seed) % library->text.size;
}

static void assert_same_rule(const struct frame_rule *rule, Dwarf_Frame *frame)
{
    Dwarf_Op room[3], *operations = NULL;
    size_t count = 0;
    assert_int_equal(dwarf_frame_cfa(frame, &operations, &count), 0);
    assert_int_equal(rule->cfa.kind == TERM_VALUE, count == 1 && operations->atom == DW_OP_bregx);
    if (rule->cfa.kind == TERM_VALUE) {
        assert_int_equal(rule->cfa.base, operations->number);
        assert_int_equal(rule->cfa.offset, (int64_t)operations->number2);
    }
    for (const struct term *term = rule->changed; term < rule->changed + rule->changed_count;
         term++) {
        if (term->kind != TERM_STORED || !term->offset)
            continue;
        assert_int_equal(dwarf_frame_register(frame, term->number, room, &operations, &count), 0);
        assert_int_equal(count, 2);
        assert_int_equal(term->offset, (int64_t)operations[1].number);
    }
}

static void rules_agree_with_libdw(void **state)
{
    struct library *library = *state;
    struct cfi_table unsorted = {sizeof(void *), .frames = library->table.frames};
    Dwarf_CFI *peer = dwarf_getcfi_elf(binary_elf(library->binary));
    uint64_t seed = 1, compared = 0;
    for (int round = 0; round < 20000; round++) {
        uint64_t address = random_address(library, &seed);
        struct cfi_entry entry;
        struct frame_rule rule;
        Dwarf_Frame *frame = NULL;
        bool described = !dwarf_cfi_addrframe(peer, address, &frame);
        assert_int_equal(cfi_find_entry(&unsorted, address, &entry), described);
        assert_int_equal(cfi_find_entry(&library->table, address, &entry), described);
        if (!described)
            continue;
        cfi_rule_at(&library->table, &entry, address, &rule);
        assert_int_equal(rule.origin, RULE_EH_FRAME);
        assert_same_rule(&rule, frame);
        free(frame);
        compared++;
    }
    assert_true(compared > 15000);
    dwarf_cfi_end(peer);
    cfi_table_deinit(&unsorted);
}

static const uint8_t *bytes_at(const void *binary, uint64_t address, size_t *available)
{
    return binary_bytes_at(binary, address, available);
}

/* A random instruction of a random function. */
static bool pick_instruction(struct library *library, const struct code_view *code, uint64_t *seed,
                             struct cfi_entry *entry, uint64_t *address)
{
    uint64_t wanted = random_address(library, seed);
    struct effects effects;
    if (!cfi_find_entry(&library->table, wanted, entry))
        return false;
    for (*address = entry->start; code_decode(code, *address, &effects);
         *address += effects.instruction.length)
        if (*address + effects.instruction.length > wanted)
            return !effects.is_padding;
    return false;
}

/* With the tables and the function's bounds hidden, the instructions alone give the same frame. */
static void rules_from_code_agree_with_the_tables(void **state)
{
    struct library *library = *state;
    const struct arch *arch = arch_of_host();
    struct code_view code = {arch, code_reader_of(arch), bytes_at, library->binary};
    uint64_t seed = 2, tried = 0, right = 0, wrong = 0;
    for (int round = 0; round < 3000; round++) {
        struct cfi_entry entry;
        struct frame_rule truth, rule = {0};
        uint64_t address = 0;
        if (!pick_instruction(library, &code, &seed, &entry, &address))
            continue;
        cfi_rule_at(&library->table, &entry, address, &truth);
        if (truth.cfa.kind != TERM_VALUE || truth.cfa.base != arch->stack_pointer)
            continue;
        tried++;
        if (code_rule_from_return(&code, (struct address_range){0}, address, false, &rule) &&
            rule.cfa.base == arch->stack_pointer)
            ++*(term_equal(rule.cfa, truth.cfa) ? &right : &wrong);
    }
    print_message("%d right and %d wrong of %d\n", (int)right, (int)wrong, (int)tried);
    assert_true(tried > 1000 && right > tried * 9 / 10 && wrong < tried / 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rules_agree_with_libdw),
        cmocka_unit_test(rules_from_code_agree_with_the_tables),
    };
    return cmocka_run_group_tests(tests, open_library, close_library);
}
