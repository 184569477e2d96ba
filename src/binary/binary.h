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
struct Dwarf;
struct Elf;

struct address_range {
    uint64_t start, end;
};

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
    uint64_t entry; /* as in the header: on ARM, bit 0 means Thumb */
    uint64_t file_size, modified_date;
    VECTOR(struct segment) segments;
};

const struct binary_info *binary_info(const struct binary *binary);

/* The libelf handle, and a libdw handle on whichever file has the DWARF (or NULL). libdw inflates
 * every debug section as it opens, so prefer binary_section() and binary/source.h. */
struct Elf *binary_elf(struct binary *binary);
struct Dwarf *binary_dwarf(struct binary *binary);

struct section {
    const uint8_t *bytes; /* decompressed */
    size_t size;
    uint64_t address;
};

/* False if it is absent or empty. A ".debug_*" section that the file lacks is taken from its debug
 * file. ".eh_frame_hdr" and ".eh_frame" are found even where there are no section headers. */
bool binary_section(struct binary *binary, const char *name, struct section *section);

/* The file's bytes at an address, and how many follow in that segment. NULL if it has none. */
const uint8_t *binary_bytes_at(const struct binary *binary, uint64_t address, size_t *available);

/* The address of a byte of the file. False if no segment loads it. */
bool binary_address_of_offset(const struct binary *binary, uint64_t file_offset, uint64_t *address);

/* The bias of an executable mapping [start, end) of the file from `file_offset`: a run-time
 * address less the link address. */
uint64_t binary_mapping_bias(const struct binary *binary, uint64_t start, uint64_t end,
                             uint64_t file_offset);

/* The bias of an image whose lowest segment was loaded at `load_address`. */
uint64_t binary_load_bias(const struct binary *binary, uint64_t load_address);

/* The range of the .eh_frame entry that covers an address: a function, even in stripped code. */
bool binary_frame_bounds(struct binary *binary, uint64_t address, struct address_range *bounds);

/* Where the unwinder keeps what it has learned. `destroy` runs before the binary is closed. */
struct binary_slot {
    void *data;
    void (*destroy)(void *data);
};

struct binary_slot *binary_unwind_slot(struct binary *binary);
