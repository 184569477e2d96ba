/*
 * All that coverage needs of a binary: where each line and each copy of a function lies, and where
 * control can go. It holds none of the code or data, and a recording keeps it.
 *
 * The rows are stored (base/packed_rows.h): fields are only ever added at the end, and enums keep
 * their values. A reference to a row is its index + 1, or 0 for none.
 */
#pragma once

#include "base/packed_rows.h"

struct map_summary {
    uint64_t built_date; /* in nanoseconds since 1970 */
};

struct map_file {
    uint32_t path, real_path; /* in `names`; the second has no symbolic links */
    uint32_t own;             /* see origin_is_own_source() */
    uint32_t has_digest, digest[4];
};

struct map_function {
    uint32_t name; /* in `names`; the linkage name if there is one */
    uint32_t file, line;
    uint32_t declared; /* else `line` is only the first that has code */
};

enum map_copy_flags {
    COPY_OPTIMISED = 1 << 0,
    COPY_SHARED = 1 << 1, /* the linker folded it with a function that had the same code */
};

/* A function's own code, or a call of it that was inlined. A copy follows its caller, and those of
 * one outermost copy are together. */
struct map_copy {
    uint64_t entry;
    uint32_t function;  /* none for one of a file that is not in the map */
    uint32_t name_hash; /* code_map_name_hash() */
    uint32_t caller, call_file, call_line;
    uint32_t flags;
};

/* A row of the line table. Those of one outermost copy are together, by address. */
struct map_row {
    uint64_t start, end; /* equal for a mark where a statement begins that has no code there */
    uint32_t copy, file, line;
    uint32_t is_statement;
};

enum map_transfer_kind {
    MAP_TRANSFER_CONDITIONAL = 0,
    MAP_TRANSFER_JUMP = 1,
    MAP_TRANSFER_INDIRECT_JUMP = 2,
    MAP_TRANSFER_RETURN = 3, /* or a trap */
    MAP_TRANSFER_CALL = 4,
    MAP_TRANSFER_TAIL_CALL = 5,
    MAP_TRANSFER_INDIRECT_CALL = 6,
};

/* An instruction after which control may go elsewhere. They are by address. */
struct map_transfer {
    uint64_t address;
    uint64_t target; /* for a call, code_map_name_hash() of the callee */
    uint32_t length, kind;
};

/* A line of code that the linker left out. */
struct map_dropped_line {
    uint32_t file, line;
};

struct code_map {
    struct buffer names;
    VECTOR(struct map_summary) summary; /* one row */
    VECTOR(struct map_file) files;
    VECTOR(struct map_function) functions;
    VECTOR(struct map_copy) copies;
    VECTOR(struct map_row) rows;
    VECTOR(struct map_transfer) transfers;
    VECTOR(struct map_dropped_line) dropped_lines;
};

void code_map_deinit(struct code_map *map);

void code_map_pack(const struct code_map *map, struct buffer *bytes);
/* False if the bytes are damaged. `map` is to be deinitialised either way. */
bool code_map_unpack(const void *bytes, size_t size, struct code_map *map);

/* outline_hash() of the bare name by which source code calls the function of a symbol. */
uint32_t code_map_name_hash(const char *symbol, bool is_go);
