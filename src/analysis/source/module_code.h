/* A module's code and names, from wherever they can be had: its file, the kernel or a trace. */
#pragma once

#include "analysis/source/heat.h"
#include "arch/disassembly.h"
#include "binary/binary.h"

struct module_code {
    const struct subject *subject;
    module_id module;
    struct binary *binary; /* or NULL */
    char *problem;         /* the first reason that some code could not be had, or NULL */
};

void module_code_init(struct module_code *code, const struct subject *subject, module_id module);
void module_code_deinit(struct module_code *code);

/* Appends the instructions of a range, and their bytes in turn. Where the file's code cannot be
 * had, a trace still gives what ran. */
void module_code_disassemble(struct module_code *code, const struct heat *heat,
                             struct address_range range, disassembly *instructions,
                             struct buffer *bytes);

/* "main+0x20", which the caller frees; NULL if the address has no name. */
char *module_code_name(struct module_code *code, uint64_t address);
