#include "binary/search/memory_image.h"

#include "base/file.h"
#include "base/memory.h"
#include "binary/binary_private.h"
#include "binary/search/proc_maps.h"
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <string.h>

enum {
    HEADERS_SIZE = 4096,
    IMAGE_LIMIT = 512 << 20
};

/* Where the first page of the mapped file is, or 0. */
static uint64_t find_headers(const struct live_mapping *wanted)
{
    AUTO_FREE char *text = file_read_text("/proc/%" PRIu32 "/maps", wanted->pids[0]);
    struct proc_mapping mapping, first = {0};
    for (char *rest = text; proc_maps_next(&rest, &mapping) && mapping.start <= wanted->start;) {
        /* With lld's layout, several mappings in a row may all begin in the file's first page. */
        if (!mapping.file_offset && mapping.inode && mapping.inode != first.inode)
            first = mapping;
        if (wanted->start < mapping.end)
            return mapping.inode == first.inode && (!wanted->inode || wanted->inode == first.inode)
                       ? first.start
                       : 0;
    }
    return 0;
}

/* The section headers were not loaded. */
static void forget_sections(uint8_t *header)
{
    if (header[EI_CLASS] == ELFCLASS64) {
        memset(header + offsetof(Elf64_Ehdr, e_shoff), 0, sizeof(Elf64_Off));
        memset(header + offsetof(Elf64_Ehdr, e_shnum), 0, 2 * sizeof(Elf64_Half));
    } else {
        memset(header + offsetof(Elf32_Ehdr, e_shoff), 0, sizeof(Elf32_Off));
        memset(header + offsetof(Elf32_Ehdr, e_shnum), 0, 2 * sizeof(Elf32_Half));
    }
}

static bool read_segments(int memory, Elf *headers, uint64_t base, struct contents *contents,
                          uint64_t *bias)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(headers, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        if (segment.p_offset > IMAGE_LIMIT || segment.p_filesz > IMAGE_LIMIT - segment.p_offset)
            return false;
        if (!contents->size)
            *bias = base - (segment.p_vaddr - segment.p_offset);
        contents->size = MAX(contents->size, segment.p_offset + segment.p_filesz);
    }
    contents->bytes = memory_allocate(contents->size + 1, 1);
    for (int i = 0; gelf_getphdr(headers, i, &segment); i++)
        if (segment.p_type == PT_LOAD &&
            pread(memory, contents->bytes + segment.p_offset, segment.p_filesz,
                  (off_t)(segment.p_vaddr + *bias)) != (ssize_t)segment.p_filesz)
            return false;
    return contents->size >= sizeof(Elf64_Ehdr);
}

struct binary *memory_image_read(struct binaries *binaries, const struct live_mapping *mapping)
{
    AUTO_FREE char *path = string_format("/proc/%" PRIu32 "/mem", mapping->pids[0]);
    AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
    uint64_t base = memory < 0 ? 0 : find_headers(mapping), bias = 0;
    AUTO_FREE uint8_t *first_page = memory_allocate(HEADERS_SIZE, 1);
    if (!base || pread(memory, first_page, HEADERS_SIZE, (off_t)base) != HEADERS_SIZE)
        return NULL;
    forget_sections(first_page);
    elf_version(EV_CURRENT);
    Elf *headers = elf_memory((char *)first_page, HEADERS_SIZE);
    AUTO(contents_deinit) struct contents contents = {0};
    bool whole = headers && read_segments(memory, headers, base, &contents, &bias);
    elf_end(headers);
    if (!whole)
        return NULL;

    forget_sections(contents.bytes);
    struct binary *binary = NULL;
    if (error_discard(binary_create(binaries, mapping->path, &contents, &binary)))
        return NULL;
    binary->dynamic_bias = bias;
    binary->inode = mapping->inode;
    binary->info.file_size = binary->contents.size;
    return binary;
}
