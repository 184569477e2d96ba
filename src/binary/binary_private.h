/* The inside of a binary, for the files under binary/ alone. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/map.h"
#include "base/sorted.h"
#include "binary/binary.h"
#include "binary/elf/contents.h"
#include "binary/layers.h"
#include <sys/stat.h>

struct binaries;

struct section_header {
    const char *name;
    uint32_t type, link;
    uint64_t flags, address, offset, size;
    struct inflation *inflation; /* once it has been asked for, if it is compressed */
    bool unreadable;
};

struct binary {
    struct binaries *owner;
    struct binary_info info;
    struct contents contents;
    struct Elf *elf;
    VECTOR(struct section_header) sections;
    struct map section_names;      /* a name's hash -> the first that has bytes */
    boundary_vector code_sections; /* by address */
    bool is_hollow;                /* its sections of code have no bytes, as in a debug file */
    struct segment dynamic, frame_header; /* PT_DYNAMIC and PT_GNU_EH_FRAME, or zeroes */
    uint64_t dynamic_bias; /* what the loader added to PT_DYNAMIC, in an image read from memory */

    char *opened_path; /* NULL for an image in memory */
    uint64_t device, inode;
    bool pinned;  /* it lasts as long as its owner */
    size_t users; /* else it lasts until binaries_sweep() finds none */

    uint8_t searched; /* enum debug_search */
    bool is_prefetched;
    struct binary *debug; /* its separate debug file, which it owns; or NULL */

    struct binary_cache caches[BINARY_CACHE_COUNT];
    VECTOR(char *) warnings;
    const char *warned[8]; /* the formats of the warnings so far */
};

/* Takes the contents, even if it fails. The result is not yet known to `owner`. */
MUST_CHECK struct error *binary_create(struct binaries *owner, const char *path,
                                       struct contents *contents, struct binary **binary);
/* The same for a file. With `copy` it is read whole, and otherwise mapped. */
MUST_CHECK struct error *binary_create_from_file(struct binaries *owner, const char *path,
                                                 bool copy, struct binary **binary);
void binary_destroy(struct binary *binary);

/* Keeps one warning of each format for binary_take_warning(). */
void binary_warn(struct binary *binary, const char *format, ...) PRINTF_LIKE(2);

/* Once `sections` is filled. Nothing that is asked for each address goes through all of them. */
void binary_index_sections(struct binary *binary);
/* The section of code that holds an address, in this file alone; or NULL. */
const struct section_header *binary_own_code_section(const struct binary *binary, uint64_t address);

/* These look in this file alone, and not in its debug file. */
struct section_header *binary_section_header(const struct binary *binary, const char *name);
void binary_prefetch_section(struct binary *binary, const char *name);
bool binary_read_section(struct binary *binary, struct section_header *header,
                         struct section *section);
bool binary_has_dwarf(const struct binary *binary);

/* A cursor in the binary's byte order, from an offset to the end. It has failed if that is past. */
static inline struct cursor binary_cursor(const struct binary *binary,
                                          const struct section *section, uint64_t offset)
{
    struct cursor cursor = cursor_over(section->bytes, section->size);
    cursor.big_endian = binary->info.big_endian;
    cursor_bytes(&cursor, offset);
    return cursor;
}

/* The rest of the segment that holds an address; empty if none does. */
struct section binary_section_at(const struct binary *binary, uint64_t address);

/* The value of a tag of PT_DYNAMIC, or 0. */
uint64_t binary_dynamic_value(const struct binary *binary, uint64_t tag);
/* The rest of the segment from the address that a tag gives. */
struct section binary_dynamic_table(const struct binary *binary, uint64_t tag);

/* The bounds of the section of code that holds an address. False if none does. */
bool binary_code_section(const struct binary *binary, uint64_t address,
                         struct address_range *bounds);

static inline uint64_t modified_date_of(const struct stat *status)
{
    return (uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec;
}
