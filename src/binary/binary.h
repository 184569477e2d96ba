/*
 * One ELF file, of any CPU, word size and byte order. Each of its compressed sections is
 * inflated on first use. Addresses are those that it was linked at.
 *
 * A binary belongs to the `struct binaries` that opened it, and so does all that it hands out.
 * It holds no descriptor, and serves one thread at a time.
 */
#pragma once

#include "arch/arch.h"
#include "base/vector.h"
#include "binary/address_range.h"

struct binary;
struct Elf;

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

/* False if this file lacks it, or it is empty. See also binary_debug_section(). */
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

/* False if the file has been overwritten in place since it was opened, and took the bytes along. */
bool binary_is_intact(const struct binary *binary);

/* The next remark about debug information that could not be used, or NULL. The caller frees it. */
char *binary_take_warning(struct binary *binary);

/* The GNU build id among ELF notes, in hexadecimal, or NULL. The caller frees it. */
char *build_id_from_notes(const void *notes, size_t size, bool big_endian);
char *build_id_format(const uint8_t *bytes, size_t size);

/* What the readers of a binary have made of it. Each is destroyed before those listed after it. */
enum binary_cache_kind {
    CACHE_UNWIND_RULES,
    CACHE_GO_TABLE,
    CACHE_DWARF,
    CACHE_SYMBOLS,
    CACHE_EH_FRAME,
    BINARY_CACHE_COUNT
};

/* `data` may be NULL once `destroy` is set: the reader found nothing. */
struct binary_cache {
    void *data;
    void (*destroy)(void *data);
};

struct binary_cache *binary_cache(struct binary *binary, enum binary_cache_kind kind);
