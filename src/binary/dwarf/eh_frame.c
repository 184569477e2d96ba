#include "binary/dwarf/eh_frame.h"

#include "base/memory.h"
#include "binary/binary_private.h"

static void destroy(void *table)
{
    cfi_table_deinit(table);
    free(table);
}

static struct cfi_table *create(struct binary *binary)
{
    struct cfi_table *table = MEMORY_NEW(struct cfi_table);
    *table = (struct cfi_table){binary->info.word_size, binary->info.big_endian};
    if (!binary_section(binary, ".eh_frame_hdr", &table->header)) {
        table->header = binary_section_at(binary, binary->frame_header.address);
        table->header.size = MIN(table->header.size, binary->frame_header.file_size);
    }
    if (!binary_section(binary, ".eh_frame", &table->frames)) {
        uint64_t address = cfi_frames_address(table);
        table->frames = address ? binary_section_at(binary, address) : (struct section){0};
    }
    if (!table->frames.size) /* a header alone describes nothing */
        table->header.size = 0;
    return table;
}

struct cfi_table *binary_eh_frame(struct binary *binary)
{
    struct binary_cache *cache = binary_cache(binary, CACHE_EH_FRAME);
    if (!cache->data)
        *cache = (struct binary_cache){create(binary), destroy};
    return cache->data;
}
