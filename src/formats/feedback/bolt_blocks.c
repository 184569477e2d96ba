#include "formats/feedback/bolt_blocks.h"

#include "base/cursor.h"
#include "base/sorted.h"

/* Data that a function refers to in one of the ways that it would to a jump table. */
struct reference {
    uint64_t address;
    const struct bolt_function *function; /* NULL if that has no indirect jump */
    bool is_relative; /* its entries would be 32-bit distances from it, and not addresses */
};

typedef VECTOR(struct reference) reference_vector;

enum {
    OPCODE_LEA = 0x8d,
    WITHOUT_REGISTER = 0xc7, /* masks a ModRM byte, or the index of a SIB byte */
    MODRM_RIP_RELATIVE = 0x05,
    MODRM_SIB = 0x04,
    SIB_TIMES_8_NO_BASE = 0xc5,
    OPERAND_SIZE = 6 /* two bytes of those, and a displacement */
};

/* Finds `lea table(%rip), %reg` and `table(,%reg,8)`, by the end of the instruction. */
static void add_reference(reference_vector *references, const uint8_t *end, uint64_t end_address)
{
    struct cursor operand = cursor_over(end - OPERAND_SIZE, OPERAND_SIZE);
    uint8_t first = cursor_u8(&operand), second = cursor_u8(&operand) & WITHOUT_REGISTER;
    uint64_t displacement = (uint64_t)(int32_t)cursor_u32(&operand);
    if (first == OPCODE_LEA && second == MODRM_RIP_RELATIVE)
        vector_push(references, (struct reference){end_address + displacement, NULL, true});
    else if ((first & WITHOUT_REGISTER) == MODRM_SIB && second == SIB_TIMES_8_NO_BASE)
        vector_push(references, (struct reference){displacement});
}

static void scan_function(struct binary *binary, const struct bolt_function *function,
                          struct map *targets, reference_vector *references)
{
    const struct arch *arch = arch_of_isa(binary_info(binary)->isa);
    size_t size = 0, first_reference = references->count;
    const uint8_t *bytes = binary_bytes_at(binary, function->address, &size);
    size = bytes ? MIN(size, function->size) : 0;
    bool jumps_indirectly = false;
    struct instruction instruction;
    for (size_t offset = 0;
         offset < size &&
         arch->decode(bytes + offset, size - offset, function->address + offset, &instruction);) {
        offset += instruction.length;
        jumps_indirectly |= instruction.kind == INSTRUCTION_JUMP && instruction.indirect;
        if (instruction_has_target(&instruction))
            map_at(targets, instruction.target);
        else if (arch->isa == ISA_X86_64 && instruction.length > OPERAND_SIZE)
            add_reference(references, bytes + offset, function->address + offset);
    }
    for (size_t i = first_reference; jumps_indirectly && i < references->count; i++)
        references->items[i].function = function;
}

/* A table ends where other data is referred to, or at an entry that leads to no code. Entries may
 * lead to the function's cold part, and those of impossible cases to its end. */
static void read_jump_table(struct binary *binary, const bolt_function_vector *functions,
                            const struct reference *table, uint64_t end, struct map *targets)
{
    size_t size = 0;
    const uint8_t *bytes = binary_bytes_at(binary, table->address, &size);
    if (!bytes)
        return;
    struct cursor entries = cursor_over(bytes, MIN(size, end - table->address));
    for (;;) {
        uint64_t target = table->is_relative
                              ? table->address + (uint64_t)(int32_t)cursor_u32(&entries)
                              : cursor_u64(&entries);
        const struct bolt_function *owner = bolt_function_at(functions, target - 1);
        if (entries.failed || !(owner ?: bolt_function_at(functions, target)))
            return;
        if (owner == table->function)
            map_at(targets, target);
    }
}

void bolt_find_targets(struct binary *binary, const bolt_function_vector *functions,
                       struct map *targets)
{
    AUTO(vector_deinit) reference_vector references = {0};
    vector_for_each(function, functions)
        scan_function(binary, function, targets, &references);
    SORT_BY_ADDRESS(&references, address);
    vector_for_each(table, &references) {
        size_t next = COUNT_AT_OR_BELOW(&references, address, table->address);
        if (table->function)
            read_jump_table(binary, functions, table,
                            next < references.count ? references.items[next].address : UINT64_MAX,
                            targets);
    }
}
