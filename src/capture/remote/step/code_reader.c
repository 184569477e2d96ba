#include "capture/remote/step/code_reader.h"

#include "capture/remote/image_check.h"
#include "capture/remote/loader.h"
#include <elf.h>

enum {
    ARM_STATUS_THUMB = 1 << 5,
    X86_PROTECTED_MODE = 1 << 0,
    X86_LONG_MODE_ACTIVE = 1 << 10,
    LONGEST_CALL = 7,
};

void code_reader_deinit(struct code_reader *reader)
{
    vector_deinit(&reader->known);
    map_deinit(&reader->index);
}

void code_reader_doubt(struct code_reader *reader, uint64_t address)
{
    reader->window_size = 0;
    uint64_t row = map_value(&reader->index, address);
    if (row)
        reader->known.items[row - 1].block = 0;
}

static const struct remote_instruction *find_known(const struct code_reader *reader,
                                                   uint64_t address)
{
    uint64_t row = map_value(&reader->index, address);
    return row && reader->known.items[row - 1].block ? &reader->known.items[row - 1] : NULL;
}

static struct error *read_code(struct code_reader *reader, uint64_t address,
                               struct piece_code *code)
{
    uint64_t offset = address - reader->window_address;
    if (offset >= reader->window_size || reader->window_size - offset < ARCH_LONGEST_INSTRUCTION) {
        reader->window_address = address;
        offset = 0;
        TRY(stub_read_memory(&reader->target->stub, address, reader->window, sizeof(reader->window),
                             &reader->window_size));
    }
    code->bytes = reader->window + offset;
    code->size = reader->window_size - offset;
    if (!code->size) /* flash can be locked against reading */
        code->bytes = images_code_at(&reader->target->images, address, &code->size);
    return NULL;
}

struct error *code_reader_fetch(struct code_reader *reader, uint64_t address, enum isa isa,
                                struct remote_instruction *instruction)
{
    const struct remote_instruction *known = find_known(reader, address);
    if (known) {
        *instruction = *known;
        return NULL;
    }
    const struct images *images = &reader->target->images;
    struct piece_code code = {
        .place = images_locate(images, address),
        .isa =
            arch_of_isa(isa)->elf_machine == EM_ARM ? images_isa_at(images, address) ?: isa : isa,
        .lengths = &instruction->decoded.length,
        .count = 1,
    };
    TRY(read_code(reader, address, &code));
    *instruction =
        (struct remote_instruction){address, .isa = code.isa, .is_in_image = code.place.module};
    if (!arch_of_isa(code.isa)->decode(code.bytes, code.size, address, &instruction->decoded)) {
        instruction->decoded = (struct instruction){0};
        code.bytes = NULL;
    }
    code.size = instruction->decoded.length;
    instruction->block = flow_block(reader->flow, &code);
    if (instruction->is_in_image) {
        struct map_entry *entry = map_at(&reader->index, address);
        if (!entry->value) {
            entry->value = reader->known.count + 1;
            vector_resize(&reader->known, entry->value);
        }
        reader->known.items[entry->value - 1] = *instruction;
    }
    return NULL;
}

/* A PC boots through two other modes, which not even an image that holds such code tells of. */
static struct error *find_x86_mode(struct stub *stub, uint64_t thread,
                                   struct register_file *registers, uint64_t *address,
                                   enum isa *isa)
{
    if (!stub->layout.places[ROLE_CONTROL].size || *address > UINT32_MAX)
        return NULL;
    TRY(stub_read_registers(stub, thread, registers));
    if (!register_file_has(registers, ROLE_CONTROL))
        return NULL;
    if (registers->values[ROLE_CONTROL] & X86_PROTECTED_MODE) {
        *isa = registers->values[ROLE_EXTENDED_FEATURES] & X86_LONG_MODE_ACTIVE ? ISA_X86_64
                                                                                : ISA_I386;
    } else {
        *isa = ISA_I8086;
        *address += 16 * registers->values[ROLE_CODE_SEGMENT];
    }
    return NULL;
}

struct error *code_reader_fetch_at(struct code_reader *reader, uint64_t thread,
                                   struct register_file *registers,
                                   struct remote_instruction *instruction)
{
    struct remote_target *target = reader->target;
    const struct images *images = &target->images;
    uint64_t address = registers->values[ROLE_PC];
    enum isa isa = images->arch->isa == ISA_ARM ? ISA_ARM : images_isa_at(images, address) ?: images->arch->isa;
    if (find_known(reader, address))
        return code_reader_fetch(reader, address, isa, instruction);

    if (reader->libraries_may_be_new && !images_at(images, address)) {
        reader->libraries_may_be_new = false;
        TRY(loader_place_libraries(target));
    }
    TRY(image_check_at(target, address));
    if (isa == ISA_ARM && !images_isa_at(images, address)) {
        TRY(stub_read_register(&target->stub, thread, ROLE_STATUS, registers));
        isa = registers->values[ROLE_STATUS] & ARM_STATUS_THUMB ? ISA_THUMB : ISA_ARM;
    } else if (!target->stub.features.is_process) {
        TRY(find_x86_mode(&target->stub, thread, registers, &address, &isa));
    }
    return code_reader_fetch(reader, address, isa, instruction);
}

bool code_reader_follows_call(const struct code_reader *reader, const struct remote_instruction *at)
{
    for (size_t length = 2; length <= LONGEST_CALL; length++) {
        size_t available = 0;
        const uint8_t *bytes =
            images_code_at(&reader->target->images, at->address - length, &available);
        struct instruction before;
        if (bytes &&
            arch_of_isa(at->isa)->decode(bytes, available, at->address - length, &before) &&
            before.kind == INSTRUCTION_CALL && before.length == length)
            return true;
    }
    return false;
}
