/*
 * A reader for the part of DWARF 2 to 5 that names code: units, line tables, functions and inlined
 * calls, also from the files of dwz and of -gsplit-dwarf.
 *
 * libdw inflates every debug section when it opens a file, and keeps every line of every unit that
 * it has read. Here a section is inflated only if it is needed, and a unit is boiled down on first
 * use to two sorted arrays: one of lines, and one of the innermost function at each address.
 */
#pragma once

#include "base/map.h"
#include "binary/binary_private.h"
#include "binary/layers.h"
#include "binary/source/source_types.h"

enum dwarf_section {
    DWARF_INFO,
    DWARF_ABBREV,
    DWARF_STR,
    DWARF_LINE_STR,
    DWARF_STR_OFFSETS,
    DWARF_ADDR,
    DWARF_RANGES,
    DWARF_RNGLISTS,
    DWARF_LINE,
    DWARF_ARANGES,
    DWARF_SECTION_COUNT,
};

struct dwarf_unit {
    struct dwarf_file *file;
    uint64_t offset, root_offset, end; /* in .debug_info */
    uint8_t version, type, address_size, offset_size;
    uint64_t abbreviations_offset;
    uint64_t split_id;

    /* From its root entry: see dwarf_unit_open(). */
    bool opened;
    const struct abbreviations *abbreviations; /* NULL if it cannot be read */
    const char *name, *folder, *split_name;
    uint64_t base_address;
    uint64_t addresses_base, strings_base, range_lists_base, split_ranges_base;
    uint64_t lines_offset;
    uint64_t language; /* 0 if it is not given */
    bool has_lines;

    /* A skeleton has the addresses and lines, and its split unit the functions. */
    struct dwarf_unit *skeleton, *split;
    bool sought_split;

    struct line_table *lines;
    struct scope_table *scopes;
    struct container_table *containers;
};

/* One ELF file's share of a binary's DWARF. */
struct dwarf_file {
    struct dwarf *dwarf;
    struct binary *binary;
    bool is_split; /* its sections end in .dwo */
    struct section sections[DWARF_SECTION_COUNT];
    unsigned sections_read;          /* a bit for each */
    VECTOR(struct dwarf_unit) units; /* by rising offset */
    struct map abbreviations;
};

struct dwarf {
    struct binary *binary;
    struct dwarf_file *main;
    struct dwarf_file *shared, *package; /* what dwz moved out, and a .dwp; or NULL */
    bool sought_shared, sought_package;
    VECTOR(struct dwarf_file *) files; /* all of them; it owns the binary of each but `main` */

    VECTOR(struct dwarf_unit *) compiled; /* the units that may have code */
    boundary_vector units_by_address;     /* of indexes of `compiled` */
    bool has_unit_index;
    struct address_range known_code; /* the last section in which dwarf_is_live() found code */
    struct map functions;            /* the address of an entry -> struct source_function */

    /* How many more items may be kept. It grows with each section that is read, so that entries
     * that all point at one long list cannot take more than linear time or memory. */
    uint64_t allowance;
};

/* Reads the headers of a file's units. Other than for `main`, it takes the binary. */
struct dwarf_file *dwarf_add_file(struct dwarf *dwarf, struct binary *binary, bool is_split);
/* None of its units may be open: see dwarf_close_units(). */
void dwarf_drop_last_file(struct dwarf *dwarf);

const struct section *dwarf_section(struct dwarf_file *file, enum dwarf_section which);

static inline struct cursor dwarf_cursor(struct dwarf_file *file, enum dwarf_section which,
                                         uint64_t offset)
{
    return binary_cursor(file->binary, dwarf_section(file, which), offset);
}

/* Steps over a unit of any section, and gives what follows its length. */
struct cursor dwarf_take_unit(struct cursor *cursor, uint8_t *offset_size);

/* Warns, once. */
void dwarf_damaged(struct dwarf *dwarf);
/* Takes one from the allowance. False if none is left. */
bool dwarf_allow(struct dwarf *dwarf);

/* False for a range that is empty, or of code that the linker dropped. */
bool dwarf_is_live(struct dwarf *dwarf, struct address_range range);
