/*
 * One ELF file, of any CPU, word size and byte order. Its symbols, its debug file and each of its
 * compressed sections are read on first use. Addresses are those that it was linked at.
 *
 * A binary belongs to the `struct binaries` that opened it, and so does all that it hands out.
 * It holds no descriptor, and serves one thread at a time.
 */
#pragma once

#include "arch/arch.h"
#include "base/vector.h"

struct binary;
struct Elf;

struct address_range {
    uint64_t start, end;
};

/* Narrows `range` to the part that is also in [start, end). */
static inline void address_range_narrow(struct address_range *range, uint64_t start, uint64_t end)
{
    range->start = MAX(range->start, start);
    range->end = MIN(range->end, end);
}

/* A PT_LOAD program header. */
struct segment {
    uint64_t address, memory_size;
    uint64_t file_offset, file_size;
    bool executable, writable;
};

struct binary_info {
    const char *path;     /* as it was asked for */
    const char *build_id; /* in hexadecimal; "" if it has none */
    enum isa isa;         /* ISA_ARM also for Thumb code; see symbol.thumb */
    uint16_t elf_machine;
    uint8_t word_size;
    bool big_endian;
    bool position_independent; /* ET_DYN */
    bool has_interpreter;
    uint64_t entry;                    /* as in the header: on ARM, bit 0 means Thumb */
    uint64_t file_size, modified_date; /* both 0 for one from binaries_open_memory() */
    VECTOR(struct segment) segments;
};

const struct binary_info *binary_info(const struct binary *binary);

struct Elf *binary_elf(struct binary *binary);

struct section {
    const uint8_t *bytes; /* decompressed */
    size_t size;
    uint64_t address;
};

/* False if it is absent or empty. A ".debug_*" section that the file lacks is taken from its debug
 * file. ".eh_frame_hdr" and ".eh_frame" are found even where there are no section headers. */
bool binary_section(struct binary *binary, const char *name, struct section *section);

/* DT_SONAME, or "". */
const char *binary_soname(const struct binary *binary);

/* The whole file. */
struct section binary_image(const struct binary *binary);

/* The file's bytes at an address, and how many follow in that segment. NULL if it has none. */
const uint8_t *binary_bytes_at(const struct binary *binary, uint64_t address, size_t *available);

/* False for a separate debug file, which keeps the layout of the code but not its bytes. */
bool binary_has_code(const struct binary *binary);

/* The address of a byte of the file. False if no segment loads it. */
bool binary_address_of_offset(const struct binary *binary, uint64_t file_offset, uint64_t *address);

/* The bias of an executable mapping [start, end) of the file from `file_offset`: a run-time
 * address less the link address. */
uint64_t binary_mapping_bias(const struct binary *binary, uint64_t start, uint64_t end,
                             uint64_t file_offset);

/* The bias of an image whose lowest segment was loaded at `load_address`. */
uint64_t binary_load_bias(const struct binary *binary, uint64_t load_address);

/* The range of the .eh_frame entry that covers an address: a function, even in stripped code. If
 * none does the result is false, and `bounds` is the gap between entries. */
bool binary_frame_bounds(struct binary *binary, uint64_t address, struct address_range *bounds);

/* False if the file has been overwritten in place since it was opened, and took the bytes along. */
bool binary_is_intact(const struct binary *binary);

/* The next remark about debug information that could not be used, or NULL. The caller frees it. */
char *binary_take_warning(struct binary *binary);

/* The GNU build id among ELF notes, in hexadecimal, or NULL. The caller frees it. */
char *build_id_from_notes(const void *notes, size_t size, bool big_endian);
char *build_id_format(const uint8_t *bytes, size_t size);

/* Where the unwinder keeps what it has learned. `destroy` runs before the binary is closed. */
struct binary_slot {
    void *data;
    void (*destroy)(void *data);
};

struct binary_slot *binary_unwind_slot(struct binary *binary);
