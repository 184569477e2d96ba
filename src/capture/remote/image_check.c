#include "capture/remote/image_check.h"

#include <gelf.h>
#include <string.h>

/* A probe reads some tens of kilobytes a second. */
enum {
    SAMPLE_SIZE = 1024,
    SAMPLE_LIMIT = 64,
    PATCHED_SHARE = 4
};

static struct address_range largest_code(struct binary *binary)
{
    struct address_range best = {0};
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary_elf(binary), section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
            header.sh_flags & SHF_EXECINSTR && header.sh_size > best.end - best.start)
            best = (struct address_range){header.sh_addr, header.sh_addr + header.sh_size};
    vector_for_each(segment, &binary_info(binary)->segments)
        if (best.start == best.end && segment->executable && !segment->writable)
            best = (struct address_range){segment->address, segment->address + segment->file_size};
    return best;
}

static bool is_blank(const uint8_t *bytes, size_t size)
{
    return !size || ((!bytes[0] || bytes[0] == 0xff) && !memcmp(bytes, bytes + 1, size - 1));
}

struct error *image_check(struct stub *stub, const struct target_image *image,
                          struct image_verdict *verdict)
{
    *verdict = (struct image_verdict){0};
    struct address_range code = largest_code(image->binary);
    uint64_t size = code.end - code.start;
    uint64_t compared = 0;
    uint64_t different = 0;
    for (uint64_t i = 0, stride = MAX(SAMPLE_SIZE, size / SAMPLE_LIMIT);
         i < SAMPLE_LIMIT && i * stride < size; i++) {
        uint64_t address = code.start + i * stride;
        size_t available = 0;
        size_t read = 0;
        uint8_t actual[SAMPLE_SIZE];
        const uint8_t *expected = binary_bytes_at(image->binary, address, &available);
        if (expected)
            TRY(stub_read_memory(stub, address + image->bias, actual,
                                 MIN(MIN(available, code.end - address), sizeof(actual)), &read));
        if (is_blank(actual, read))
            continue;
        compared += read;
        for (size_t j = 0; j < read; j++)
            if (actual[j] != expected[j] && !different++)
                verdict->address = address + image->bias + j;
    }
    verdict->differs = different > (image->patches_itself ? compared / PATCHED_SHARE : 0);
    return NULL;
}

struct error *image_check_at(struct remote_target *target, uint64_t address)
{
    struct target_image *image = images_at(&target->images, address);
    if (!image || image->checked || image->is_overlay)
        return NULL;
    struct image_verdict verdict;
    TRY(image_check(&target->stub, image, &verdict));
    image->checked = true;
    return verdict.differs ? images_mismatch(image, verdict.address) : NULL;
}

struct error *image_check_all(struct remote_target *target)
{
    struct stub *stub = &target->stub;
    if (!stub->running)
        TRY(stub_read_register(stub, stub->stop.thread, ROLE_PC, &stub->stop.registers));
    /* Nothing is left to load in a process, or in the flash of a microcontroller. */
    bool is_loaded =
        stub->features.is_process || (target->images.is_cortex_m && target->images.list.count == 1);
    for (size_t i = 0; i < target->session->request->images.count; i++) {
        struct target_image *image = &target->images.list.items[i];
        struct image_verdict verdict = {0};
        if (image->is_overlay)
            continue;
        if (image->placed)
            TRY(image_check(stub, image, &verdict));
        bool is_running = images_at(&target->images, stub->stop.registers.values[ROLE_PC]) == image;
        image->checked = image->placed && (is_loaded || is_running);
        if (verdict.differs && image->checked)
            return images_mismatch(image, verdict.address);
        if (verdict.differs)
            progress_notice(
                target->session->progress,
                "%s is not what the target has in memory, unless it is yet to be loaded",
                binary_info(image->binary)->path);
    }
    return NULL;
}
