#include "recording/tracker/moved_code.h"

#include "binary/binary.h"
#include <string.h>
#include <sys/uio.h>

enum {
    COMPARED_SIZE = 256
};

/* A library may have been unloaded, which nothing reports, and a JIT may have its addresses now. So
 * only its bytes can vouch for it. A program's own code stays, also where the copy cannot be read
 * or has not been made yet. */
static bool holds_code(const struct binary *binary, uint64_t bias, uint32_t pid, uint64_t address)
{
    static const uint8_t zeroes[COMPARED_SIZE];
    uint8_t copy[COMPARED_SIZE] = {0};
    size_t size = 0;
    const uint8_t *original = binary_bytes_at(binary, address, &size);
    size = original ? MIN(size, sizeof(copy)) : 0;
    if (pid)
        process_vm_readv((pid_t)pid, &(struct iovec){copy, size}, 1,
                         &(struct iovec){(void *)(uintptr_t)(address + bias), size}, 1, 0);
    if (memcmp(copy, zeroes, size) != 0)
        return original && memcmp(copy, original, size) == 0;
    return binary_info(binary)->has_interpreter || !binary_info(binary)->position_independent;
}

bool moved_code_adopt(struct mapped_region *region, const struct code_region *original,
                      uint32_t pid)
{
    uint64_t start = region->code.start, end = region->code.end, bias = original->bias;
    if (!original->binary)
        return false;
    vector_for_each(segment, &binary_info(original->binary)->segments) {
        uint64_t first = segment->address + bias, last = first + segment->memory_size;
        if (segment->executable && start < last && end > first && start + HUGE_PAGE_SIZE > first &&
            end < last + HUGE_PAGE_SIZE &&
            holds_code(original->binary, bias, pid, MAX(start, first) - bias)) {
            region->code =
                (struct code_region){start, end, bias, original->module, original->binary};
            region->file_offset = segment->file_offset + (start - first);
            return true;
        }
    }
    return false;
}
