/*
 * What a binary's debug information says about source code: the line and the inlined calls at an
 * address, and for coverage all the lines and functions of each compilation unit. A unit is
 * indexed when it is first asked about.
 */
#pragma once

#include "binary/binary.h"

struct source_file {
    const char *path;             /* joined with its folder and the unit's */
    const uint8_t *md5;           /* 16 bytes, or NULL */
    uint64_t size, modified_time; /* bytes and seconds since 1970; 0 where not given */
};

/* It keeps its address while the binary is open, so a pointer to it can serve as a key. */
struct source_function {
    const char *name;               /* the linkage name if there is one; "" if it has no name */
    const struct source_file *file; /* where it is declared, or NULL */
    uint32_t line;
};

struct source_frame {
    const struct source_function *function; /* NULL where only the line is known */
    const struct source_file *file;         /* or NULL */
    uint32_t line;                          /* or 0 */
};

enum {
    SOURCE_DEPTH_LIMIT = 256
};

struct source_place {
    struct address_range extent; /* the answer is the same all through it, even if it is "none" */
    size_t depth;
    struct source_frame frames[SOURCE_DEPTH_LIMIT]; /* innermost first; all but the last inlined */
};

/* False, with a depth of 0, where the debug information says nothing. */
bool binary_source_at(struct binary *binary, uint64_t address, struct source_place *place);

/* 0 without debug information. Units are numbered from 0. */
size_t binary_unit_count(struct binary *binary);

/* The files that a unit's lines may refer to, for skipping units. It reads no lines. */
const struct source_file *binary_unit_files(struct binary *binary, size_t unit, size_t *count);

struct source_line {
    struct address_range range;     /* empty where the next row has the same address */
    const struct source_file *file; /* or NULL */
    uint32_t line;                  /* 0 for code that belongs to no line */
    bool is_statement;
};

typedef VECTOR(struct source_line) source_line_vector;

/* Appends the rows of a unit's line table, without those of code that the linker dropped. */
void binary_unit_lines(struct binary *binary, size_t unit, source_line_vector *lines);

/* One range of one copy of a function. A copy in several pieces has several rows. */
struct source_instance {
    const struct source_function *function;
    struct address_range range;
    uint64_t entry; /* where this copy is entered: the same in all its rows */
    bool inlined;
};

typedef VECTOR(struct source_instance) source_instance_vector;

/* Appends every copy of a function in the unit that has code. */
void binary_unit_functions(struct binary *binary, size_t unit, source_instance_vector *instances);
