/* Files, lines and functions of source code, as the readers of DWARF and Go's table give them. */
#pragma once

#include "base/vector.h"
#include "binary/address_range.h"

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
    const char *source_name; /* with the scopes or type arguments that `name` lacks; or NULL */
    bool is_local;           /* other files may have their own function of this name */
};

struct source_frame {
    const struct source_function *function; /* NULL where only the line is known */
    const struct source_file *file;         /* or NULL */
    uint32_t line;                          /* or 0 */
    uint32_t discriminator;                 /* tells apart blocks of one line; or 0 */
};

enum {
    SOURCE_DEPTH_LIMIT = 256
};

struct source_place {
    struct address_range extent; /* the answer is the same all through it, even if it is "none" */
    size_t depth;
    struct source_frame frames[SOURCE_DEPTH_LIMIT]; /* innermost first; all but the last inlined */
};

struct source_line {
    struct address_range range;     /* empty where the next row has the same address */
    const struct source_file *file; /* or NULL */
    uint32_t line;                  /* 0 for code that belongs to no line */
    bool is_statement;
};

typedef VECTOR(struct source_line) source_line_vector;

/* One range of one copy of a function. A copy in several pieces has several rows, and one whose
 * code all belongs to calls that were inlined into it has an empty range. */
struct source_instance {
    const struct source_function *function;
    struct address_range range;
    uint64_t entry;                      /* where this copy is entered */
    uint32_t copy;                       /* from 1 in each unit; rows come in this order */
    uint32_t caller;                     /* the earlier copy that it was inlined into, or 0 */
    const struct source_file *call_file; /* or NULL */
    uint32_t call_line;
};

typedef VECTOR(struct source_instance) source_instance_vector;

/* All the lines and functions of a compilation unit. */
struct source_unit {
    source_line_vector lines;
    source_line_vector dropped_lines; /* of code that the linker left out; ranges mean nothing */
    source_instance_vector instances;
    bool optimised; /* false only where it is known not to be */
};
