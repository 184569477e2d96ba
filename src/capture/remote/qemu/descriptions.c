#include "capture/remote/qemu/descriptions.h"

#include "base/clock.h"
#include "base/memory.h"
#include "recording/remote/overlays.h"
#include <elf.h>
#include <string.h>

/* Firmware may change a little of its own code. */
enum {
    AGREEING_PER_DIFFERING = 10
};

struct error *damaged_log(void)
{
    return error_create("the log that QEMU shares with footfall is damaged");
}

static void place_marks(struct descriptions *descriptions)
{
    const struct capture_request *request = descriptions->request;
    AUTO(vector_deinit) place_vector places = {0};
    if (request->start_symbol)
        images_find_places(descriptions->images, request->start_symbol, &places);
    vector_for_each(place, &places)
        flow_start_at(descriptions->flow, *place);
    places.count = 0;
    if (request->stop_symbol)
        images_find_places(descriptions->images, request->stop_symbol, &places);
    vector_for_each(place, &places)
        flow_stop_at(descriptions->flow, *place);
}

void descriptions_init(struct descriptions *descriptions)
{
    descriptions->last_isa = descriptions->images->arch->isa;
    place_marks(descriptions);
}

void descriptions_deinit(struct descriptions *descriptions)
{
    vector_deinit(&descriptions->shapes);
    error_discard(TAKE(descriptions->first_difference));
}

/* How well an instruction set explains where QEMU cut the block: 0 if not at all. */
static int fit_of(enum isa isa, const struct piece_code *code, uint64_t address)
{
    const struct arch *arch = arch_of_isa(isa);
    struct instruction instruction = {0};
    if (isa == ISA_ARM && address % 4)
        return 0;
    for (size_t i = 0, offset = 0; i < code->count; offset += code->lengths[i++])
        if (trace_kind_branches(instruction.kind) ||
            !arch->decode(code->bytes + offset, code->lengths[i], address + offset, &instruction) ||
            instruction.length != code->lengths[i])
            return 0;
    return instruction_ends_block(&instruction) ? 2 : 1;
}

/* QEMU does not tell a plugin which mode the CPU is in. */
static enum isa choose_isa(struct descriptions *descriptions, const struct piece_code *code,
                           uint64_t address)
{
    const struct images *images = descriptions->images;
    bool is_arm = images->arch->elf_machine == EM_ARM;
    bool is_pc = descriptions->emulator->is_system &&
                 (images->arch->isa == ISA_X86_64 || images->arch->isa == ISA_I386);
    enum isa stated =
        code->place.module || images->is_cortex_m ? images_isa_at(images, address) : ISA_UNKNOWN;
    if (is_pc ? stated && fit_of(stated, code, address) : stated || !is_arm)
        return descriptions->last_isa = stated ?: images->arch->isa;
    if (address > UINT32_MAX)
        return descriptions->last_isa = ISA_X86_64;

    static const enum isa arm_modes[] = {ISA_ARM, ISA_THUMB, ISA_UNKNOWN};
    static const enum isa pc_modes[] = {ISA_I386, ISA_I8086, ISA_X86_64, ISA_UNKNOWN};
    int best = fit_of(descriptions->last_isa, code, address);
    for (const enum isa *mode = is_arm ? arm_modes : pc_modes; *mode && best < 2; mode++) {
        int fit = fit_of(*mode, code, address);
        if (fit > best)
            descriptions->last_isa = *mode;
        best = MAX(best, fit);
    }
    return descriptions->last_isa;
}

/* Code that is not the image's does not get the image's names. */
static struct trace_place choose_place(struct descriptions *descriptions,
                                       const struct piece_code *code, uint64_t address)
{
    if (descriptions->has_page)
        overlays_select(descriptions->images, address, descriptions->page_address,
                        descriptions->page, sizeof(descriptions->page));
    else if (overlays_cover(descriptions->images,
                            address)) /* it runs from a device, such as flash */
        overlays_select(descriptions->images, address, address, code->bytes, code->size);
    descriptions->has_page = false;
    size_t available = 0;
    const uint8_t *expected = images_code_at(descriptions->images, address, &available);
    const struct target_image *image = images_at(descriptions->images, address);
    if (expected && !memcmp(expected, code->bytes, MIN(available, code->size))) {
        if (address == images_entry(image) &&
            !descriptions->agreeing) { /* until now it was a boot ROM */
            descriptions->differing = descriptions->unnamed = 0;
            error_discard(TAKE(descriptions->first_difference));
        }
        descriptions->agreeing++;
    } else if (expected && image->is_overlay && !image->patches_itself) {
        return (struct trace_place){.address = address};
    } else if (expected) {
        if (!descriptions->differing++)
            descriptions->first_difference = images_mismatch(image, address);
        if (!image->patches_itself) {
            descriptions->unnamed++;
            return (struct trace_place){.address = address};
        }
    }
    return images_locate(descriptions->images, address);
}

/* QEMU 7.2 adds to a short Thumb instruction the half of the next that it saw to cross a page. */
static void drop_half_instruction(struct piece_code *code, uint8_t *lengths, uint64_t address)
{
    struct instruction last;
    size_t offset = code->size - lengths[code->count - 1];
    if (code->isa == ISA_THUMB && (address + code->size) % SHARED_PAGE_SIZE == 0 &&
        arch_of_isa(ISA_THUMB)->decode(code->bytes + offset, code->size - offset, address + offset,
                                       &last)) {
        lengths[code->count - 1] = last.length;
        code->size = offset + last.length;
    }
}

static struct error *add_block(struct descriptions *descriptions,
                               const struct shared_record *record, uint8_t *payload)
{
    if (!record->detail ||
        record->detail > MIN(record->payload_size, TRACE_BLOCK_INSTRUCTION_LIMIT) ||
        descriptions->shapes.count == SHARED_VALUE)
        return damaged_log();
    struct piece_code code = {
        .lengths = payload,
        .count = (uint32_t)record->detail,
        .bytes = payload + record->detail,
    };
    for (uint32_t i = 0; i < code.count; i++)
        code.size += code.lengths[i];
    if (code.count + code.size != record->payload_size)
        return damaged_log();

    /* QEMU's own stand-ins, as at the address that a Cortex-M returns from a handler to, have no
     * bytes; nor has an instruction that could not be fetched. They are not the guest's. */
    while (code.count && !code.lengths[code.count - 1])
        code.count--;
    if (memchr(code.lengths, 0, code.count))
        return damaged_log();
    code.place = choose_place(descriptions, &code, record->address);
    code.isa = code.count ? choose_isa(descriptions, &code, record->address) : ISA_UNKNOWN;
    if (code.count)
        drop_half_instruction(&code, payload, record->address);
    uint32_t block = code.count ? flow_block(descriptions->flow, &code) : 0;
    bool ends_in_access =
        code.count == record->detail && flow_block_ends_in_access(descriptions->flow, block);
    vector_push(
        &descriptions->shapes,
        (struct described_shape){block, block ? (uint16_t)record->detail : 0, ends_in_access});
    return NULL;
}

static struct error *add_file(struct descriptions *descriptions, const struct shared_record *record,
                              const uint8_t *payload)
{
    struct images *images = descriptions->images;
    AUTO_FREE char *path = memory_copy(payload, record->payload_size);
    size_t index = 0;
    uint64_t linked = 0;
    if (!images_find_file(images, path, &index) ||
        !binary_address_of_offset(images->list.items[index].binary, record->detail, &linked))
        return NULL;
    const struct target_image *image = &images->list.items[index];
    if (image->placed && image->bias == record->address - linked)
        return NULL;
    TRY(images_place(images, index, record->address - linked, clock_now()));
    place_marks(descriptions);
    return NULL;
}

static void take_words(struct descriptions *descriptions, void *bytes, size_t size)
{
    const uint32_t *words = descriptions->emulator->log->descriptions.words;
    for (size_t done = 0; done < size; done += sizeof(*words))
        memcpy((char *)bytes + done, &words[descriptions->tail++ % SHARED_RING_WORDS],
               sizeof(*words));
}

struct error *descriptions_read(struct descriptions *descriptions)
{
    struct shared_ring *ring = &descriptions->emulator->log->descriptions;
    uint64_t head = __atomic_load_n(&ring->head, __ATOMIC_ACQUIRE);
    while (descriptions->tail != head) {
        struct shared_record record;
        uint8_t payload[SHARED_PAYLOAD_LIMIT];
        take_words(descriptions, &record, sizeof(record));
        if (record.payload_size > sizeof(payload))
            return damaged_log();
        take_words(descriptions, payload, record.payload_size);
        if (head - descriptions->tail > SHARED_RING_WORDS)
            return damaged_log();
        if (record.kind == RECORD_PAGE && record.payload_size == sizeof(descriptions->page)) {
            descriptions->has_page = true;
            descriptions->page_address = record.address;
            memcpy(descriptions->page, payload, sizeof(descriptions->page));
            continue;
        }
        TRY(record.kind == RECORD_BLOCK ? add_block(descriptions, &record, payload)
                                        : add_file(descriptions, &record, payload));
    }
    __atomic_store_n(&ring->tail, head, __ATOMIC_RELEASE);
    return NULL;
}

struct error *descriptions_check_images(struct descriptions *descriptions)
{
    bool is_wrong = descriptions->differing > descriptions->agreeing ||
                    descriptions->unnamed > descriptions->agreeing / AGREEING_PER_DIFFERING;
    return is_wrong ? TAKE(descriptions->first_difference) : NULL;
}
