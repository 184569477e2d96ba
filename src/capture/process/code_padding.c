#include "capture/process/code_padding.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/vector.h"
#include "binary/search/proc_maps.h"
#include "capture/process/target_memory.h"
#include <string.h>

enum {
    MAPS_SIZE_LIMIT = 1 << 28
};

static bool has_room(uint32_t tid, uint64_t address, const uint8_t *code, size_t size)
{
    static const uint8_t zeroes[MAX(PADDING_SIZE, PADDING_BATCH_SIZE)];
    uint8_t bytes[sizeof(zeroes)];
    return target_memory_read(tid, address, bytes, size) == size &&
           (!memcmp(bytes, zeroes, size) || (code && !memcmp(bytes, code, size)));
}

bool code_padding_has_room_for_batch(uint32_t tid, uint64_t end)
{
    return has_room(tid, end - PADDING_SIZE - PADDING_BATCH_SIZE, NULL, PADDING_BATCH_SIZE);
}

uint64_t code_padding_find(uint32_t tid, size_t distance, const uint8_t *code, size_t size)
{
    AUTO(buffer_deinit) struct buffer text = {0};
    AUTO(vector_deinit) u64_vector ends = {0};
    AUTO_FREE char *path = string_format("/proc/%u/maps", tid);
    struct proc_mapping mapping;
    if (error_discard(file_read(path, MAPS_SIZE_LIMIT, &text)))
        return 0;
    for (char *next = buffer_string(&text); proc_maps_next(&next, &mapping);) {
        if (!strcmp(mapping.path, "[vdso]") && has_room(tid, mapping.end - distance, code, size))
            return mapping.end;
        if (mapping.inode && mapping.executable && !mapping.writable && !mapping.shared)
            vector_push(&ends, mapping.end);
    }
    vector_for_each(end, &ends)
        if (has_room(tid, *end - distance, code, size))
            return *end;
    return 0;
}
