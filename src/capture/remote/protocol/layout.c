#include "capture/remote/protocol/layout.h"

#include "base/text.h"
#include "capture/remote/protocol/packet.h"
#include <elf.h>
#include <string.h>

enum {
    REGISTER_NUMBER_LIMIT = 1 << 16,
    REGISTER_BITS_LIMIT = 1 << 20
};

struct listed_register {
    const char *name;
    uint32_t number, size;
};

typedef VECTOR(struct listed_register) register_list;

static struct error *list_registers(const xml_document *description, register_list *list)
{
    uint64_t number = 0;
    vector_for_each(element, description) {
        if (strcmp(element->name, "reg") != 0)
            continue;
        number = xml_number(element, "regnum", number);
        uint64_t bits = xml_number(element, "bitsize", 0);
        const char *name = xml_attribute(element, "name");
        if (number >= REGISTER_NUMBER_LIMIT || !bits || bits > REGISTER_BITS_LIMIT)
            return error_create("the stub describes the register \"%.40s\" wrongly", name);
        vector_push(list,
                    (struct listed_register){name, (uint32_t)number++, (uint32_t)(bits + 7) / 8});
    }
    return NULL;
}

/* The start of the `g` packet of a stub that does not describe itself. */
static void list_default_registers(const struct arch *arch, register_list *list)
{
    static const uint8_t x86_64_order[] = {0, 3, 2, 1}; /* rax, rbx, rcx, rdx */
    uint32_t number = 0;
    for (; number < ARCH_REGISTER_COUNT && arch->register_names[number]; number++) {
        bool reordered = arch->isa == ISA_X86_64 && number < COUNT_OF(x86_64_order);
        const char *name = arch->register_names[reordered ? x86_64_order[number] : number];
        vector_push(list, (struct listed_register){name, number, arch->word_size});
    }
    vector_push(list, (struct listed_register){"pc", number, arch->word_size});
}

static uint32_t size_of_register(const register_list *list, const char *name)
{
    vector_for_each(listed, list)
        if (!strcasecmp(listed->name, name))
            return listed->size;
    return 0;
}

static const char *architecture_name(xml_document *description)
{
    vector_for_each(element, description)
        if (!strcmp(element->name, "architecture")) {
            const char *text = buffer_string(&element->text);
            return text + strspn(text, " \t\r\n");
        }
    return "";
}

static const struct arch *arch_of_name(const char *name)
{
    static const struct {
        const char *prefix;
        enum isa isa;
    } names[] = {
        {"i386:x86-64", ISA_X86_64}, {"i386", ISA_I386},
        {"aarch64", ISA_AARCH64},    {"arm", ISA_ARM},
        {"riscv:rv32", ISA_RISCV32}, {"riscv:rv64", ISA_RISCV64},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_starts_with(name, names[i].prefix))
            return arch_of_isa(names[i].isa);
    return NULL;
}

/* Probes often leave the CPU's name out, but GDB requires certain names of the features. */
static const struct arch *arch_of_features(const xml_document *description,
                                           const register_list *list)
{
    vector_for_each(element, description) {
        const char *name = strcmp(element->name, "feature") ? "" : xml_attribute(element, "name");
        if (text_starts_with(name, "org.gnu.gdb.i386."))
            return arch_of_isa(size_of_register(list, "rip") ? ISA_X86_64 : ISA_I386);
        if (text_starts_with(name, "org.gnu.gdb.aarch64."))
            return arch_of_isa(ISA_AARCH64);
        if (text_starts_with(name, "org.gnu.gdb.arm."))
            return arch_of_isa(ISA_ARM);
        if (text_starts_with(name, "org.gnu.gdb.riscv."))
            return arch_of_isa(size_of_register(list, "pc") == 8 ? ISA_RISCV64 : ISA_RISCV32);
    }
    return NULL;
}

/* ROLE_COUNT if footfall has no use for the register. */
static unsigned role_of(const struct arch *arch, const char *name)
{
    static const struct {
        const char *name;
        enum register_role role;
    } special[] = {
        {"pc", ROLE_PC},
        {"rip", ROLE_PC},
        {"eip", ROLE_PC},
        {"cpsr", ROLE_STATUS},
        {"xpsr", ROLE_STATUS},
        {"psp", ROLE_PROCESS_STACK},
        {"cs", ROLE_CODE_SEGMENT},
        {"cr0", ROLE_CONTROL},
        {"efer", ROLE_EXTENDED_FEATURES},
        {"cr3", ROLE_PAGE_TABLE},
        {"satp", ROLE_PAGE_TABLE},
        {"ttbr0", ROLE_PAGE_TABLE},
        {"ttbr0_el1", ROLE_PAGE_TABLE},
    };
    for (size_t i = 0; i < COUNT_OF(special); i++)
        if (!strcasecmp(name, special[i].name))
            return special[i].role;
    if (arch->elf_machine == EM_ARM && !strcasecmp(name, "r15"))
        return ROLE_PC;
    uint8_t number = arch_register_number(arch, name);
    return number == ARCH_NO_REGISTER ? ROLE_COUNT : number;
}

static int compare_numbers(const void *first, const void *second)
{
    return COMPARE(((const struct listed_register *)first)->number,
                   ((const struct listed_register *)second)->number);
}

static void place_registers(struct layout *layout, register_list *list)
{
    vector_sort(list, compare_numbers);
    uint32_t offset = 0;
    vector_for_each(listed, list) {
        unsigned role = role_of(layout->arch, listed->name);
        if (role < ROLE_COUNT && !layout->places[role].size && listed->size <= sizeof(uint64_t))
            layout->places[role] = (struct register_place){listed->number, offset, listed->size};
        offset = MIN(offset + listed->size, PACKET_SIZE_LIMIT);
    }
}

struct error *layout_init(struct layout *layout, xml_document *description,
                          const struct arch *expected)
{
    AUTO(vector_deinit) register_list list = {0};
    TRY(list_registers(description, &list));
    const char *name = architecture_name(description);
    const struct arch *arch = arch_of_features(description, &list) ?: arch_of_name(name);
    if (!arch && *name)
        return error_create("the target's CPU is %.40s, which footfall does not know", name);
    *layout = (struct layout){
        .arch = arch ?: expected,
        .is_cortex_m = size_of_register(&list, "xpsr"),
    };
    if (!layout->arch)
        return error_remedy(error_create("the stub does not say which CPU it has"),
                            "name the program with --image");
    if (!list.count)
        list_default_registers(layout->arch, &list);
    place_registers(layout, &list);
    if (!layout->places[ROLE_PC].size)
        return error_create("the stub's description of its registers has no program counter");
    return NULL;
}

bool layout_runs(const struct layout *layout, const struct arch *code)
{
    return (layout->arch->elf_machine == code->elf_machine &&
            layout->arch->word_size == code->word_size) ||
           (layout->arch->isa == ISA_X86_64 && code->elf_machine == EM_386);
}

void register_file_parse(struct register_file *file, const struct layout *layout, unsigned role,
                         const char *hex)
{
    size_t size = layout->places[role].size;
    uint64_t value = 0;
    if (size && hex_parse_bytes(hex, (uint8_t *)&value, size) == size) {
        file->values[role] = value;
        file->known |= UINT64_C(1) << role;
    }
}

struct registers register_file_general(const struct register_file *file,
                                       const struct layout *layout, const struct arch *code)
{
    static const uint8_t x86_64_numbers[] = {0, 2, 1, 3, 7, 6, 4, 5}; /* of i386's registers */
    bool narrowed = layout->arch->word_size > code->word_size;
    struct registers registers = {.pc = file->values[ROLE_PC]};
    for (unsigned number = 0; number < (narrowed ? COUNT_OF(x86_64_numbers) : ARCH_REGISTER_COUNT);
         number++) {
        unsigned role = narrowed ? x86_64_numbers[number] : number;
        registers.values[number] = narrowed ? (uint32_t)file->values[role] : file->values[role];
        registers.known |= (uint64_t)register_file_has(file, role) << number;
    }
    return registers;
}
