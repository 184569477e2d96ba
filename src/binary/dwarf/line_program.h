/* The two parts of a unit of .debug_line: a header that lists files, and a program of rows. */
#pragma once

#include "binary/dwarf/dwarf.h"

struct listed_file {
    const char *name;
    uint64_t folder;
    const uint8_t *md5;
    uint64_t size, modified_time;
};

typedef VECTOR(struct listed_file) listed_file_vector;

struct line_header {
    listed_file_vector folders; /* the first is where the unit was compiled */
    listed_file_vector files;
    uint8_t first_file; /* the number of files[0]: 1 before DWARF 5 */

    struct cursor program;
    const uint8_t *operand_counts;
    uint8_t instruction_size, line_range, first_special;
    int8_t line_base;
    bool starts_as_statement;
};

/* Leaves it empty if the unit has none, or it is damaged. */
void line_header_read(struct dwarf_unit *unit, struct line_header *header);
void line_header_deinit(struct line_header *header);

struct line_row {
    uint64_t address;
    uint32_t line, discriminator;
    uint32_t file : 30;
    uint32_t is_statement : 1;
    uint32_t ends_sequence : 1; /* only its address counts */
};

typedef VECTOR(struct line_row) line_row_vector;

/* Appends the sequences of code that is live. Addresses never fall within one. `dropped`, which may
 * be NULL, gets those of code that the linker left out. */
void line_program_run(struct dwarf *dwarf, const struct line_header *header, line_row_vector *rows,
                      line_row_vector *dropped);
