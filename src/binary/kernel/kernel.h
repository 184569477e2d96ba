/* The running kernel, as /proc and /sys show it. Addresses are those of this boot. */
#pragma once

#include "binary/binary.h"
#include "binary/symbols/symbol.h"

/* A 64-bit kernel lies above this address, and processes below it. */
#define KERNEL_HALF (UINT64_C(1) << 63)

/* These give strings that the caller frees, or NULL. `module` is NULL for the kernel itself. */
char *kernel_build_id(const char *module);
char *kernel_boot_id(void);

/* The address of _stext; 0 if this user may not see addresses. */
uint64_t kernel_text_address(void);

struct kernel_module {
    char name[64];
    uint64_t address, size;
};

typedef VECTOR(struct kernel_module) kernel_module_vector;

/* Appends those whose addresses can be seen, by rising address. */
void kernel_read_modules(kernel_module_vector *modules);

/* The functions in /proc/kallsyms: the kernel's, its modules' and BPF programs. */
struct kernel_symbols;

struct kernel_symbols *kernel_symbols_read(void);
void kernel_symbols_destroy(struct kernel_symbols *symbols);

/* Whether an address may have got other code since they were read: a module's, or a BPF program. */
bool kernel_symbols_are_stale(const struct kernel_symbols *symbols, uint64_t address);
/* False where addresses are hidden from this user. */
bool kernel_symbols_exist(const struct kernel_symbols *symbols);
/* From _stext to _etext. */
struct address_range kernel_symbols_text(const struct kernel_symbols *symbols);
bool kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
                         struct symbol *symbol);
