#include "capture/remote/step/fetcher.h"

#include "capture/remote/image_check.h"
#include "capture/remote/loader.h"
#include "recording/remote/overlays.h"
#include <elf.h>

enum {
    ARM_STATUS_THUMB = 1 << 5,
    X86_PROTECTED_MODE = 1 << 0,
    X86_LONG_MODE_ACTIVE = 1 << 10,
};

void fetcher_deinit(struct fetcher *fetcher)
{
    vector_deinit(&fetcher->known);
    map_deinit(&fetcher->index);
}

void fetcher_invalidate(struct fetcher *fetcher, uint64_t address)
{
    fetcher->window_size = 0;
    uint64_t row = map_value(&fetcher->index, address);
    if (row)
        fetcher->known.items[row - 1].block = 0;
}

static const struct remote_instruction *find_known(const struct fetcher *fetcher, uint64_t address)
{
    uint64_t row = map_value(&fetcher->index, address);
    const struct remote_instruction *known = row ? &fetcher->known.items[row - 1] : NULL;
    if (!known || !known->block)
        return NULL;
    return !known->is_in_overlay || known->overlay == fetcher->target->images.overlay ? known
                                                                                      : NULL;
}

static struct error *read_code(struct fetcher *fetcher, uint64_t address, struct piece_code *code)
{
    uint64_t offset = address - fetcher->window_address;
    if (offset >= fetcher->window_size ||
        fetcher->window_size - offset < ARCH_LONGEST_INSTRUCTION) {
        fetcher->window_address = address;
        offset = 0;
        TRY(stub_read_memory(&fetcher->target->stub, address, fetcher->window,
                             sizeof(fetcher->window), &fetcher->window_size));
    }
    code->bytes = fetcher->window + offset;
    code->size = fetcher->window_size - offset;
    if (!code->size) /* flash can be locked against reading */
        code->bytes = images_code_at(&fetcher->target->images, address, &code->size);
    return NULL;
}

struct error *fetcher_fetch(struct fetcher *fetcher, uint64_t address, enum isa isa,
                            struct remote_instruction *instruction)
{
    const struct remote_instruction *known = find_known(fetcher, address);
    if (known) {
        *instruction = *known;
        return NULL;
    }
    const struct images *images = &fetcher->target->images;
    struct piece_code code = {
        .place = images_locate(images, address),
        .isa =
            arch_of_isa(isa)->elf_machine == EM_ARM ? images_isa_at(images, address) ?: isa : isa,
        .lengths = &instruction->decoded.length,
        .count = 1,
    };
    TRY(read_code(fetcher, address, &code));
    *instruction = (struct remote_instruction){
        address, .isa = code.isa, .is_in_image = code.place.module,
        .is_in_overlay = overlays_cover(images, address), .overlay = images->overlay};
    if (!arch_of_isa(code.isa)->decode(code.bytes, code.size, address, &instruction->decoded)) {
        instruction->decoded = (struct instruction){0};
        code.bytes = NULL;
    }
    code.size = instruction->decoded.length;
    instruction->block = flow_block(fetcher->flow, &code);
    if (instruction->is_in_image) {
        struct map_entry *entry = map_at(&fetcher->index, address);
        if (!entry->value) {
            entry->value = fetcher->known.count + 1;
            vector_resize(&fetcher->known, entry->value);
        }
        fetcher->known.items[entry->value - 1] = *instruction;
    }
    return NULL;
}

/* A PC boots through two other modes, which not even an image that holds such code tells of. */
static struct error *find_x86_mode(struct fetcher *fetcher, uint64_t thread,
                                   struct register_file *registers, uint64_t *address,
                                   enum isa *isa)
{
    struct stub *stub = &fetcher->target->stub;
    if (!stub->layout.places[ROLE_CONTROL].size || *address > UINT32_MAX)
        return NULL;
    TRY(stub_read_registers(stub, thread, registers));
    if (!register_file_has(registers, ROLE_CONTROL))
        return NULL;
    /* Real mode lasts beyond the switch, until the code segment is loaded again. */
    uint64_t segment = registers->values[ROLE_CODE_SEGMENT];
    fetcher->in_real_mode = !(registers->values[ROLE_CONTROL] & X86_PROTECTED_MODE) ||
                            (fetcher->in_real_mode && segment == fetcher->code_segment);
    fetcher->code_segment = segment;
    if (!fetcher->in_real_mode) {
        *isa = registers->values[ROLE_EXTENDED_FEATURES] & X86_LONG_MODE_ACTIVE ? ISA_X86_64
                                                                                : ISA_I386;
    } else {
        *isa = ISA_I8086;
        *address += 16 * segment;
    }
    return NULL;
}

struct error *fetcher_fetch_at(struct fetcher *fetcher, uint64_t thread,
                               struct register_file *registers,
                               struct remote_instruction *instruction)
{
    struct remote_target *target = fetcher->target;
    const struct images *images = &target->images;
    uint64_t address = registers->values[ROLE_PC];
    bool is_in_overlay = overlays_cover(images, address);
    if (is_in_overlay && !fetcher->knows_overlay) /* only the kernel changes programs */
        TRY(remote_target_select_overlay(target, address));
    fetcher->knows_overlay = is_in_overlay && images_at(images, address);
    enum isa isa = images->arch->isa == ISA_ARM ? ISA_ARM : images_isa_at(images, address) ?: images->arch->isa;
    if (find_known(fetcher, address))
        return fetcher_fetch(fetcher, address, isa, instruction);

    if (fetcher->libraries_may_be_new && !images_at(images, address)) {
        fetcher->libraries_may_be_new = false;
        TRY(loader_place_libraries(target));
    }
    TRY(image_check_at(target, address));
    if (isa == ISA_ARM && !images_isa_at(images, address)) {
        TRY(stub_read_register(&target->stub, thread, ROLE_STATUS, registers));
        isa = registers->values[ROLE_STATUS] & ARM_STATUS_THUMB ? ISA_THUMB : ISA_ARM;
    } else if (!target->stub.features.is_process) {
        TRY(find_x86_mode(fetcher, thread, registers, &address, &isa));
    }
    return fetcher_fetch(fetcher, address, isa, instruction);
}

bool fetcher_follows_call(const struct fetcher *fetcher, const struct remote_instruction *at)
{
    return images_follow_call(&fetcher->target->images, at->isa, at->address);
}
