#include "binary/kernel/kernel_memory.h"

#include "base/file.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>

#define KCORE "/proc/kcore"

/* It is a core file of this machine's own kind, far too large for libelf to take whole. */
struct error *kernel_memory_read(uint64_t address, void *bytes, size_t size)
{
    AUTO_CLOSE int descriptor = open(KCORE, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return error_errno(errno, "cannot open " KCORE);
    ElfW(Ehdr) header;
    TRY(file_read_at(descriptor, KCORE, &header, sizeof(header), 0));
    for (size_t i = 0; i < header.e_phnum; i++) {
        ElfW(Phdr) segment;
        TRY(file_read_at(descriptor, KCORE, &segment, sizeof(segment),
                         header.e_phoff + i * sizeof(segment)));
        uint64_t offset = address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && offset < segment.p_filesz &&
            size <= segment.p_filesz - offset)
            return file_read_at(descriptor, KCORE, bytes, size, segment.p_offset + offset);
    }
    return error_create(KCORE " has no code at 0x%" PRIx64, address);
}
