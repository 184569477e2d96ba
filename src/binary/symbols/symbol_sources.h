/* Every symbol that a binary defines, aliases included, from wherever it keeps them. */
#pragma once

#include "binary/binary.h"
#include "binary/symbols/symbol.h"

struct defined_symbol {
    struct symbol symbol; /* its size is as stated, and may be 0 */
    uint64_t section_end;
    uint8_t binding; /* STB_* */
    bool typed;      /* the file says that it is a function or a variable; else it is a label */
};

typedef VECTOR(struct defined_symbol) defined_symbol_vector;

enum symbol_kinds {
    SYMBOLS_OF_CODE = 1,
    SYMBOLS_OF_DATA = 2
};

/* `mini` is from mini_debug_info_open(), or NULL. */
void symbol_sources_read(struct binary *binary, struct binary *mini, enum symbol_kinds kinds,
                         defined_symbol_vector *symbols);

/* Negative if `left` is the better name for an address that both have. */
int defined_symbol_rank(const struct defined_symbol *left, const struct defined_symbol *right);
